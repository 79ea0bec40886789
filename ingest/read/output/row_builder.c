#include "ingest/read/output/row_builder.h"

#include "base/escape.h"

enum { MAX_CELLS = 256 << 10, MAX_ROWS = 8192, MIN_ROWS = 32 };
static const struct type TEXT = {.kind = TYPE_TEXT}, STRING = {.kind = TYPE_STRING};

static bool has_columns(const struct row_builder *builder, const struct span *names, const struct type *types,
                        size_t width) {
    if (!builder->batch.root || builder->width != width)
        return false;
    for (size_t i = 0; i < width; i++)
        if (!span_equal(span_of(builder->columns[i]->name), names[i]) ||
            !type_equal(builder->columns[i]->type, types ? types[i] : TEXT))
            return false;
    return true;
}

void row_builder_set_columns(struct row_builder *builder, const struct span *names, const struct type *types,
                             size_t width) {
    if (has_columns(builder, names, types, width))
        return;
    struct column *root = column_new("", (struct type){.kind = TYPE_STRUCT});
    for (size_t i = 0; i < width; i++) {
        g_autofree char *name = g_strdup_printf("%.*s", SPAN_PRINTF(names[i]));
        column_add(root, column_new(name, types ? types[i] : TEXT));
    }
    row_builder_take_columns(builder, root);
}

void row_builder_take_columns(struct row_builder *builder, struct column *root) {
    if (!builder->batch.root) {
        builder->rescued = column_new("rescued", STRING);
        builder->corrupt = column_new("corrupt", STRING);
        builder->corrupt_reason = column_new("reason", STRING);
    }
    column_free(builder->batch.root);
    builder->batch = (struct column_batch){.root = root, .layout = batch_new_layout()};
    builder->columns = root->children;
    builder->width = root->child_count;
    builder->capacity = 0;
}

void row_builder_clear(struct row_builder *builder) {
    column_free(builder->batch.root);
    column_free(builder->rescued);
    column_free(builder->corrupt);
    column_free(builder->corrupt_reason);
    g_free(builder->positions);
    arena_free(&builder->arena);
    buf_free(&builder->pending_rescue);
}

size_t row_builder_row_limit(const struct row_builder *builder) {
    return CLAMP(MAX_CELLS / MAX(builder->width, 1), MIN_ROWS, MAX_ROWS);
}

void row_builder_begin(struct row_builder *builder) {
    builder->rows = builder->pending_rescue.len = 0;
    builder->rescued->length = builder->corrupt->length = builder->corrupt_reason->length = 0;
    arena_reset(&builder->arena);
}

void row_builder_grow(struct row_builder *builder, size_t rows) {
    builder->capacity = MAX(rows, MIN(2 * builder->capacity, row_builder_row_limit(builder)));
    for (size_t i = 0; i < builder->width; i++)
        column_reserve(builder->columns[i], builder->capacity);
    builder->positions = g_renew(int64_t, builder->positions, builder->capacity);
}

void row_builder_rescue(struct row_builder *builder, const char *name, struct span text) {
    struct buf *members = &builder->pending_rescue;
    if (members->len)
        buf_append_byte(members, ',');
    escape_json(members, span_of(name));
    buf_append_byte(members, ':');
    escape_json(members, text);
}

void row_builder_rescue_unnamed(struct row_builder *builder, size_t number, struct span text) {
    char name[24], *at = name + sizeof name;
    *--at = '\0';
    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    *--at = 'c';
    *--at = '_';
    row_builder_rescue(builder, at, text);
}

static void set_remark(struct row_builder *builder, struct column *column, struct span text) {
    column_pad(column, builder->rows);
    column_append(column, TAG_VALUE, &text);
}

void row_builder_mark_corrupt(struct row_builder *builder, struct span raw, const char *reason) {
    set_remark(builder, builder->corrupt, raw);
    set_remark(builder, builder->corrupt_reason, arena_copy(&builder->arena, span_of(reason)));
}

void row_builder_end_row(struct row_builder *builder, int64_t position) {
    if (builder->pending_rescue.len)
        set_remark(builder, builder->rescued, arena_copy(&builder->arena, buf_span(&builder->pending_rescue)));
    builder->pending_rescue.len = 0;
    builder->positions[builder->rows++] = position;
}

static void replace_remark(struct row_builder *builder, struct column *column, size_t row, struct span text) {
    column_pad(column, builder->rows);
    column->tags[row] = TAG_VALUE;
    column->spans[row] = text;
}

void row_builder_make_corrupt(struct row_builder *builder, size_t row, struct span raw, const char *reason) {
    for (size_t i = 0; i < builder->width; i++)
        builder->columns[i]->tags[row] = TAG_NULL;
    if (row < builder->rescued->length)
        builder->rescued->tags[row] = TAG_NULL;
    replace_remark(builder, builder->corrupt, row, raw);
    replace_remark(builder, builder->corrupt_reason, row, arena_copy(&builder->arena, span_of(reason)));
}

static size_t remove_cells(struct column *column, size_t rows, const bool *removed) {
    size_t kept = 0;
    for (size_t row = 0; row < rows; row++) {
        column->tags[kept] = column->tags[row];
        column->spans[kept] = column->spans[row];
        kept += !removed[row];
    }
    return kept;
}

void row_builder_remove_rows(struct row_builder *builder, const bool *removed) {
    struct column *remarks[] = {builder->rescued, builder->corrupt, builder->corrupt_reason};
    for (size_t i = 0; i < G_N_ELEMENTS(remarks); i++)
        remarks[i]->length = remove_cells(remarks[i], remarks[i]->length, removed);
    for (size_t i = 0; i < builder->width; i++)
        remove_cells(builder->columns[i], builder->rows, removed);
    size_t kept = 0;
    for (size_t row = 0; row < builder->rows; row++)
        if (!removed[row])
            builder->positions[kept++] = builder->positions[row];
    builder->rows = kept;
}

void row_builder_apply_null_value(struct row_builder *builder, const char *null_value) {
    struct span null = span_of(null_value);
    for (size_t i = 0; i < builder->width; i++) {
        struct column *column = builder->columns[i];
        for (size_t row = 0; column->type.kind == TYPE_TEXT && row < builder->rows; row++)
            if (column->tags[row] != TAG_NULL && span_equal(column->spans[row], null))
                column->tags[row] = TAG_NULL;
    }
}

const struct column_batch *row_builder_finish(struct row_builder *builder) {
    struct column_batch *batch = &builder->batch;
    batch->root->length = builder->rows;
    for (size_t i = 0; i < builder->width; i++)
        builder->columns[i]->length = builder->rows;
    batch->positions = builder->positions;
    batch->rescued = column_padded_if_used(builder->rescued, builder->rows);
    batch->corrupt = column_padded_if_used(builder->corrupt, builder->rows);
    batch->corrupt_reason = column_padded_if_used(builder->corrupt_reason, builder->rows);
    return batch;
}
