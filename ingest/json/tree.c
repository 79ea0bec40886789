#include "ingest/json/tree.h"

#include "base/escape.h"

enum {
    FIRST_ROOM = 32,
    BATCH_CELLS = 1 << 20, /* a batch ends rather than pass this, unless its first record does */
    SPARE_NODES = 4096,
};

static struct json_node *node_of(struct column *column) {
    return (struct json_node *)((char *)column - offsetof(struct json_node, column));
}

/* A name is a C string, and the file's UTF-8 has not been checked yet. */
static char *name_of(struct span key) {
    AUTO_BUF name = {0};
    for (const uint8_t *nul; (nul = memchr(key.data, 0, key.len));) {
        size_t before = (size_t)(nul - key.data);
        escape_invalid_utf8(&name, (struct span){key.data, before});
        buf_append_text(&name, "\\u0000");
        key = (struct span){nul + 1, key.len - before - 1};
    }
    escape_invalid_utf8(&name, key);
    return g_strdup(buf_text(&name));
}

static struct json_node *node_new(struct json_tree *tree, struct json_node *parent, struct span key) {
    struct json_node *node = g_malloc0(sizeof *node + key.len + BUF_PADDING);
    node->key = (struct span){memcpy(node + 1, key.data, key.len), key.len};
    node->column.name = name_of(key);
    node->parent = parent;
    node->level = node;
    node->after.lead = node->first.lead = JSON_NO_LEAD;
    node->place = tree->nodes->len % JSON_HABITS;
    g_ptr_array_add(tree->nodes, node);
    return node;
}

static void release_rows(struct json_node *node) {
    g_clear_pointer(&node->column.tags, g_free);
    g_clear_pointer(&node->column.slots, g_free);
    g_clear_pointer(&node->offsets, g_free);
    node->column.capacity = 0;
}

static void node_free(void *pointer) {
    struct json_node *node = pointer;
    release_rows(node);
    g_free(node->column.children);
    g_free(node->column.name);
    g_free(node->members);
    g_free(node);
}

static void reserve_offsets(struct json_node *node) {
    node->offsets = g_renew(uint32_t, node->offsets, node->column.capacity + 1);
    node->offsets[0] = 0;
    if (node->column.elements)
        node->column.offsets = node->offsets;
}

static void reserve(struct json_tree *tree, struct json_node *node) {
    struct column *column = &node->column;
    size_t room = node->level->room;
    if (column->capacity >= room)
        return;
    column->tags = g_realloc(column->tags, room + BUF_PADDING);
    memset(column->tags + column->capacity, TAG_NULL, room - column->capacity);
    column->slots = g_realloc(column->slots, room * sizeof(struct span) + BUF_PADDING);
    tree->allocated_cells += room - column->capacity;
    column->capacity = room;
    if (node->items)
        reserve_offsets(node);
}

static void plant(struct json_tree *tree) {
    g_ptr_array_set_size(tree->shown, 0);
    g_ptr_array_set_size(tree->published, 0);
    g_ptr_array_set_size(tree->nodes, 0);
    tree->cells = tree->allocated_cells = tree->shown_members = 0;
    tree->layout = batch_new_layout();
    tree->root = node_new(tree, NULL, span_of(""));
    tree->root->column.type.kind = TYPE_STRUCT;
    tree->root->room = FIRST_ROOM;
    tree->root->field = tree->known;
}

void json_tree_init(struct json_tree *tree, size_t max_columns, size_t max_cells) {
    *tree = (struct json_tree){
        .nodes = g_ptr_array_new_with_free_func(node_free),
        .shown = g_ptr_array_new(),
        .published = g_ptr_array_new(),
        .max_columns = max_columns,
        .max_cells = CLAMP(max_cells, 4 * BATCH_CELLS, INT32_MAX),
    };
    plant(tree);
}

void json_tree_free(struct json_tree *tree) {
    g_ptr_array_unref(tree->nodes);
    g_ptr_array_unref(tree->shown);
    g_ptr_array_unref(tree->published);
}

static void index_member(struct json_node *parent, struct json_node *member) {
    size_t slot = json_key_hash(member->key);
    while (parent->members[slot & parent->member_mask])
        slot++;
    parent->members[slot & parent->member_mask] = member;
}

/* A quarter full at most, so that a second probe, and the branch that it misleads, is rare. */
static void grow_members(struct json_node *parent) {
    g_autofree struct json_node **old = parent->members;
    size_t old_slots = old ? parent->member_mask + 1 : 0, slots = MAX(2 * old_slots, 16);
    parent->members = g_new0(struct json_node *, slots);
    parent->member_mask = slots - 1;
    parent->column.children = g_renew(struct column *, parent->column.children, slots / 4);
    for (size_t i = 0; i < old_slots; i++)
        if (old[i])
            index_member(parent, old[i]);
}

struct json_node *json_tree_add_member(struct json_tree *tree, struct json_node *parent, struct span key) {
    if (4 * parent->member_count >= parent->member_mask)
        grow_members(parent);
    struct json_node *member = node_new(tree, parent, key);
    member->level = parent->level;
    index_member(parent, member);
    parent->member_count++;
    return member;
}

struct json_node *json_tree_items(struct json_tree *tree, struct json_node *parent) {
    if (!parent->items)
        parent->items = node_new(tree, parent, span_of("element"));
    if (!parent->offsets)
        reserve_offsets(parent);
    return parent->items;
}

static bool refuse(struct json_tree *tree, enum json_refusal refusal) {
    tree->refusal = refusal;
    return false;
}

static bool claim_cells(struct json_tree *tree, size_t count) {
    if (tree->cells + count > BATCH_CELLS && tree->root->rows > 1)
        return refuse(tree, REFUSED_BATCH_FULL);
    if (tree->cells + count > tree->max_cells)
        return refuse(tree, REFUSED_SIZE);
    tree->cells += count;
    return true;
}

bool json_tree_show(struct json_tree *tree, struct json_node *node) {
    struct json_node *parent = node->parent;
    bool is_items = node->level == node;
    if (!is_items && tree->shown_members >= tree->max_columns)
        return refuse(tree, REFUSED_COLUMNS);
    if (is_items)
        node->room = FIRST_ROOM;
    if (!claim_cells(tree, node->level->room))
        return false;
    reserve(tree, node);
    if (is_items) {
        parent->column.elements = &node->column;
        parent->column.offsets = parent->offsets;
    } else {
        parent->column.children[parent->column.child_count++] = &node->column;
        tree->shown_members++;
    }
    node->shown = true;
    node->opening = OPEN_UNDECIDED;
    g_ptr_array_add(tree->shown, node);
    return true;
}

void json_tree_hide(struct json_tree *tree, size_t count) {
    for (size_t i = tree->shown->len; i > count; i--) {
        struct json_node *node = tree->shown->pdata[i - 1];
        node->shown = false;
        tree->cells -= node->level->room;
        if (node->level == node) {
            node->parent->column.elements = NULL;
            node->parent->column.offsets = NULL;
            node->parent->offset_rows = 0;
        } else {
            node->parent->column.child_count--;
            tree->shown_members--;
        }
    }
    g_ptr_array_set_size(tree->shown, (int)count);
}

static size_t count_on_level(const struct column *column) {
    size_t count = 1;
    for (size_t i = 0; i < column->child_count; i++)
        count += count_on_level(column->children[i]);
    return count;
}

static void reserve_level(struct json_tree *tree, struct json_node *node) {
    if (node->parent)
        reserve(tree, node);
    for (size_t i = 0; i < node->column.child_count; i++)
        reserve_level(tree, node_of(node->column.children[i]));
}

bool json_tree_grow(struct json_tree *tree, struct json_node *level) {
    if (!claim_cells(tree, level->room * (count_on_level(&level->column) - (level == tree->root))))
        return false;
    level->room *= 2;
    reserve_level(tree, level);
    return true;
}

static bool is_called(const char *name, const char *key) {
    if (!name)
        return false;
    while (*name == ' ')
        name++;
    while (*key == ' ')
        key++;
    for (; *name && g_ascii_tolower(*name) == g_ascii_tolower(*key); name++)
        key++;
    return name[strspn(name, " ")] == '\0' && key[strspn(key, " ")] == '\0';
}

/* A wrong answer costs only time, since whoever gets the batch can open up any column. */
static const struct field *match_field(const struct field *parent, const char *key, size_t *hint) {
    for (size_t tried = 0; parent && tried < parent->child_count; tried++, ++*hint) {
        if (*hint >= parent->child_count)
            *hint = 0;
        const struct field *field = parent->children[*hint];
        if (is_called(field->name, key) || is_called(field->source_name, key))
            return field;
    }
    return NULL;
}

void json_tree_decide(struct json_tree *tree, struct json_node *node) {
    const struct field *above = node->parent->field;
    if (node->level == node)
        node->field = above ? above->children[0] : NULL;
    else
        node->field = match_field(above, node->column.name, &node->field_hint);
    if (!node->field)
        node->opening = tree->open_new ? OPEN_OBJECTS | OPEN_ARRAYS : OPEN_NOTHING;
    else if (node->field->type.kind == TYPE_STRUCT)
        node->opening = OPEN_OBJECTS;
    else
        node->opening = node->field->type.kind == TYPE_ARRAY ? OPEN_ARRAYS : OPEN_NOTHING;
}

void json_node_erase(struct json_node *node, size_t row) {
    if (node->parent)
        memset(node->column.tags + row, TAG_NULL, node->level->rows - row);
    for (size_t i = 0; i < node->column.child_count; i++)
        json_node_erase(node_of(node->column.children[i]), row);
    if (node->column.elements && node->offset_rows >= row) {
        json_node_erase(node->items, node->offsets[row]);
        node->items->rows = node->offsets[row];
        node->offset_rows = row;
    }
}

static void erase_all(struct json_tree *tree) {
    if (tree->root->rows > 0)
        json_node_erase(tree->root, 0);
    tree->root->rows = 0;
    /* Keys that never come again must not pile up. */
    if (tree->nodes->len > 2 * MAX(tree->shown->len, tree->published->len) + SPARE_NODES)
        plant(tree);
}

void json_tree_begin_file(struct json_tree *tree, const struct field *known, bool open_new) {
    erase_all(tree);
    json_tree_hide(tree, 0);
    tree->root->field = tree->known = known;
    tree->open_new = open_new;
}

void json_tree_begin_batch(struct json_tree *tree) {
    erase_all(tree);
    if (tree->allocated_cells > 2 * BATCH_CELLS) {
        for (size_t i = 0; i < tree->nodes->len; i++)
            release_rows(tree->nodes->pdata[i]);
        tree->allocated_cells = 0;
    }
    tree->root->room = FIRST_ROOM;
    for (size_t i = 0; i < tree->shown->len; i++) {
        struct json_node *node = tree->shown->pdata[i];
        node->room = FIRST_ROOM;
        reserve(tree, node);
    }
    tree->cells = (size_t)tree->shown->len * FIRST_ROOM;
}

void json_tree_end_batch(struct json_tree *tree) {
    GPtrArray *shown = tree->shown, *published = tree->published;
    bool same = shown->len == published->len;
    g_ptr_array_set_size(published, (int)shown->len);
    tree->root->column.length = tree->root->rows;
    for (size_t i = 0; i < shown->len; i++) {
        struct json_node *node = shown->pdata[i];
        node->column.length = node->level->rows;
        if (node->column.elements)
            json_node_fill_offsets(node, node->column.length);
        same &= published->pdata[i] == node;
        published->pdata[i] = node;
    }
    if (!same)
        tree->layout = batch_new_layout();
}
