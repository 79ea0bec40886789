#include "ingest/read/excel/kinds.h"

#include <inttypes.h>

bool cell_range_parse(const char *text, struct cell_range *range) {
    const char *colon = strchr(text, ':');
    struct span first = {(const uint8_t *)text, strcspn(text, ":")}, last = span_of(colon ? colon + 1 : "XFD");
    int64_t first_column = cell_take_column(&first), last_column = cell_take_column(&last);
    int64_t first_row = first.len || !colon ? markup_number(first) : 1,
            last_row = last.len ? markup_number(last) : UINT32_MAX;
    *range = (struct cell_range){first_row - 1, last_row - 1, (size_t)first_column, (size_t)last_column};
    return first_column >= 0 && last_column >= first_column && first_row >= 1 && last_row >= first_row;
}

int sheet_open(struct sheet_cursor *cursor, struct workbook *book, const struct sheet *sheet, struct cell_range range,
               struct error *err) {
    if (!cursor->row.cells) {
        cursor->row.cells = g_new(struct span, SHEET_COLUMNS);
        cursor->row.tags = g_new(uint8_t, SHEET_COLUMNS);
    }
    cursor->book = book;
    cursor->range = range;
    cursor->row.number = -1;
    cursor->uncalculated = cursor->finished = false;
    cursor->repeats = 0;
    return book->kind->open_sheet(cursor, sheet, err);
}

void sheet_cursor_free(struct sheet_cursor *cursor) {
    g_free(cursor->row.cells);
    g_free(cursor->row.tags);
    arena_free(&cursor->repeated);
    buf_free(&cursor->places);
}

int sheet_check_cell(const struct sheet_cursor *cursor, int64_t column, int64_t start, struct error *err) {
    if (column < 0 || column >= SHEET_COLUMNS)
        return markup_damaged(err, "a cell has no valid address");
    if (cursor->book->stream->position - start > cursor->book->options->max_record_size)
        return error_set(err, ERR_BAD_DATA, "it is longer than maxRecordSize");
    return 0;
}

int sheet_next_row(struct sheet_cursor *cursor, struct arena *arena, struct error *err) {
    struct sheet_row *row = &cursor->row;
    while (!cursor->finished) {
        row->first = SHEET_COLUMNS;
        row->end = 0;
        int rc = cursor->book->kind->read_row(cursor, arena, err);
        if (rc < 0)
            return error_prefix(err, rc, "row %" PRId64, MAX(row->number, 0) + 1);
        cursor->finished |= row->number > cursor->range.last_row;
        if (row->end > 0 && !cursor->finished)
            return 1;
    }
    /* The one part of an .ods file was verified when its sheets were listed. */
    return cursor->book->kind == &xlsx_kind ? zip_verify_member(cursor->book->zip, err) : 0;
}

int sheet_has_cells(struct workbook *book, const struct sheet *sheet, struct error *err) {
    if (!sheet->part)
        return 0;
    if (book->kind->has_cells)
        return book->kind->has_cells(book, sheet, err);
    struct sheet_cursor cursor = {0};
    AUTO_ARENA arena = {0};
    int rc = sheet_open(&cursor, book, sheet, WHOLE_SHEET, err);
    rc = rc < 0 ? rc : sheet_next_row(&cursor, &arena, err);
    sheet_cursor_free(&cursor);
    return rc < 0 ? rc : rc || cursor.uncalculated;
}
