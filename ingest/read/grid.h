/* The batch of a flat format, filled row by row or column by column, and reused from batch to batch. */
#pragma once

#include "ingest/column/column.h"

struct grid {
    struct batch batch;
    struct column **columns;
    size_t width, rows, capacity;
    int64_t *positions;
    struct arena arena; /* for text that is not in the file as such; lasts as long as the batch */
    struct column *rescued, *corrupt, *corrupt_reason;
    struct buf pending_rescue;
};

/* Sets the columns, keeping the layout if they are as before. Without `types`, all are TYPE_TEXT. */
void grid_set_columns(struct grid *grid, const struct span *names, const struct type *types, size_t width);
/* The same for the children of `root`, which it takes. What is nested in them is the caller's to grow and count. */
void grid_take_columns(struct grid *grid, struct column *root);
void grid_clear(struct grid *grid);

/* How many rows a batch of this width should have at most. */
size_t grid_row_limit(const struct grid *grid);
void grid_begin(struct grid *grid);
void grid_grow(struct grid *grid, size_t rows);

/* Room for this many more rows. */
static inline void grid_reserve(struct grid *grid, size_t more) {
    if (G_UNLIKELY(grid->rows + more > grid->capacity))
        grid_grow(grid, grid->rows + more);
}

/* These fill the next row, for which there must be room. A text with no `data` is null. */
static inline void grid_set_text(struct grid *grid, size_t column, struct span text) {
    grid->columns[column]->spans[grid->rows] = text;
    grid->columns[column]->tags[grid->rows] = text.data ? TAG_VALUE : TAG_NULL;
}

static inline void grid_set_long(struct grid *grid, size_t column, int64_t value) {
    grid->columns[column]->longs[grid->rows] = value;
    grid->columns[column]->tags[grid->rows] = TAG_VALUE;
}

void grid_rescue(struct grid *grid, const char *name, struct span text);
/* Under the name `_c<number>`. */
void grid_rescue_unnamed(struct grid *grid, size_t number, struct span text);
void grid_mark_corrupt(struct grid *grid, struct span raw, const char *reason);
void grid_end_row(struct grid *grid, int64_t position);

/* For a grid of text. `removed` has a flag for each row. */
void grid_remove_rows(struct grid *grid, const bool *removed);
/* Makes null every TYPE_TEXT cell that has this text. */
void grid_apply_null_value(struct grid *grid, const char *null_value);
const struct batch *grid_finish(struct grid *grid);
