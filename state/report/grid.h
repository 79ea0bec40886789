/* An aligned table that fits the terminal: the widest columns are cut first, and then the last ones are left out. */
#pragma once

#include "state/report/page.h"

enum grid_fit {
    GRID_TEXT,   /* cut at its end */
    GRID_PATH,   /* cut at its start */
    GRID_WHOLE,  /* never cut */
    GRID_NUMBER, /* never cut, and set to the right */
};

struct grid;

struct grid *grid_new(struct page *page);
void grid_free(struct grid *grid);
typedef struct grid Grid;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grid, grid_free)

/* All columns come before any cell. */
void grid_column(struct grid *grid, const char *title, enum grid_fit fit);
/* Cells fill rows from left to right. The text is raw; NULL is blank. */
void grid_cell(struct grid *grid, enum tone tone, const char *text);
void grid_cell_bytes(struct grid *grid, enum tone tone, struct span text);
/* Puts the rows so far on the page, the first time under the titles. Returns how many columns were left out. */
size_t grid_print(struct grid *grid);
/* The same once there are many rows, so that memory stays bounded. Later rows may widen a column. */
MUST_CHECK int grid_spill(struct grid *grid, struct error *err);
