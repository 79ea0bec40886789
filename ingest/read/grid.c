#include "ingest/read/grid.h"

#include "base/escape.h"

enum { MOST_CELLS = 256 << 10, MOST_ROWS = 8192, LEAST_ROWS = 32 };
static const struct type TEXT = {.kind = TYPE_TEXT}, STRING = {.kind = TYPE_STRING};

static bool has_columns(const struct grid *grid, const struct span *names, const struct type *types, size_t width) {
    if (!grid->batch.root || grid->width != width)
        return false;
    for (size_t i = 0; i < width; i++)
        if (!span_equal(span_of(grid->columns[i]->name), names[i]) ||
            !type_equal(grid->columns[i]->type, types ? types[i] : TEXT))
            return false;
    return true;
}

void grid_set_columns(struct grid *grid, const struct span *names, const struct type *types, size_t width) {
    if (has_columns(grid, names, types, width))
        return;
    struct column *root = column_new("", (struct type){.kind = TYPE_STRUCT});
    for (size_t i = 0; i < width; i++) {
        g_autofree char *name = g_strdup_printf("%.*s", SPAN_PRINTF(names[i]));
        column_add(root, column_new(name, types ? types[i] : TEXT));
    }
    grid_take_columns(grid, root);
}

void grid_take_columns(struct grid *grid, struct column *root) {
    if (!grid->batch.root) {
        grid->rescued = column_new("rescued", STRING);
        grid->corrupt = column_new("corrupt", STRING);
        grid->corrupt_reason = column_new("reason", STRING);
    }
    column_free(grid->batch.root);
    grid->batch = (struct batch){.root = root, .layout = batch_new_layout()};
    grid->columns = root->children;
    grid->width = root->child_count;
    grid->capacity = 0;
}

void grid_clear(struct grid *grid) {
    column_free(grid->batch.root);
    column_free(grid->rescued);
    column_free(grid->corrupt);
    column_free(grid->corrupt_reason);
    g_free(grid->positions);
    arena_free(&grid->arena);
    buf_free(&grid->pending_rescue);
}

size_t grid_row_limit(const struct grid *grid) {
    return CLAMP(MOST_CELLS / MAX(grid->width, 1), LEAST_ROWS, MOST_ROWS);
}

void grid_begin(struct grid *grid) {
    grid->rows = grid->pending_rescue.len = 0;
    grid->rescued->length = grid->corrupt->length = grid->corrupt_reason->length = 0;
    arena_reset(&grid->arena);
}

void grid_grow(struct grid *grid, size_t rows) {
    grid->capacity = MAX(rows, MIN(2 * grid->capacity, grid_row_limit(grid)));
    for (size_t i = 0; i < grid->width; i++)
        column_reserve(grid->columns[i], grid->capacity);
    grid->positions = g_renew(int64_t, grid->positions, grid->capacity);
}

void grid_rescue(struct grid *grid, const char *name, struct span text) {
    struct buf *members = &grid->pending_rescue;
    if (members->len)
        buf_append_byte(members, ',');
    escape_json(members, span_of(name));
    buf_append_byte(members, ':');
    escape_json(members, text);
}

void grid_rescue_unnamed(struct grid *grid, size_t number, struct span text) {
    char name[24], *at = name + sizeof name;
    *--at = '\0';
    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    *--at = 'c';
    *--at = '_';
    grid_rescue(grid, at, text);
}

static void set_remark(struct grid *grid, struct column *column, struct span text) {
    column_pad(column, grid->rows);
    column_append(column, TAG_VALUE, &text);
}

void grid_mark_corrupt(struct grid *grid, struct span raw, const char *reason) {
    set_remark(grid, grid->corrupt, raw);
    set_remark(grid, grid->corrupt_reason, arena_copy(&grid->arena, span_of(reason)));
}

void grid_end_row(struct grid *grid, int64_t position) {
    if (grid->pending_rescue.len)
        set_remark(grid, grid->rescued, arena_copy(&grid->arena, buf_span(&grid->pending_rescue)));
    grid->pending_rescue.len = 0;
    grid->positions[grid->rows++] = position;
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

void grid_remove_rows(struct grid *grid, const bool *removed) {
    struct column *remarks[] = {grid->rescued, grid->corrupt, grid->corrupt_reason};
    for (size_t i = 0; i < G_N_ELEMENTS(remarks); i++)
        remarks[i]->length = remove_cells(remarks[i], remarks[i]->length, removed);
    for (size_t i = 0; i < grid->width; i++)
        remove_cells(grid->columns[i], grid->rows, removed);
    size_t kept = 0;
    for (size_t row = 0; row < grid->rows; row++)
        if (!removed[row])
            grid->positions[kept++] = grid->positions[row];
    grid->rows = kept;
}

void grid_apply_null_value(struct grid *grid, const char *null_value) {
    struct span null = span_of(null_value);
    for (size_t i = 0; i < grid->width; i++) {
        struct column *column = grid->columns[i];
        for (size_t row = 0; column->type.kind == TYPE_TEXT && row < grid->rows; row++)
            if (column->tags[row] != TAG_NULL && span_equal(column->spans[row], null))
                column->tags[row] = TAG_NULL;
    }
}

const struct batch *grid_finish(struct grid *grid) {
    struct batch *batch = &grid->batch;
    batch->root->length = grid->rows;
    for (size_t i = 0; i < grid->width; i++)
        grid->columns[i]->length = grid->rows;
    batch->positions = grid->positions;
    batch->rescued = column_padded_if_used(grid->rescued, grid->rows);
    batch->corrupt = column_padded_if_used(grid->corrupt, grid->rows);
    batch->corrupt_reason = column_padded_if_used(grid->corrupt_reason, grid->rows);
    return batch;
}
