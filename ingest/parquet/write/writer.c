/* The file is the row groups, then the chunks of the late leaf that had to wait, then the footer. Readers find chunks
 * by their offsets, and split a file by the offset of each group's first chunk. */
#include "ingest/parquet/writer.h"

#include "ingest/parquet/write/encode.h"
#include "ingest/parquet/write/metadata.h"

enum {
    SLICE_ROWS = 2048,
    MAX_GROUP_ROWS = 1 << 20,
    GROUP_SIZE = 16 << 20, /* each row group has to write its dictionaries again */
    MIN_PAGE_SIZE = 16 << 10,
    MAX_PAGE_SIZE = 256 << 10,
    OPEN_PAGES_SIZE = 8 << 20,
    WRITE_SIZE = 256 << 10,
};

struct parquet_writer {
    struct upload *upload;
    struct tree tree;
    struct leaf_context context;
    size_t late_index;
    int64_t group_rows;
    size_t groups_memory;
    size_t store_peak; /* how much of the store it has touched */
    GArray *groups;    /* struct written_group */
    struct leaf_total {
        struct bounds bounds;
        int64_t nulls;
    } * totals;
    struct parquet_summary summary; /* `size` counts what is staged too */
};

struct parquet_writer *parquet_writer_new(const struct parquet_settings *settings, struct upload *upload) {
    static const enum codec codecs[] = {
        [COMPRESSION_SNAPPY] = CODEC_SNAPPY, [COMPRESSION_ZSTD] = CODEC_ZSTD, [COMPRESSION_GZIP] = CODEC_GZIP,
        [COMPRESSION_LZ4] = CODEC_LZ4,       [COMPRESSION_NONE] = CODEC_NONE,
    };
    struct parquet_writer *writer = g_new0(struct parquet_writer, 1);
    writer->upload = upload;
    tree_init(&writer->tree, settings);
    size_t leaves = MAX(writer->tree.leaf_count, 1);
    writer->context.store.codec = codecs[settings->compression];
    writer->context.page_size = CLAMP(OPEN_PAGES_SIZE / leaves, MIN_PAGE_SIZE, MAX_PAGE_SIZE);
    writer->context.chunk_values = GROUP_SIZE / leaves / 6;
    writer->groups = g_array_new(false, false, sizeof(struct written_group));
    writer->totals = g_new0(struct leaf_total, leaves);
    for (size_t i = 0; i < writer->tree.leaf_count; i++)
        if (writer->tree.leaves[i]->leaf->late)
            writer->late_index = i;
    return writer;
}

void parquet_writer_free(struct parquet_writer *writer) {
    if (!writer)
        return;
    for (guint i = 0; i < writer->groups->len; i++) {
        struct written_group *group = &g_array_index(writer->groups, struct written_group, i);
        buf_free(&group->chunks);
        chunk_free(&group->late);
    }
    g_array_unref(writer->groups);
    page_store_release(&writer->context.store);
    tree_free(&writer->tree);
    g_free(writer->totals);
    g_free(writer->summary.leaves);
    g_free(writer);
}

size_t parquet_writer_memory(const struct parquet_writer *writer) {
    size_t fixed =
        writer->tree.leaf_count * (sizeof(struct parquet_node) + sizeof(struct leaf) + sizeof(struct leaf_total));
    return fixed + writer->context.memory + writer->groups_memory +
           MAX(writer->store_peak, writer->context.store.bytes.len);
}

/* Each public call starts with an empty stage and leaves one. */
static void enter(struct parquet_writer *writer) {
    writer->context.scratch = thread_scratch();
    writer->context.scratch->staged.len = 0;
}

static int write_staged(struct parquet_writer *writer, struct error *err) {
    struct buf *staged = &writer->context.scratch->staged;
    struct span bytes = buf_span(staged);
    staged->len = 0;
    return bytes.len ? upload_write(writer->upload, bytes, err) : 0;
}

/* Writes end at multiples of WRITE_SIZE in the file, which lets the kernel use large pages for its cache. */
static int stage(struct parquet_writer *writer, struct span bytes, struct error *err) {
    while (bytes.len > 0) {
        size_t room = WRITE_SIZE - (size_t)writer->summary.size % WRITE_SIZE, part = MIN(room, bytes.len);
        buf_append(&writer->context.scratch->staged, bytes.data, part);
        writer->summary.size += (int64_t)part;
        bytes = (struct span){bytes.data + part, bytes.len - part};
        if (part == room)
            TRY(write_staged(writer, err));
    }
    return 0;
}

static int stage_magic(struct parquet_writer *writer, struct error *err) {
    return writer->summary.size ? 0 : stage(writer, span_of(PARQUET_MAGIC), err);
}

static int stage_extent(struct parquet_writer *writer, struct page_extent extent, struct error *err) {
    return stage(writer, (struct span){writer->context.store.bytes.data + extent.offset, extent.len}, err);
}

static int write_chunk(struct parquet_writer *writer, size_t leaf, const struct column_chunk *chunk,
                       struct written_group *group, struct error *err) {
    const struct parquet_node *node = writer->tree.leaves[leaf];
    if (writer->context.store.overflowed)
        return error_set(err, ERR_BAD_DATA, "a few neighbouring rows hold more than a Parquet page can, 1.8 GB");
    if (leaf == 0)
        group->offset = writer->summary.size;
    metadata_put_chunk(&group->chunks, node, chunk, writer->context.store.codec, writer->summary.size);
    group->plain_size += chunk->pages.plain_size;
    group->packed_size += chunk->pages.packed_size;
    bounds_merge(&writer->totals[leaf].bounds, node->leaf->type.kind, &chunk->bounds);
    writer->totals[leaf].nulls += chunk->entries - chunk->values;
    TRY(stage_extent(writer, chunk->pages.dictionary, err));
    const struct page_extent *pages = (const struct page_extent *)chunk->pages.data.data;
    for (size_t i = 0; i < chunk->pages.data.len / sizeof *pages; i++)
        TRY(stage_extent(writer, pages[i], err));
    return 0;
}

/* `late_shift` is NULL while it is unknown. */
static int end_group(struct parquet_writer *writer, const int64_t *late_shift, struct error *err) {
    if (writer->group_rows == 0)
        return 0;
    page_store_settle(&writer->context.store);
    TRY(stage_magic(writer, err));
    g_array_append_vals(writer->groups, &(struct written_group){.rows = writer->group_rows}, 1);
    struct written_group *group = &g_array_index(writer->groups, struct written_group, writer->groups->len - 1);
    for (size_t i = 0; i < writer->tree.leaf_count; i++) {
        struct leaf *leaf = writer->tree.leaves[i]->leaf;
        struct column_chunk chunk = leaf_end_chunk(leaf, &writer->context);
        if (leaf->late && !late_shift) {
            group->late = chunk;
            group->late_position = group->chunks.len;
            continue;
        }
        if (leaf->late)
            encode_late_pages(leaf, &chunk, &writer->context, *late_shift);
        int rc = write_chunk(writer, i, &chunk, group, err);
        chunk_free(&chunk);
        TRY(rc);
    }
    writer->groups_memory += sizeof *group + group->chunks.cap + group->late.late_pages.cap;
    writer->store_peak = MAX(writer->store_peak, writer->context.store.bytes.len);
    writer->context.store.bytes.len = 0;
    writer->group_rows = 0;
    return 0;
}

static bool group_is_full(const struct parquet_writer *writer) {
    const struct leaf_context *context = &writer->context;
    return context->store.bytes.len + context->waiting >= GROUP_SIZE || writer->group_rows >= MAX_GROUP_ROWS;
}

int parquet_writer_append(struct parquet_writer *writer, const struct column *rows, struct error *err) {
    enter(writer);
    for (size_t first = 0; first < rows->length; first += SLICE_ROWS) {
        size_t count = MIN(rows->length - first, SLICE_ROWS);
        writer->context.store.is_settled = false;
        TRY(tree_shred(&writer->tree, &writer->context, rows, first, count, err));
        writer->group_rows += (int64_t)count;
        writer->summary.rows += (int64_t)count;
        if (group_is_full(writer))
            TRY(end_group(writer, NULL, err));
    }
    return write_staged(writer, err);
}

static void release_buffers(struct parquet_writer *writer) {
    for (size_t i = 0; i < writer->tree.leaf_count; i++)
        leaf_release(writer->tree.leaves[i]->leaf);
    page_store_release(&writer->context.store);
    writer->context.memory = writer->store_peak = 0;
}

int parquet_writer_flush(struct parquet_writer *writer, struct error *err) {
    enter(writer);
    TRY(end_group(writer, NULL, err));
    release_buffers(writer);
    return write_staged(writer, err);
}

static int write_late_chunk(struct parquet_writer *writer, struct written_group *group, int64_t shift,
                            struct error *err) {
    AUTO_BUF after = {0};
    if (group->chunks.len > group->late_position)
        buf_append(&after, group->chunks.data + group->late_position, group->chunks.len - group->late_position);
    group->chunks.len = group->late_position;
    writer->context.store.bytes.len = 0;
    encode_late_pages(writer->tree.leaves[writer->late_index]->leaf, &group->late, &writer->context, shift);
    TRY(write_chunk(writer, writer->late_index, &group->late, group, err));
    buf_append(&group->chunks, after.data, after.len);
    return 0;
}

static void summarise(struct parquet_writer *writer) {
    struct parquet_summary *summary = &writer->summary;
    summary->leaves = g_new0(struct leaf_statistics, writer->tree.leaf_count);
    for (size_t i = 0; i < writer->tree.leaf_count; i++) {
        const struct parquet_node *node = writer->tree.leaves[i];
        if (node->repetition > 0)
            continue;
        struct leaf_statistics *statistics = &summary->leaves[summary->leaf_count++];
        statistics->field = node->field;
        statistics->null_count = writer->totals[i].nulls;
        bounds_get(&writer->totals[i].bounds, node->leaf->type, statistics);
    }
}

int parquet_writer_finish(struct parquet_writer *writer, int64_t late_shift, const struct parquet_summary **summary,
                          struct error *err) {
    enter(writer);
    TRY(stage_magic(writer, err));
    /* A file whose groups start with the late leaf must keep those chunks in order too. */
    TRY(end_group(writer, writer->late_index == 0 ? NULL : &late_shift, err));
    struct written_group *groups = (struct written_group *)writer->groups->data;
    for (guint i = 0; i < writer->groups->len; i++)
        if (groups[i].late.entries > 0)
            TRY(write_late_chunk(writer, &groups[i], late_shift, err));
    release_buffers(writer);
    AUTO_BUF footer = {0};
    metadata_put_footer(&footer, &writer->tree, groups, writer->groups->len);
    TRY(stage(writer, buf_span(&footer), err));
    summarise(writer);
    *summary = &writer->summary;
    return write_staged(writer, err);
}
