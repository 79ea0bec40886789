/* The columns that JSON records fill: a node for each key, and one for the items of each array that is opened up.
 * Nodes outlive a file, so that the next one finds them, their memory and their guesses ready.
 *
 * T1. Only the nodes that this file's accepted records have reached are `shown`, that is, linked into the columns.
 * T2. The root and each node of items start a level, whose nodes all have the same rows, and space for `room` of them.
 * T3. Every tag past a level's rows is TAG_NULL, as are all those of a hidden node: a missing key costs nothing. */
#pragma once

#include "ingest/json/scan.h"

struct json_guess {
    struct json_lead lead;
    struct json_node *member; /* NULL for the end of the object */
};

enum json_opening { OPEN_NOTHING = 0, OPEN_OBJECTS = 1, OPEN_ARRAYS = 2, OPEN_UNDECIDED = 4 };

struct json_node {
    struct json_guess after; /* what follows this member's value */
    bool shown;
    uint8_t opening;
    unsigned place; /* for json_skip */
    struct span key;
    struct column column;
    struct json_guess first; /* what follows the `{` of a value */
    struct json_node *parent, *level, *items;
    struct json_node **members; /* by the hash of the key, in open addressing */
    size_t member_count, member_mask;
    size_t rows, room; /* of a level */
    uint32_t *offsets;
    size_t offset_rows; /* how many rows have their offsets */
    const struct field *field;
    size_t field_hint;
};

enum json_refusal { REFUSED_NOTHING, REFUSED_BATCH_FULL, REFUSED_COLUMNS, REFUSED_SIZE };

struct json_tree {
    struct json_node *root;
    GPtrArray *nodes, *shown, *published;
    size_t cells, allocated_cells, shown_members;
    size_t max_columns, max_cells;
    const struct field *known;
    bool open_new;
    enum json_refusal refusal; /* why json_tree_show or json_tree_grow returned false */
    uint64_t layout;
};

void json_tree_init(struct json_tree *tree, size_t max_columns, size_t max_cells);
void json_tree_free(struct json_tree *tree);
void json_tree_begin_file(struct json_tree *tree, const struct field *known, bool open_new);
void json_tree_begin_batch(struct json_tree *tree);
/* Completes the columns, and brings `layout` up to date. */
void json_tree_end_batch(struct json_tree *tree);

/* New nodes are hidden. */
struct json_node *json_tree_add_member(struct json_tree *tree, struct json_node *parent, struct span key);
struct json_node *json_tree_items(struct json_tree *tree, struct json_node *parent);
bool json_tree_show(struct json_tree *tree, struct json_node *node);
/* Hides all but the first `count` nodes that were shown. They must have no values. */
void json_tree_hide(struct json_tree *tree, size_t count);
/* Doubles a level's room. */
bool json_tree_grow(struct json_tree *tree, struct json_node *level);
/* Settles `opening`, by the field that the node matches. */
void json_tree_decide(struct json_tree *tree, struct json_node *node);
/* Makes null the rows of a node from `row` to its level's last, and all that is below them. */
void json_node_erase(struct json_node *node, size_t row);

/* Gives the rows before `row` their offsets. */
static inline void json_node_fill_offsets(struct json_node *node, size_t row) {
    for (; node->offset_rows < row; node->offset_rows++)
        node->offsets[node->offset_rows + 1] = node->offsets[node->offset_rows];
}

SIMD_INLINE struct json_node *json_tree_member(enum simd_level level, struct json_tree *tree, struct json_node *parent,
                                               struct span key) {
    for (size_t slot = json_key_hash(key); parent->members; slot++) {
        struct json_node *member = parent->members[slot & parent->member_mask];
        if (!member)
            break;
        if (member->key.len == key.len &&
            (simd_starts_with(level, key.data, member->key.data, (unsigned)key.len) || span_equal(key, member->key)))
            return member;
    }
    return json_tree_add_member(tree, parent, key);
}
