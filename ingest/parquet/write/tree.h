/* A writer's schema as Parquet nests it, and the shredding of rows into the levels and values of its leaves. */
#pragma once

#include "ingest/parquet/write/leaf.h"

/* Parquet has no group without members, so such a field has no node, nor has an array or a map of one. */
struct parquet_node {
    const struct field *field;
    const struct parquet_node *parent;
    const char *name;
    size_t position; /* among the children of the parent's field */
    bool required;
    uint16_t definition; /* the level of an entry in which this is not null */
    uint16_t repetition; /* how many arrays and maps are above it */
    size_t child_count;
    struct parquet_node *children;
    struct buf definitions, repetitions; /* of a group: the levels that its children start from */
    struct leaf *leaf;                   /* or NULL for a group */
};

struct tree {
    struct parquet_node root;
    bool is_portable;
    size_t leaf_count;
    const struct parquet_node **leaves;
};

void tree_init(struct tree *tree, const struct parquet_settings *settings);
void tree_free(struct tree *tree);
/* ERR_BAD_DATA for a null where the schema allows none; the leaves then no longer agree. */
MUST_CHECK int tree_shred(struct tree *tree, struct leaf_context *context, const struct column *rows, size_t first,
                          size_t count, struct error *err);

static inline bool node_repeats(const struct parquet_node *node) {
    return node->field->type.kind == TYPE_ARRAY || node->field->type.kind == TYPE_MAP;
}
