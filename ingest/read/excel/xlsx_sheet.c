#include "ingest/read/excel/xlsx_sheet.h"

int xlsx_open_sheet(struct sheet_cursor *cursor, const struct sheet *sheet, struct error *err) {
    struct workbook *book = cursor->book;
    TRY(workbook_enter(book, sheet->part, err));
    struct markup_tag tag;
    do
        TRY(markup_expect(book->stream, &tag, err));
    while (!markup_is(tag.name, "sheetData"));
    cursor->finished = tag.kind != MARKUP_OPEN;
    return 0;
}

enum cell_type { CELL_NUMBER, CELL_SHARED, CELL_BOOLEAN, CELL_TEXT };

struct xlsx_cell {
    int64_t column, style;
    enum cell_type type;
    bool has_value, has_formula;
};

static void read_cell_attributes(const struct markup_tag *tag, struct xlsx_cell *cell) {
    for (struct span rest = tag->attributes, name, value; markup_take_attribute(&rest, &name, &value);) {
        if (markup_is(name, "r"))
            cell->column = cell_take_column(&value);
        else if (markup_is(name, "s"))
            cell->style = markup_number(value);
        else if (markup_is(name, "t") && !markup_is(value, "n"))
            cell->type = markup_is(value, "s") ? CELL_SHARED : markup_is(value, "b") ? CELL_BOOLEAN : CELL_TEXT;
    }
}

/* Leaves the stored value in the workbook's `text`. */
static int read_cell_content(struct workbook *book, struct xlsx_cell *cell, struct error *err) {
    for (;;) {
        struct markup_tag tag;
        TRY(markup_expect(book->stream, &tag, err));
        if (tag.kind == MARKUP_CLOSE && markup_is(tag.name, "c"))
            return 0;
        if (tag.kind == MARKUP_CLOSE && markup_is(tag.name, "v")) {
            book->text.len = 0;
            TRY(markup_decode(tag.before, &book->text, err));
            cell->has_value = book->text.len > 0;
        } else if (tag.kind == MARKUP_OPEN && markup_is(tag.name, "is")) {
            book->text.len = 0;
            TRY(markup_read_string(book->stream, "is", book->options->include_phonetic_runs, &book->text, err));
            cell->type = CELL_TEXT;
            cell->has_value = book->text.len > 0;
        } else if (markup_is(tag.name, "f")) {
            cell->has_formula = true;
        }
    }
}

/* Moves past `text` if that comes next. It may read into the padding. */
static inline bool pass(const uint8_t **at, const char *text) {
    bool found = memcmp(*at, text, strlen(text)) == 0;
    *at += found ? strlen(text) : 0;
    return found;
}

static inline struct span pass_range(const uint8_t **at, uint8_t low, uint8_t high, size_t most) {
    struct span run = {*at, 0};
    while (run.len < most && run.data[run.len] >= low && run.data[run.len] <= high)
        run.len++;
    *at += run.len;
    return run;
}

/* Takes a cell that is spelled as nearly all are, `<c r="B7" s="1" t="s"><v>42</v></c>`, in one go. For any other it
 * changes nothing. */
static bool take_usual_cell(struct workbook *book, struct xlsx_cell *cell) {
    enum { LONGEST_VALUE = 32, LONGEST_CELL = 96 };
    const uint8_t *at = book->stream->data;
    if (book->stream->len < LONGEST_CELL || !pass(&at, "<c r=\""))
        return false;
    struct span letters = pass_range(&at, 'A', 'Z', 3), style = {0};
    pass_range(&at, '0', '9', 7);
    bool styled = pass(&at, "\" s=\"");
    if (styled)
        style = pass_range(&at, '0', '9', 5);
    enum cell_type type = pass(&at, "\" t=\"s") ? CELL_SHARED : pass(&at, "\" t=\"b") ? CELL_BOOLEAN : CELL_NUMBER;
    if (type == CELL_NUMBER)
        pass(&at, "\" t=\"n");
    if (!pass(&at, "\"><v>"))
        return false;
    struct span value = pass_range(&at, '-', '9', LONGEST_VALUE);
    if (!pass(&at, "</v></c>"))
        return false;
    *cell = (struct xlsx_cell){cell_take_column(&letters), styled ? markup_number(style) : 0, type,
                               .has_value = value.len > 0};
    book->text.len = 0;
    memcpy(buf_reserve(&book->text, LONGEST_VALUE), value.data, LONGEST_VALUE);
    book->text.len = value.len;
    stream_consume(book->stream, (size_t)(at - book->stream->data));
    return true;
}

/* 1, or 0 at the end of the row. `cell` arrives with the column that follows the last. */
static int next_cell(struct workbook *book, struct xlsx_cell *cell, struct error *err) {
    if (take_usual_cell(book, cell))
        return 1;
    struct markup_tag tag;
    do {
        TRY(markup_expect(book->stream, &tag, err));
        if (tag.kind == MARKUP_CLOSE && markup_is(tag.name, "row"))
            return 0;
    } while (tag.kind == MARKUP_CLOSE || !markup_is(tag.name, "c"));
    read_cell_attributes(&tag, cell);
    if (tag.kind == MARKUP_OPEN)
        TRY(read_cell_content(book, cell, err));
    return 1;
}

static int store_cell(struct sheet_cursor *cursor, const struct xlsx_cell *cell, struct arena *arena,
                      struct error *err) {
    struct workbook *book = cursor->book;
    struct buf *stored = &book->text;
    struct span text;
    enum tag tag = TAG_VALUE;
    if (cell->type == CELL_SHARED) {
        text = workbook_string(book, markup_number(buf_span(stored)));
        if (!text.data)
            return markup_damaged(err, "a cell refers to a text that is missing");
    } else if (cell->type == CELL_BOOLEAN) {
        tag = TAG_BOOLEAN;
        text = arena_copy(arena, span_of(stored->data[0] == '0' || (stored->data[0] | 0x20) == 'f' ? "false" : "true"));
    } else {
        if (cell->type == CELL_NUMBER)
            tag = number_respell(stored, workbook_style(book, cell->style), book->from_1904);
        text = arena_copy(arena, buf_span(stored));
    }
    sheet_put(cursor, (size_t)cell->column, text, tag);
    return 0;
}

static int read_cells(struct sheet_cursor *cursor, struct arena *arena, struct error *err) {
    struct stream *stream = cursor->book->stream;
    int64_t column = -1, start = stream->position;
    for (;;) {
        struct xlsx_cell cell = {.column = column + 1};
        int rc = next_cell(cursor->book, &cell, err);
        if (rc <= 0)
            return rc;
        column = cell.column;
        TRY(sheet_check_cell(cursor, column, start, err));
        if (!sheet_wants(cursor, (size_t)column))
            continue;
        if (cell.has_value)
            TRY(store_cell(cursor, &cell, arena, err));
        else if (cell.has_formula && cell.type == CELL_NUMBER)
            cursor->uncalculated = true;
    }
}

int xlsx_read_row(struct sheet_cursor *cursor, struct arena *arena, struct error *err) {
    struct sheet_row *row = &cursor->row;
    struct markup_tag tag;
    TRY(markup_expect(cursor->book->stream, &tag, err));
    cursor->finished = markup_is(tag.name, "sheetData");
    if (tag.kind == MARKUP_CLOSE || !markup_is(tag.name, "row"))
        return 0;
    int64_t stated = markup_number(markup_attribute(&tag, "r"));
    row->number = stated > 0 ? stated - 1 : row->number + 1;
    return tag.kind == MARKUP_OPEN && row->number <= cursor->range.last_row ? read_cells(cursor, arena, err) : 0;
}

int xlsx_has_cells(struct workbook *book, const struct sheet *sheet, struct error *err) {
    TRY(workbook_enter(book, sheet->part, err));
    for (;;) {
        struct markup_tag tag;
        int rc = markup_next(book->stream, &tag, err);
        if (rc <= 0 || markup_is(tag.name, "v") || markup_is(tag.name, "is") || markup_is(tag.name, "f"))
            return rc;
    }
}
