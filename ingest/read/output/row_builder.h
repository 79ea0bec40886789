/* The batch of a flat format, filled row by row or column by column, and reused from batch to batch. */
#pragma once

#include "ingest/column/column.h"

struct row_builder {
    struct column_batch batch;
    struct column **columns;
    size_t width, rows, capacity;
    int64_t *positions;
    struct arena arena; /* for text that is not in the file as such; lasts as long as the batch */
    struct column *rescued, *corrupt, *corrupt_reason;
    struct buf pending_rescue;
};

/* Sets the columns, keeping the layout if they are as before. Without `types`, all are TYPE_TEXT. */
void row_builder_set_columns(struct row_builder *builder, const struct span *names, const struct type *types,
                             size_t width);
/* Like row_builder_set_columns, for the children of `root`, which it takes. What is nested in them is the caller's to
 * grow and count. */
void row_builder_take_columns(struct row_builder *builder, struct column *root);
void row_builder_clear(struct row_builder *builder);

/* How many rows a batch of this width should have at most. */
size_t row_builder_row_limit(const struct row_builder *builder);
void row_builder_begin(struct row_builder *builder);
void row_builder_grow(struct row_builder *builder, size_t rows);

/* Room for this many more rows. */
static inline void row_builder_reserve(struct row_builder *builder, size_t more) {
    if (G_UNLIKELY(builder->rows + more > builder->capacity))
        row_builder_grow(builder, builder->rows + more);
}

/* These fill the next row, for which there must be room. A text with no `data` is null. */
static inline void row_builder_set_text(struct row_builder *builder, size_t column, struct span text) {
    builder->columns[column]->spans[builder->rows] = text;
    builder->columns[column]->tags[builder->rows] = text.data ? TAG_VALUE : TAG_NULL;
}

/* For the first `count` columns. Any others are null. */
static inline void row_builder_set_texts(struct row_builder *builder, const struct span *texts, size_t count) {
    struct column *const *columns = builder->columns;
    for (size_t i = 0, row = builder->rows, width = builder->width; i < width; i++) {
        struct column *column = columns[i];
        struct span text = i < count ? texts[i] : (struct span){0};
        column->spans[row] = text;
        column->tags[row] = text.data ? TAG_VALUE : TAG_NULL;
    }
}

static inline void row_builder_set_long(struct row_builder *builder, size_t column, int64_t value) {
    builder->columns[column]->longs[builder->rows] = value;
    builder->columns[column]->tags[builder->rows] = TAG_VALUE;
}

void row_builder_rescue(struct row_builder *builder, const char *name, struct span text);
/* Under the name `_c<number>`. */
void row_builder_rescue_unnamed(struct row_builder *builder, size_t number, struct span text);
void row_builder_mark_corrupt(struct row_builder *builder, struct span raw, const char *reason);
void row_builder_end_row(struct row_builder *builder, int64_t position);
/* Leaves a row that has ended with nothing but its text. */
void row_builder_make_corrupt(struct row_builder *builder, size_t row, struct span raw, const char *reason);

/* For a row builder of text. `removed` has a flag for each row. */
void row_builder_remove_rows(struct row_builder *builder, const bool *removed);
/* Makes null every TYPE_TEXT cell that has this text. */
void row_builder_apply_null_value(struct row_builder *builder, const char *null_value);
const struct column_batch *row_builder_finish(struct row_builder *builder);
