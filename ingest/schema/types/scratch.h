/* The memory of the columns that are made from one batch. A zeroed one is valid. */
#pragma once

#include "ingest/column/column.h"

struct scratch {
    struct arena arena;
    GPtrArray *columns; /* those that had to grow, and so are not in the arena */
    struct buf row_list;
    struct buf text; /* for whoever is putting one value together */
};

void scratch_reset(struct scratch *scratch);
void scratch_free(struct scratch *scratch);
/* Takes the column until the next reset, and returns it. */
struct column *scratch_own(struct scratch *scratch, struct column *column);
/* Room for as many row numbers, until the next call. */
uint32_t *scratch_row_list(struct scratch *scratch, size_t rows);
/* Moves the content of `text` to the arena. */
struct span scratch_keep_text(struct scratch *scratch);

/* With tags and slots of unspecified content. */
struct column *arena_column(struct arena *arena, struct type type, size_t rows);
/* A flat column with a row for each that `column` stands for, if it is constant; otherwise `column`. */
const struct column *column_expand_nulls(struct arena *arena, const struct column *column, size_t rows);
bool column_has_values(const struct column *column, size_t rows);
