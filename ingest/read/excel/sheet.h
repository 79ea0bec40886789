/* The rows of one sheet, and the addresses of cells. Rows and columns count from 0. */
#pragma once

#include "ingest/read/excel/workbook.h"

enum { SHEET_COLUMNS = 16384 };

struct cell_range {
    int64_t first_row, last_row;
    size_t first_column, last_column;
};

static const struct cell_range WHOLE_SHEET = {0, INT64_MAX, 0, SHEET_COLUMNS - 1};

/* Takes the letters off an address, and gives their column, or -1. */
static inline int64_t cell_take_column(struct span *address) {
    int64_t column = 0;
    for (; address->len > 0 && (g_ascii_isalpha(address->data[0]) || address->data[0] == '$'); address->len--) {
        uint8_t letter = *address->data++;
        if (letter != '$' && (column = column * 26 + (letter | 0x20) - 'a' + 1) > SHEET_COLUMNS)
            return -1;
    }
    return column - 1;
}

/* "B2:F9"; "B:F"; or "B2", for all that is below and right of it. */
bool cell_range_parse(const char *text, struct cell_range *range);

struct sheet_row {
    int64_t number;
    size_t first, end;  /* the columns from the first value to after the last */
    struct span *cells; /* by column; those before `end` are set, and have no `data` where there is no value */
    uint8_t *tags;
};

struct sheet_cursor {
    struct workbook *book;
    struct cell_range range;
    struct sheet_row row;
    bool finished;
    bool uncalculated; /* it has met a formula that was saved without its result */

    /* In an .ods sheet: how often the last row comes again, and its cells. */
    size_t repeats, repeated_width;
    struct span *repeated_cells;
    struct arena repeated;

    struct buf places; /* in an .xls sheet: a uint64_t for each cell's record, with its row above its offset */
    size_t next_place;
};

/* `cursor` starts zeroed, and may be opened again. */
MUST_CHECK int sheet_open(struct sheet_cursor *cursor, struct workbook *book, const struct sheet *sheet,
                          struct cell_range range, struct error *err);
void sheet_cursor_free(struct sheet_cursor *cursor);
/* 1 and, in `row`, the next row with a value in the range; 0 at the end. Text that is not shared goes to `arena`. */
MUST_CHECK int sheet_next_row(struct sheet_cursor *cursor, struct arena *arena, struct error *err);
/* 1 if the sheet holds any value or formula. It needs no workbook_read_shared, and leaves the workbook's stream
 * anywhere. */
MUST_CHECK int sheet_has_cells(struct workbook *book, const struct sheet *sheet, struct error *err);
