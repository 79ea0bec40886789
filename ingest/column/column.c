#include "ingest/column/column.h"

#include <stdatomic.h>

uint64_t batch_new_layout(void) {
    static atomic_uint_fast64_t last;
    return atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
}

size_t type_slot_size(struct type type) {
    switch (type.kind) {
    case TYPE_BOOLEAN:
        return 1;
    case TYPE_BYTE:
    case TYPE_SHORT:
    case TYPE_INT:
    case TYPE_DATE:
    case TYPE_FLOAT:
        return 4;
    case TYPE_LONG:
    case TYPE_DOUBLE:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NTZ:
        return 8;
    case TYPE_DECIMAL:
        return type.precision <= DECIMAL_NARROW_PRECISION ? 8 : 16;
    case TYPE_TEXT:
    case TYPE_STRING:
    case TYPE_BINARY:
        return sizeof(struct span);
    default:
        return 0;
    }
}

static bool has_entries(const struct column *column) {
    return column->type.kind == TYPE_ARRAY || column->type.kind == TYPE_MAP;
}

static bool holds_spans(const struct column *column) {
    return column->type.kind == TYPE_TEXT || column->type.kind == TYPE_STRING || column->type.kind == TYPE_BINARY;
}

struct column *column_new(const char *name, struct type type) {
    struct column *column = g_new(struct column, 1);
    *column = (struct column){.name = g_strdup(name), .type = type};
    if (has_entries(column))
        column->offsets = g_new0(uint32_t, 1);
    column_reserve(column, 1);
    return column;
}

struct column *column_for_field(const struct field *field) {
    struct column *column = column_new(field->name, field->type);
    for (size_t i = 0; i < field->child_count; i++)
        column_add(column, column_for_field(field->children[i]));
    return column;
}

void column_free(struct column *column) {
    if (!column)
        return;
    for (size_t i = 0; i < column->child_count; i++)
        column_free(column->children[i]);
    column_free(column->elements);
    g_free(column->children);
    g_free(column->offsets);
    g_free(column->slots);
    g_free(column->tags);
    g_free(column->name);
    g_free(column);
}

struct column *column_add(struct column *parent, struct column *child) {
    parent->children = g_renew(struct column *, parent->children, parent->child_count + 1);
    return parent->children[parent->child_count++] = child;
}

void column_reserve(struct column *column, size_t rows) {
    if (rows <= column->capacity)
        return;
    g_assert(rows < UINT32_MAX);
    column->capacity = MAX(rows, column->capacity + column->capacity / 2);
    column->tags = g_realloc(column->tags, column->capacity + BUF_PADDING);
    if (!type_is_nested(column->type))
        column->slots = g_realloc(column->slots, column->capacity * type_slot_size(column->type) + BUF_PADDING);
    if (column->offsets)
        column->offsets = g_renew(uint32_t, column->offsets, column->capacity + 1);
}

void column_pad(struct column *column, size_t rows) {
    if (column->length < rows) {
        column_reserve(column, rows);
        memset(column->tags + column->length, TAG_NULL, rows - column->length);
        for (size_t row = column->length; column->offsets && row < rows; row++)
            column->offsets[row + 1] = column->offsets[row];
        column->length = rows;
    }
    for (size_t i = 0; !has_entries(column) && i < column->child_count; i++)
        if (column->children[i])
            column_pad(column->children[i], rows);
}

struct column *column_padded_if_used(struct column *column, size_t rows) {
    if (column->length == 0)
        return NULL;
    column_pad(column, rows);
    return column;
}

void column_truncate(struct column *column, size_t rows) {
    column->length = MIN(column->length, rows);
    size_t entries = column->offsets ? column->offsets[column->length] : 0;
    for (size_t i = 0; i < column->child_count; i++)
        if (column->children[i])
            column_truncate(column->children[i], has_entries(column) ? entries : rows);
    if (column->elements)
        column_truncate(column->elements, entries);
}

void column_append(struct column *column, enum tag tag, const void *slot) {
    column_reserve(column, column->length + 1);
    size_t size = type_slot_size(column->type);
    if (slot)
        memcpy((uint8_t *)column->slots + column->length * size, slot, size);
    column->tags[column->length++] = tag;
}

static inline void gather(void *to, const struct column *from, const uint32_t *rows, size_t count, size_t size) {
    size_t stride = from->constant ? 0 : size;
    const uint8_t *slots = from->slots;
    for (size_t i = 0; i < count; i++)
        memcpy((uint8_t *)to + i * size, slots + rows[i] * stride, size);
}

static void take_slots(struct column *to, const struct column *from, const uint32_t *rows, size_t count,
                       struct arena *arena) {
    size_t size = type_slot_size(to->type);
    void *slots = (uint8_t *)to->slots + to->length * size;
    /* A fixed size lets the compiler turn each copy into one move. */
    if (size == 16)
        gather(slots, from, rows, count, 16);
    else if (size == 8)
        gather(slots, from, rows, count, 8);
    else if (size == 4)
        gather(slots, from, rows, count, 4);
    else
        gather(slots, from, rows, count, 1);
    for (size_t i = 0, row = to->length; arena && holds_spans(to) && i < count; i++, row++)
        if (to->tags[row] != TAG_NULL)
            to->spans[row] = from->constant && i > 0 ? to->spans[row - 1] : arena_copy(arena, to->spans[row]);
}

/* Whether any is not null. */
static bool take_tags(uint8_t *restrict to, const struct column *from, const uint32_t *rows, size_t count) {
    const uint8_t *tags = from->tags;
    if (!tags || from->constant) {
        uint8_t tag = tags ? tags[0] : TAG_VALUE;
        memset(to, tag, count);
        return tag != TAG_NULL;
    }
    uint8_t any = TAG_NULL;
    for (size_t i = 0; i < count; i++)
        any |= to[i] = tags[rows[i]];
    return any != TAG_NULL;
}

static void take_entries(struct column *to, const struct column *from, const uint32_t *rows, size_t count,
                         struct arena *arena) {
    uint32_t *offsets = to->offsets + to->length;
    for (size_t i = 0; i < count; i++)
        offsets[i + 1] = offsets[i] + from->offsets[rows[i] + 1] - from->offsets[rows[i]];
    size_t total = offsets[count] - offsets[0], taken = 0;
    g_autofree uint32_t *entries = g_new(uint32_t, total);
    for (size_t i = 0; i < count; i++)
        for (uint32_t entry = from->offsets[rows[i]]; entry < from->offsets[rows[i] + 1]; entry++)
            entries[taken++] = entry;
    for (size_t i = 0; i < to->child_count; i++)
        column_take(to->children[i], from->children[i], entries, total, arena);
}

void column_take(struct column *to, const struct column *from, const uint32_t *rows, size_t count,
                 struct arena *arena) {
    if (!from) {
        column_pad(to, to->length + count);
        return;
    }
    column_reserve(to, to->length + count);
    bool any = take_tags(to->tags + to->length, from, rows, count);
    if (has_entries(to))
        take_entries(to, from, rows, count, arena);
    else if (any && !type_is_nested(to->type))
        take_slots(to, from, rows, count, arena);
    for (size_t i = 0; !has_entries(to) && i < to->child_count; i++)
        column_take(to->children[i], from->children[i], rows, count, arena);
    to->length += count;
}
