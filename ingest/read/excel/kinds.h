/* What one kind of workbook implements. The calls mean what their namesakes in workbook.h and sheet.h do. */
#pragma once

#include "ingest/read/excel/sheet.h"

/* Excel's own limits are far lower. */
enum { MAX_ENTRIES = 1 << 18, LONGEST_ATTRIBUTE = 1024 };

struct workbook_kind {
    int (*open)(struct workbook *book, const struct blob *blob, struct error *err);
    int (*read_shared)(struct workbook *book, struct error *err); /* NULL if `open` does that */
    int (*open_sheet)(struct sheet_cursor *cursor, const struct sheet *sheet, struct error *err);
    /* Sets the number of the next row, which may be empty, and puts its cells; or sets `finished`. */
    int (*read_row)(struct sheet_cursor *cursor, struct arena *arena, struct error *err);
    int (*has_cells)(struct workbook *book, const struct sheet *sheet, struct error *err); /* NULL: it reads a row */
};

extern const struct workbook_kind xlsx_kind, xls_kind, ods_kind, xml2003_kind;

/* Refuses a workbook that lists MAX_ENTRIES of anything. */
MUST_CHECK int workbook_check_count(size_t count, struct error *err);
/* `*value` is empty if the attribute is missing, and lasts until `text` changes. */
MUST_CHECK int workbook_read_attribute(struct workbook *book, const struct markup_tag *tag, const char *name,
                                       const char **value, struct error *err);
/* Appends `text` to the shared strings. They can be looked up once they are ended. */
MUST_CHECK int workbook_add_string(struct workbook *book, struct error *err);
MUST_CHECK int workbook_end_strings(struct workbook *book, struct error *err);

static inline enum cell_style workbook_style(const struct workbook *book, int64_t index) {
    return index >= 0 && (size_t)index < book->styles.len ? book->styles.data[index] : STYLE_NUMBER;
}

static inline bool sheet_wants(const struct sheet_cursor *cursor, size_t column) {
    const struct cell_range *range = &cursor->range;
    return cursor->row.number >= range->first_row && column >= range->first_column && column <= range->last_column;
}

/* `column` is below SHEET_COLUMNS. An empty text is no value. */
static inline void sheet_put(struct sheet_cursor *cursor, size_t column, struct span text, enum tag tag) {
    struct sheet_row *row = &cursor->row;
    if (text.len == 0 || !sheet_wants(cursor, column))
        return;
    row->first = MIN(row->first, column);
    for (; row->end <= column; row->end++)
        row->cells[row->end] = (struct span){0};
    row->cells[column] = text;
    row->tags[column] = tag;
}

/* Refuses a column that no sheet has, and a row that has taken more than maxRecordSize since `start`. */
MUST_CHECK int sheet_check_cell(const struct sheet_cursor *cursor, int64_t column, int64_t start, struct error *err);
