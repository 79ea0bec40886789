#include "ingest/json/shred.h"

#include "base/escape.h"
#include "ingest/json/repair.h"
#include "ingest/json/text.h"
#include "ingest/json/tree.h"

enum { BATCH_ROWS = 4096 };

struct shredder {
    struct json_scanner scanner;
    struct json_tree tree;
    enum tag string_tag;
    const struct options *options;
    struct arena arena;
    struct buf repeats; /* the current record's rescued members */
    struct column *rescued, *corrupt, *corrupt_reason;
    struct column_batch batch;
    struct json_habits habits;
    int64_t positions[BATCH_ROWS];
};

struct shredder *shredder_new(const struct options *options, enum naming naming) {
    struct shredder *shredder = g_new0(struct shredder, 1);
    shredder->options = options;
    shredder->batch.naming = naming;
    shredder->string_tag = naming == NAMING_XML ? TAG_VALUE : TAG_STRING;
    shredder->scanner.limits = json_limits_of(options);
    shredder->scanner.habits = &shredder->habits;
    json_habits_init(&shredder->habits);
    json_tree_init(&shredder->tree, (size_t)options->max_columns, (size_t)options->max_record_size / 4);
    struct type string = {.kind = TYPE_STRING};
    shredder->rescued = column_new("", string);
    shredder->corrupt = column_new("", string);
    shredder->corrupt_reason = column_new("", string);
    return shredder;
}

void shredder_free(struct shredder *shredder) {
    if (!shredder)
        return;
    json_tree_free(&shredder->tree);
    arena_free(&shredder->arena);
    buf_free(&shredder->repeats);
    column_free(shredder->rescued);
    column_free(shredder->corrupt);
    column_free(shredder->corrupt_reason);
    g_free(shredder);
}

void shredder_begin_file(struct shredder *shredder, const struct field *known, bool open_new) {
    json_tree_begin_file(&shredder->tree, known, open_new);
}

void shredder_begin_batch(struct shredder *shredder) {
    json_tree_begin_batch(&shredder->tree);
    arena_reset(&shredder->arena);
    shredder->rescued->length = shredder->corrupt->length = shredder->corrupt_reason->length = 0;
}

static void open_path(struct buf *out, const struct json_node *node) {
    bool is_item = node->level == node;
    if (node->parent->parent) {
        open_path(out, node->parent);
        buf_append_byte(out, is_item ? '[' : '{');
    }
    if (!is_item) {
        escape_json(out, node->key);
        buf_append_byte(out, ':');
    }
}

/* Makes way for a repeated key's next value. */
static bool rescue_earlier(struct shredder *shredder, struct json_node *member, size_t row) {
    struct buf *out = &shredder->repeats;
    if (out->len > 0)
        buf_append_byte(out, ',');
    open_path(out, member);
    json_append(out, (struct json_value){member->column.tags[row], member->column.spans[row]});
    for (const struct json_node *node = member; node->parent->parent; node = node->parent)
        buf_append_byte(out, node->level == node ? ']' : '}');
    json_node_erase(member, row);
    if (out->len > (size_t)shredder->options->max_record_size)
        shredder->tree.refusal = REFUSED_SIZE;
    return shredder->tree.refusal == REFUSED_NOTHING;
}

#define CONTAINER_PARAMETERS \
    (struct shredder * shredder, struct json_node * node, size_t row, const uint8_t *at, size_t depth)
SIMD_DECLARE(const uint8_t *, read_object, CONTAINER_PARAMETERS)
SIMD_DECLARE(const uint8_t *, read_array, CONTAINER_PARAMETERS)

SIMD_INLINE const uint8_t *read_container(enum simd_level level, struct shredder *shredder, struct json_node *node,
                                          size_t row, const uint8_t *at, size_t depth) {
    if (G_UNLIKELY(node->opening == OPEN_UNDECIDED))
        json_tree_decide(&shredder->tree, node);
    if (depth > 0 && *at == '{' && node->opening & OPEN_OBJECTS)
        return SIMD_CALL(level, read_object, shredder, node, row, at + 1, depth - 1);
    if (depth > 0 && *at == '[' && node->opening & OPEN_ARRAYS)
        return SIMD_CALL(level, read_array, shredder, node, row, at + 1, depth - 1);
    return json_skip(&shredder->scanner, at, depth, node->place);
}

SIMD_INLINE const uint8_t *read_value_at(enum simd_level level, struct shredder *shredder, struct json_node *node,
                                         size_t row, const uint8_t *at, size_t depth) {
    const uint8_t *after;
    enum tag tag;
    uint8_t first = json_peek(&shredder->scanner, &at);
    if (first == '"') {
        after = json_read_string(level, &shredder->scanner, at, &shredder->arena, &node->column.spans[row]);
        node->column.tags[row] = shredder->string_tag;
        return after;
    }
    if (json_opens(first)) {
        tag = first == '{' ? TAG_OBJECT : TAG_ARRAY;
        after = read_container(level, shredder, node, row, at, depth);
    } else {
        after = G_LIKELY(first) ? json_scan_bare(level, &shredder->scanner, at, &tag) : NULL;
    }
    if (G_UNLIKELY(!after))
        return NULL;
    node->column.spans[row] = (struct span){at, (size_t)(after - at)};
    node->column.tags[row] = tag;
    return after;
}
SIMD_DISPATCH(static, const uint8_t *, read_value, CONTAINER_PARAMETERS, (shredder, node, row, at, depth))

/* Parses up to the next member's value, or past the object's end, and makes that text the guess for next time. */
SIMD_INLINE const uint8_t *learn(enum simd_level level, struct shredder *shredder, struct json_node *node,
                                 struct json_guess *guess, const uint8_t *start) {
    struct span key;
    bool escaped = false;
    const uint8_t *at = json_scan_lead(level, &shredder->scanner, start, guess == &node->first, &key, &escaped);
    if (G_UNLIKELY(!at))
        return NULL;
    if (G_UNLIKELY(escaped))
        key = json_unescape(key, &shredder->arena);
    json_lead_set(&guess->lead, start, at);
    guess->member = key.data ? json_tree_member(level, &shredder->tree, node, key) : NULL;
    return at;
}

SIMD_INLINE const uint8_t *read_object_at(enum simd_level level, struct shredder *shredder, struct json_node *node,
                                          size_t row, const uint8_t *at, size_t depth) {
    for (struct json_guess *guess = &node->first;;) {
        if (G_LIKELY(json_lead_repeats(level, &shredder->scanner, at, &guess->lead)))
            at += guess->lead.len;
        else if (!(at = learn(level, shredder, node, guess, at)))
            return NULL;
        struct json_node *member = guess->member;
        if (!member)
            return at;
        if (G_UNLIKELY(!member->shown) && !json_tree_show(&shredder->tree, member))
            return NULL;
        if (G_UNLIKELY(member->column.tags[row] != TAG_NULL) && !rescue_earlier(shredder, member, row))
            return NULL;
        if (G_UNLIKELY(!(at = read_value_at(level, shredder, member, row, at, depth))))
            return NULL;
        guess = &member->after;
    }
}
SIMD_DISPATCH(static, const uint8_t *, read_object, CONTAINER_PARAMETERS, (shredder, node, row, at, depth))

SIMD_INLINE const uint8_t *read_array_at(enum simd_level level, struct shredder *shredder, struct json_node *node,
                                         size_t row, const uint8_t *at, size_t depth) {
    if (G_UNLIKELY(!node->column.elements) && !json_tree_show(&shredder->tree, json_tree_items(&shredder->tree, node)))
        return NULL;
    struct json_node *items = node->items;
    json_node_fill_offsets(node, row);
    uint8_t next = json_peek(&shredder->scanner, &at);
    for (bool more = next != ']'; more; at += more) {
        if (G_UNLIKELY(items->rows == items->room) && !json_tree_grow(&shredder->tree, items))
            return NULL;
        if (G_UNLIKELY(!(at = read_value_at(level, shredder, items, items->rows++, at, depth))))
            return NULL;
        next = json_peek(&shredder->scanner, &at);
        more = next == ',';
    }
    node->offsets[++node->offset_rows] = (uint32_t)items->rows;
    return next == ']' ? at + 1 : NULL;
}
SIMD_DEFINE(const uint8_t *, read_array, CONTAINER_PARAMETERS, (shredder, node, row, at, depth))

static const uint8_t *read_whole(struct shredder *shredder, size_t row, const uint8_t *at) {
    struct json_tree *tree = &shredder->tree;
    if (tree->root->member_count == 0)
        json_tree_add_member(tree, tree->root,
                             arena_copy(&shredder->arena, span_of(shredder->options->single_variant_column)));
    struct json_node *whole = tree->nodes->pdata[1];
    if (!whole->shown && !json_tree_show(tree, whole))
        return NULL;
    whole->opening = OPEN_NOTHING;
    return read_value(shredder, whole, row, at, shredder->scanner.limits.depth);
}

static bool begin_row(struct shredder *shredder, int64_t position) {
    struct json_node *root = shredder->tree.root;
    if (G_UNLIKELY(root->rows == root->room) && (root->rows == BATCH_ROWS || !json_tree_grow(&shredder->tree, root)))
        return false;
    shredder->positions[root->rows++] = position;
    return true;
}

static void set_text(struct shredder *shredder, struct column *column, struct span text) {
    text = arena_copy(&shredder->arena, text);
    column_pad(column, shredder->tree.root->rows - 1);
    column_append(column, TAG_VALUE, &text);
}

static int explain_failure(struct shredder *shredder, struct error *err) {
    switch (shredder->tree.refusal) {
    case REFUSED_BATCH_FULL:
        return SHRED_BATCH_FULL;
    case REFUSED_COLUMNS:
        return error_set(err, ERR_BAD_DATA,
                         "more than %zu distinct fields: raise maxColumns or, where the keys are data, use a MAP or "
                         "STRING in schemaHints, or singleVariantColumn",
                         shredder->tree.max_columns);
    case REFUSED_SIZE:
        return error_set(err, ERR_BAD_DATA,
                         "the record is too large to open up into columns: raise maxRecordSize, or keep its largest "
                         "field as a STRING with schemaHints");
    default:
        return shredder->scanner.ran_out ? SHRED_RAN_OUT : SHRED_NOT_STRICT;
    }
}

int shredder_add(struct shredder *shredder, struct span text, int64_t position, size_t *len, struct error *err) {
    if (!begin_row(shredder, position))
        return SHRED_BATCH_FULL;
    struct json_tree *tree = &shredder->tree;
    struct json_scanner *scanner = &shredder->scanner;
    size_t row = tree->root->rows - 1, shown = tree->shown->len;
    scanner->end = text.data + text.len;
    scanner->ran_out = false;
    tree->refusal = REFUSED_NOTHING;
    shredder->repeats.len = 0;

    const uint8_t *after = NULL;
    if (G_UNLIKELY(shredder->options->single_variant_column))
        after = read_whole(shredder, row, text.data);
    else if (text.data[0] == '{' && scanner->limits.depth > 0)
        after = read_object(shredder, tree->root, row, text.data + 1, scanner->limits.depth - 1);
    if (G_UNLIKELY(!after || after > scanner->end)) {
        json_node_erase(tree->root, row);
        tree->root->rows--;
        json_tree_hide(tree, shown);
        return explain_failure(shredder, err);
    }
    if (G_UNLIKELY(shredder->repeats.len > 0))
        set_text(shredder, shredder->rescued, buf_span(&shredder->repeats));
    *len = (size_t)(after - text.data);
    return SHRED_ADDED;
}

int shredder_add_copy(struct shredder *shredder, struct span text, int64_t position, struct error *err) {
    size_t len;
    return shredder_add(shredder, arena_copy(&shredder->arena, text), position, &len, err);
}

enum shred_outcome shredder_add_corrupt(struct shredder *shredder, struct span text, int64_t position,
                                        const char *reason) {
    if (!begin_row(shredder, position))
        return SHRED_BATCH_FULL;
    set_text(shredder, shredder->corrupt, text);
    set_text(shredder, shredder->corrupt_reason, span_of(reason));
    return SHRED_ADDED;
}

size_t shredder_rows(const struct shredder *shredder) {
    return shredder->tree.root->rows;
}

const struct column_batch *shredder_end_batch(struct shredder *shredder) {
    json_tree_end_batch(&shredder->tree);
    size_t rows = shredder_rows(shredder);
    shredder->batch = (struct column_batch){
        .root = &shredder->tree.root->column,
        .naming = shredder->batch.naming,
        .layout = shredder->tree.layout,
        .positions = shredder->positions,
        .rescued = column_padded_if_used(shredder->rescued, rows),
        .corrupt = column_padded_if_used(shredder->corrupt, rows),
        .corrupt_reason = column_padded_if_used(shredder->corrupt_reason, rows),
    };
    return &shredder->batch;
}
