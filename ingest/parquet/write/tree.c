#include "ingest/parquet/write/tree.h"

#include "ingest/codec/bits.h"
#include "ingest/columnar/expand_nulls.h"

/* The entries that a node's parent has, for some rows. Level arrays are padded. */
struct entries {
    size_t count;
    const uint16_t *definitions; /* NULL if all are `uniform` */
    const uint16_t *repetitions; /* NULL under no array or map */
    uint16_t uniform;
    uint16_t row_level; /* an entry of at least this level has a row in the node's column */
    size_t first, rows; /* those rows */
    size_t present;     /* how many of them have a parent that is not null */
};

static bool is_storable(const struct field *field) {
    size_t storable = 0;
    for (size_t i = 0; i < field->child_count; i++)
        storable += is_storable(field->children[i]);
    return field->type.kind == TYPE_STRUCT ? storable > 0 : storable == field->child_count;
}

static void add_children(struct parquet_node *node, const struct parquet_settings *settings, GPtrArray *leaves) {
    enum type_kind kind = node->field->type.kind;
    node->children = g_new0(struct parquet_node, node->field->child_count);
    for (size_t i = 0; i < node->field->child_count; i++) {
        const struct field *field = node->field->children[i];
        if (!is_storable(field))
            continue;
        struct parquet_node *child = &node->children[node->child_count++];
        *child = (struct parquet_node){.field = field, .parent = node, .position = i};
        child->name = kind == TYPE_ARRAY ? "element" : kind != TYPE_MAP ? field->name : i ? "value" : "key";
        child->required = field->required || (kind == TYPE_MAP && i == 0);
        child->definition = (uint16_t)(node->definition + node_repeats(node) + !child->required);
        child->repetition = (uint16_t)(node->repetition + node_repeats(node));
        if (type_is_nested(field->type)) {
            add_children(child, settings, leaves);
        } else {
            child->leaf = g_new(struct leaf, 1);
            leaf_init(child->leaf, field->type, child->definition, child->repetition, field == settings->late_leaf);
            child->leaf->may_use_deltas = settings->encodings == PARQUET_ENCODINGS_COMPACT;
            g_ptr_array_add(leaves, child);
        }
    }
}

void tree_init(struct tree *tree, const struct parquet_settings *settings) {
    GPtrArray *leaves = g_ptr_array_new();
    tree->root = (struct parquet_node){.field = settings->schema, .name = "schema", .required = true};
    tree->is_portable = settings->encodings == PARQUET_ENCODINGS_PORTABLE;
    add_children(&tree->root, settings, leaves);
    tree->leaf_count = leaves->len;
    tree->leaves = (const struct parquet_node **)g_ptr_array_free(leaves, false);
}

static void free_node(struct parquet_node *node) {
    for (size_t i = 0; i < node->child_count; i++)
        free_node(&node->children[i]);
    if (node->leaf) {
        leaf_release(node->leaf);
        chunk_free(&node->leaf->chunk);
    }
    g_free(node->leaf);
    g_free(node->children);
    buf_free(&node->definitions);
    buf_free(&node->repetitions);
}

void tree_free(struct tree *tree) {
    free_node(&tree->root);
    g_free(tree->leaves);
}

static size_t count_present(const struct column *column, const struct entries *entries) {
    if (!column || entries->rows == 0)
        return 0;
    if (column->constant)
        return column->tags[0] == TAG_NULL ? 0 : entries->rows;
    return count_tags(column->tags + entries->first, entries->rows);
}

HOT_LOOP static void raise_levels(uint16_t *restrict out, const struct entries *entries, const uint8_t *restrict tags) {
    const uint16_t *restrict in = entries->definitions;
    const uint16_t uniform = entries->uniform, row_level = entries->row_level;
    const size_t count = entries->count;
    if (count != entries->rows) {
        for (size_t i = 0; i < count; i++) {
            bool has_row = in[i] >= row_level;
            out[i] = (uint16_t)(in[i] + (has_row & (*tags != TAG_NULL)));
            tags += has_row;
        }
    } else if (in) {
        for (size_t i = 0; i < count; i += 32)
            for (size_t lane = 0; lane < 32; lane++)
                out[i + lane] = (uint16_t)(in[i + lane] + (tags[i + lane] != TAG_NULL));
    } else {
        for (size_t i = 0; i < count; i += 32)
            for (size_t lane = 0; lane < 32; lane++)
                out[i + lane] = (uint16_t)(uniform + (tags[i + lane] != TAG_NULL));
    }
}

/* Counts an optional node into the levels of the entries in which it is present. */
static void define(struct entries *entries, const struct column *column, size_t present, struct buf *levels) {
    if (present == entries->count && !entries->definitions) {
        entries->uniform++;
    } else if (present > 0) {
        uint16_t *out = buf_scratch(levels, entries->count * sizeof *out);
        if (column->constant)
            for (size_t i = 0; i < entries->count; i++)
                out[i] = (uint16_t)(entries->definitions[i] + (entries->definitions[i] >= entries->row_level));
        else
            raise_levels(out, entries, column->tags + entries->first);
        entries->definitions = out;
    }
}

/* Gives each item of an array or map an entry; a row without items keeps its one. */
static void repeat(struct entries *entries, struct parquet_node *node, const struct column *column,
                   struct buf *levels) {
    const uint32_t *offsets = column ? column->offsets + entries->first : NULL;
    size_t items = column ? offsets[entries->rows] - offsets[0] : 0, count = 0;
    uint16_t item_level = node->definition + 1, again = node->repetition + 1;
    uint16_t *definitions = buf_scratch(levels, (entries->count + items) * sizeof *definitions);
    uint16_t *repetitions = buf_scratch(&node->repetitions, (entries->count + items) * sizeof *repetitions);
    const struct entries outer = *entries;
    for (size_t i = 0, row = 0; i < outer.count; i++) {
        uint16_t level = outer.definitions ? outer.definitions[i] : outer.uniform;
        size_t length = 0;
        if (items > 0 && level >= outer.row_level) {
            length = offsets[row + 1] - offsets[row];
            row++;
        }
        size_t item = 0;
        do {
            for (size_t lane = 0; lane < 8; lane++)
                definitions[count + item + lane] = item_level;
            for (size_t lane = 0; lane < 8; lane++)
                repetitions[count + item + lane] = again;
        } while ((item += 8) < length);
        definitions[count] = (uint16_t)(level + (length > 0));
        repetitions[count] = outer.repetitions ? outer.repetitions[i] : 0;
        count += length + (length == 0);
    }
    *entries = (struct entries){.count = count,
                                .definitions = count == items ? NULL : definitions,
                                .repetitions = repetitions,
                                .uniform = item_level,
                                .row_level = item_level,
                                .first = items ? offsets[0] : 0,
                                .rows = items,
                                .present = items};
}

static void shred_leaf(struct parquet_node *node, struct leaf_context *context, const struct column *column,
                       struct entries entries, size_t present) {
    struct leaf *leaf = node->leaf;
    if (entries.repetitions)
        hybrid_put_values(&leaf->repetitions, entries.repetitions, entries.count);
    if (node->definition == 1 && node->repetition == 0 && present > 0 && present < entries.count) {
        hybrid_put_flags(&leaf->definitions, column->tags + entries.first, entries.count);
    } else if (node->definition > 0) {
        if (!node->required)
            define(&entries, column, present, &context->scratch->levels);
        if (entries.definitions)
            hybrid_put_values(&leaf->definitions, entries.definitions, entries.count);
        else
            hybrid_put_run(&leaf->definitions, entries.uniform, entries.count);
    }
    leaf_add(leaf, context, entries.count, column, entries.first, entries.rows, present);
}

static int shred_children(struct parquet_node *node, struct leaf_context *context, const struct column *column,
                          const struct entries *entries, struct error *err) {
    for (struct parquet_node *child = node->children; child < node->children + node->child_count; child++) {
        const struct column *values =
            column && child->position < column->child_count ? column->children[child->position] : NULL;
        size_t present = count_present(values, entries);
        g_assert(present <= entries->present);
        if (child->required && present < entries->present)
            return error_set(err, ERR_BAD_DATA, "\"%s\"%s%s has a null, which the table does not allow there",
                             child->name, node->parent ? " in " : "", node->field->name);
        if (child->leaf) {
            shred_leaf(child, context, values, *entries, present);
            continue;
        }
        struct entries inner = *entries;
        if (!child->required)
            define(&inner, values, present, node_repeats(child) ? &context->scratch->levels : &child->definitions);
        inner.present = present;
        if (node_repeats(child))
            repeat(&inner, child, present ? values : NULL, &child->definitions);
        TRY(shred_children(child, context, present ? values : NULL, &inner, err));
    }
    return 0;
}

int tree_shred(struct tree *tree, struct leaf_context *context, const struct column *rows, size_t first, size_t count,
               struct error *err) {
    struct entries entries = {.count = count, .first = first, .rows = count, .present = count};
    return shred_children(&tree->root, context, rows, &entries, err);
}
