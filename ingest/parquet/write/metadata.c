#include "ingest/parquet/write/metadata.h"

#include "ingest/codec/bits.h"
#include "ingest/parquet/thrift.h"
#include "ingest/parquet/write/encode.h"

static const char *repeated_group_name(const struct parquet_node *node) {
    return node->field->type.kind == TYPE_ARRAY ? "list" : "key_value";
}

static void put_name(struct buf *out, const char *name) {
    varint_append(out, strlen(name));
    buf_append_text(out, name);
}

static void put_path(struct thrift_out *to, const struct parquet_node *node, size_t names_below) {
    if (!node->parent) {
        thrift_put_list(to, 3, THRIFT_BINARY, names_below);
        return;
    }
    put_path(to, node->parent, names_below + 1 + node_repeats(node));
    put_name(to->out, node->name);
    if (node_repeats(node))
        put_name(to->out, repeated_group_name(node));
}

static void put_bound(struct thrift_out *to, int id, const struct leaf *leaf, const union bound *bound) {
    uint8_t wide[16];
    struct span plain = {(const uint8_t *)bound, leaf->plain_size};
    if (leaf->holding == HOLD_WIDES) {
        encode_wide(leaf, bound->wide, wide);
        plain.data = wide;
    }
    thrift_put_binary(to, id, leaf->holding == HOLD_SPANS ? bound->span : plain);
}

static void put_statistics(struct thrift_out to, const struct leaf *leaf, const struct column_chunk *chunk) {
    struct leaf_statistics statistics;
    bounds_get(&chunk->bounds, leaf->type, &statistics);
    thrift_put_i64(&to, 3, chunk->entries - chunk->values);
    if (statistics.has_bounds) {
        put_bound(&to, 5, leaf, &statistics.max);
        put_bound(&to, 6, leaf, &statistics.min);
        thrift_put_bool(&to, 7, leaf->holding != HOLD_SPANS || chunk->bounds.max_text.exact);
        thrift_put_bool(&to, 8, leaf->holding != HOLD_SPANS || chunk->bounds.min_text.exact);
    }
    thrift_put_end(&to);
}

void metadata_put_chunk(struct buf *out, const struct parquet_node *node, const struct column_chunk *chunk,
                        enum codec codec, int64_t offset) {
    static const enum parquet_codec codecs[] = {
        [CODEC_NONE] = PARQUET_UNCOMPRESSED, [CODEC_SNAPPY] = PARQUET_SNAPPY, [CODEC_GZIP] = PARQUET_GZIP,
        [CODEC_ZSTD] = PARQUET_ZSTD,         [CODEC_LZ4] = PARQUET_LZ4_RAW,
    };
    const struct page_list *pages = &chunk->pages;
    struct thrift_out column = {.out = out};
    thrift_put_i64(&column, 2, 0);
    struct thrift_out meta = thrift_put_struct(&column, 3);
    thrift_put_i32(&meta, 1, node->leaf->physical);
    unsigned encodings = pages->encodings | 1U << PAGE_RLE;
    thrift_put_list(&meta, 2, THRIFT_I32, (size_t)__builtin_popcount(encodings));
    for (; encodings; encodings &= encodings - 1)
        varint_append(out, zigzag(__builtin_ctz(encodings)));
    put_path(&meta, node, 0);
    thrift_put_i32(&meta, 4, codecs[codec]);
    thrift_put_i64(&meta, 5, chunk->entries);
    thrift_put_i64(&meta, 6, pages->plain_size);
    thrift_put_i64(&meta, 7, pages->packed_size);
    thrift_put_i64(&meta, 9, offset + (int64_t)pages->dictionary.len);
    if (pages->dictionary.len)
        thrift_put_i64(&meta, 11, offset);
    put_statistics(thrift_put_struct(&meta, 12), node->leaf, chunk);
    thrift_put_end(&meta);
    thrift_put_end(&column);
}

static void put_empty_struct(struct thrift_out *to, int id) {
    struct thrift_out empty = thrift_put_struct(to, id);
    thrift_put_end(&empty);
}

static void put_annotations(struct thrift_out *element, struct type type, int32_t id) {
    static const struct {
        enum logical logical;
        enum converted_type converted;
    } annotations[] = {
        [TYPE_BYTE] = {LOGICAL_INTEGER, CONVERTED_INT_8},
        [TYPE_SHORT] = {LOGICAL_INTEGER, CONVERTED_INT_16},
        [TYPE_DECIMAL] = {LOGICAL_DECIMAL, CONVERTED_DECIMAL},
        [TYPE_DATE] = {LOGICAL_DATE, CONVERTED_DATE},
        [TYPE_TIMESTAMP] = {LOGICAL_TIMESTAMP, CONVERTED_TIMESTAMP_MICROS},
        [TYPE_TIMESTAMP_NTZ] = {LOGICAL_TIMESTAMP, CONVERTED_NONE},
        [TYPE_STRING] = {LOGICAL_STRING, CONVERTED_UTF8},
        [TYPE_VARIANT] = {LOGICAL_VARIANT, CONVERTED_NONE},
        [TYPE_ARRAY] = {LOGICAL_LIST, CONVERTED_LIST},
        [TYPE_MAP] = {LOGICAL_MAP, CONVERTED_MAP},
    };
    enum logical logical = annotations[type.kind].logical;
    if (logical != LOGICAL_NONE && annotations[type.kind].converted != CONVERTED_NONE)
        thrift_put_i32(element, 6, annotations[type.kind].converted);
    if (logical == LOGICAL_DECIMAL) {
        thrift_put_i32(element, 7, type.scale);
        thrift_put_i32(element, 8, type.precision);
    }
    if (id)
        thrift_put_i32(element, 9, id);
    if (logical == LOGICAL_NONE)
        return;
    struct thrift_out choice = thrift_put_struct(element, 10), details = thrift_put_struct(&choice, logical);
    if (logical == LOGICAL_DECIMAL) {
        thrift_put_i32(&details, 1, type.scale);
        thrift_put_i32(&details, 2, type.precision);
    } else if (logical == LOGICAL_VARIANT) {
        thrift_put_i8(&details, 1, 1);
    } else if (logical == LOGICAL_INTEGER) {
        thrift_put_i8(&details, 1, type.kind == TYPE_BYTE ? 8 : 16);
        thrift_put_bool(&details, 2, true);
    } else if (logical == LOGICAL_TIMESTAMP) {
        thrift_put_bool(&details, 1, type.kind == TYPE_TIMESTAMP);
        struct thrift_out unit = thrift_put_struct(&details, 2);
        put_empty_struct(&unit, UNIT_MICROS);
        thrift_put_end(&unit);
    }
    thrift_put_end(&details);
    thrift_put_end(&choice);
}

static size_t count_elements(const struct parquet_node *node) {
    size_t count = 1 + node_repeats(node);
    for (size_t i = 0; i < node->child_count; i++)
        count += count_elements(&node->children[i]);
    return count;
}

static void put_elements(struct buf *out, const struct tree *tree, const struct parquet_node *node) {
    struct thrift_out element = {.out = out};
    if (node->leaf)
        thrift_put_i32(&element, 1, node->leaf->physical);
    if (node->leaf && node->leaf->physical == PHYSICAL_FIXED)
        thrift_put_i32(&element, 2, node->leaf->plain_size);
    if (node->parent)
        thrift_put_i32(&element, 3, node->required ? REPETITION_REQUIRED : REPETITION_OPTIONAL);
    thrift_put_binary(&element, 4, span_of(node->name));
    if (!node->leaf)
        thrift_put_i32(&element, 5, node_repeats(node) ? 1 : (int32_t)node->child_count);
    struct type type = node->leaf ? node->leaf->type : node->field->type;
    /* Delta asks only for the struct, and Spark 4.0 reads no column of a file that annotates a variant. */
    if (type.kind == TYPE_VARIANT && tree->is_portable)
        type.kind = TYPE_STRUCT;
    put_annotations(&element, type, node->field->id);
    thrift_put_end(&element);
    if (node_repeats(node)) {
        struct thrift_out repeated = {.out = out};
        thrift_put_i32(&repeated, 3, REPETITION_REPEATED);
        thrift_put_binary(&repeated, 4, span_of(repeated_group_name(node)));
        thrift_put_i32(&repeated, 5, (int32_t)node->child_count);
        thrift_put_end(&repeated);
    }
    for (size_t i = 0; i < node->child_count; i++)
        put_elements(out, tree, &node->children[i]);
}

static void put_group(struct buf *out, const struct written_group *group, size_t leaf_count) {
    struct thrift_out to = {.out = out};
    thrift_put_list(&to, 1, THRIFT_STRUCT, leaf_count);
    buf_append(out, group->chunks.data, group->chunks.len);
    thrift_put_i64(&to, 2, group->plain_size);
    thrift_put_i64(&to, 3, group->rows);
    thrift_put_i64(&to, 5, group->offset);
    thrift_put_i64(&to, 6, group->packed_size);
    thrift_put_end(&to);
}

/* Unless a file names Spark 3 or later, Spark takes its dates before 1582 to be Julian, or refuses them. */
static void put_calendar(struct thrift_out *file) {
    thrift_put_list(file, 5, THRIFT_STRUCT, 1);
    struct thrift_out pair = {.out = file->out};
    thrift_put_binary(&pair, 1, span_of("org.apache.spark.version"));
    thrift_put_binary(&pair, 2, span_of("3.3.0"));
    thrift_put_end(&pair);
}

void metadata_put_footer(struct buf *out, const struct tree *tree, const struct written_group *groups, size_t count) {
    size_t start = out->len;
    int64_t rows = 0;
    for (size_t i = 0; i < count; i++)
        rows += groups[i].rows;
    struct thrift_out file = {.out = out};
    thrift_put_i32(&file, 1, 1);
    thrift_put_list(&file, 2, THRIFT_STRUCT, count_elements(&tree->root));
    put_elements(out, tree, &tree->root);
    thrift_put_i64(&file, 3, rows);
    thrift_put_list(&file, 4, THRIFT_STRUCT, count);
    for (size_t i = 0; i < count; i++)
        put_group(out, &groups[i], tree->leaf_count);
    put_calendar(&file);
    /* Java readers trust statistics only if they can parse this. */
    thrift_put_binary(&file, 6, span_of("landfs version " LANDFS_VERSION " (build release)"));
    thrift_put_list(&file, 7, THRIFT_STRUCT, tree->leaf_count);
    for (size_t i = 0; i < tree->leaf_count; i++) {
        struct thrift_out order = {.out = out};
        put_empty_struct(&order, 1);
        thrift_put_end(&order);
    }
    thrift_put_end(&file);
    buf_append(out, &(uint32_t){(uint32_t)(out->len - start)}, 4);
    buf_append_text(out, PARQUET_MAGIC);
}
