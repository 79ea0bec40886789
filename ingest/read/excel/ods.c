/* OpenDocument spreadsheets. All sheets are in one part, and each cell has its value beside the text that it shows. */
#include "ingest/read/excel/kinds.h"

enum { MAX_SPACES = 1 << 16 };

struct ods_cell {
    int64_t repeats;
    /* The first letter of its type: of float, percentage, currency, date, time, boolean, string or error; or 0. */
    uint8_t type;
    bool has_formula;
};

/* Notes the names of the styles that hide a sheet, which come before the body. */
static int read_styles(struct workbook *book, struct error *err) {
    g_autofree char *style = NULL;
    struct markup_tag tag;
    do {
        TRY(markup_expect(book->stream, &tag, err));
        if (markup_opens(&tag, "style")) {
            const char *name;
            TRY(workbook_read_attribute(book, &tag, "name", &name, err));
            g_free(style);
            style = g_strdup(name);
        }
        if (style && markup_opens(&tag, "table-properties") && markup_is(markup_attribute(&tag, "display"), "false"))
            g_hash_table_add(book->named_styles, g_steal_pointer(&style));
        TRY(workbook_check_count(g_hash_table_size(book->named_styles), err));
    } while (!markup_opens(&tag, "body"));
    TRY(markup_expect(book->stream, &tag, err));
    return markup_opens(&tag, "spreadsheet") ? 0 : error_set(err, ERR_BAD_DATA, "it is a document, but no spreadsheet");
}

static int ods_open(struct workbook *book, const struct blob *blob G_GNUC_UNUSED, struct error *err) {
    TRY(workbook_enter(book, "content.xml", err));
    TRY(stream_fill(book->stream, 1, err));
    if (book->stream->len > 0 && !strchr("<\xef", book->stream->data[0]))
        return error_set(err, ERR_BAD_DATA, "the workbook has a password; save it with none");
    TRY(read_styles(book, err));
    for (;;) {
        struct markup_tag tag;
        int found = markup_find(book->stream, ":name=", &tag, err);
        if (found <= 0)
            return found < 0 ? found : zip_verify_member(book->zip, err);
        if (tag.kind != MARKUP_OPEN || !markup_is(tag.name, "table"))
            continue;
        struct sheet sheet = {.part = "content.xml", .offset = book->stream->position};
        const char *text;
        TRY(workbook_read_attribute(book, &tag, "name", &text, err));
        sheet.name = arena_strdup(&book->arena, text);
        TRY(workbook_read_attribute(book, &tag, "style-name", &text, err));
        sheet.hidden = g_hash_table_contains(book->named_styles, text);
        g_array_append_val(book->sheets, sheet);
        TRY(workbook_check_count(book->sheets->len, err));
    }
}

static int ods_open_sheet(struct sheet_cursor *cursor, const struct sheet *sheet, struct error *err) {
    return stream_seek(cursor->book->stream, sheet->offset, err);
}

/* Leaves the stored value in `text`. LibreOffice gives a second type, which tells an error from a string. */
static int read_attributes(struct workbook *book, const struct markup_tag *tag, struct ods_cell *cell,
                           struct error *err) {
    struct span stored = {0};
    for (struct span rest = tag->attributes, name, value; markup_take_attribute(&rest, &name, &value);) {
        if (markup_is(name, "value-type"))
            cell->type = value.len ? value.data[0] : 0;
        else if (markup_is(name, "number-columns-repeated"))
            cell->repeats = markup_number(value);
        else if (markup_is(name, "formula"))
            cell->has_formula = true;
        else if (name.len >= strlen("value") && memcmp(name.data + name.len - strlen("value"), "value", 5) == 0)
            stored = value;
    }
    book->text.len = 0;
    return cell->type == 'e' ? 0 : markup_decode_plain(stored, &book->text, err);
}

/* Appends the paragraphs of the cell whose opening tag has just been read. */
static int read_shown(struct workbook *book, struct error *err) {
    struct buf *text = &book->text;
    for (size_t depth = 0, paragraphs = 0; text->len <= (size_t)book->options->max_record_size;) {
        struct markup_tag tag;
        TRY(markup_expect(book->stream, &tag, err));
        if (depth > 0)
            TRY(markup_decode_plain(tag.before, text, err));
        if (tag.kind == MARKUP_CLOSE && depth-- == 0)
            return 0;
        bool is_paragraph = markup_opens(&tag, "p") || markup_opens(&tag, "h");
        if (tag.kind == MARKUP_OPEN && ((depth == 0 && !is_paragraph) || markup_is(tag.name, "annotation"))) {
            book->has_comments |= markup_is(tag.name, "annotation");
            TRY(markup_skip(book->stream, err));
            continue;
        }
        depth += tag.kind == MARKUP_OPEN;
        if ((is_paragraph && paragraphs++ > 0) || markup_opens(&tag, "line-break"))
            buf_append_byte(text, '\n');
        else if (markup_opens(&tag, "tab"))
            buf_append_byte(text, '\t');
        else if (markup_opens(&tag, "s"))
            buf_printf(text, "%*s", (int)CLAMP(markup_number(markup_attribute(&tag, "c")), 1, MAX_SPACES), "");
    }
    return error_set(err, ERR_BAD_DATA, "it is longer than maxRecordSize");
}

/* PT36H00M00S, in days; -1 if it is negative or no such text. */
static double parse_duration(const char *at) {
    double seconds = 0;
    if (*at++ != 'P')
        return -1;
    for (char *unit; *(at += *at == 'T'); at = unit + 1) {
        double count = g_ascii_strtod(at, &unit);
        if (unit == at || !*unit || !strchr("DHMS", *unit))
            return -1;
        seconds += count * (*unit == 'D' ? 86400 : *unit == 'H' ? 3600 : *unit == 'M' ? 60 : 1);
    }
    return seconds / 86400;
}

/* `text` has the stored value, `stored` bytes long, and then the shown text, which tells as much as a format would. */
static enum tag settle_value(struct buf *text, size_t stored, uint8_t type) {
    const char *shown = buf_text(text) + stored;
    size_t shown_len = text->len - stored;
    bool has_zeros = *shown == '0' && shown_len <= STYLE_LAST - STYLE_ZEROS && strspn(shown, "0123456789") == shown_len;
    bool has_clock = type == 'd' && strchr(shown, ':');
    if (stored == 0)
        return TAG_VALUE;
    /* LibreOffice stores the truth values of a workbook that came from Excel as numbers. */
    if (type == 'f' && stored == 1 && strcmp(shown, text->data[0] == '0' ? "FALSE" : "TRUE") == 0) {
        text->len = 0;
        buf_append_text(text, text->data[0] == '0' ? "false" : "true");
        return TAG_BOOLEAN;
    }
    text->len = stored;
    double days = type == 't' ? parse_duration(buf_text(text)) : -1;
    if (type == 'f' || type == 'p' || type == 'c')
        return number_respell(text, has_zeros ? (enum cell_style)(STYLE_ZEROS + shown_len) : STYLE_NUMBER, false);
    if (type == 'd')
        number_respell_date(text, has_clock ? STYLE_DATE_TIME : STYLE_DATE);
    if (days >= 0)
        return number_spell(text, days, STYLE_DURATION, false);
    return type == 'b' && (markup_is(buf_span(text), "true") || markup_is(buf_span(text), "false")) ? TAG_BOOLEAN
                                                                                                    : TAG_VALUE;
}

/* A few bytes can repeat a value in billions of cells. */
static int spend(struct workbook *book, size_t bytes, int64_t times, struct error *err) {
    if (times > 0 && (int64_t)bytes > book->allowance / times)
        return expansion_refuse(err);
    book->allowance -= (int64_t)bytes * times;
    return 0;
}

/* Gives the bytes that the row's values come to. */
static int read_cells(struct sheet_cursor *cursor, struct arena *arena, size_t *bytes, struct error *err) {
    struct workbook *book = cursor->book;
    for (int64_t column = 0, start = book->stream->position;;) {
        struct markup_tag tag;
        TRY(markup_expect(book->stream, &tag, err));
        if (tag.kind == MARKUP_CLOSE)
            return 0;
        struct ods_cell cell = {.repeats = 1};
        TRY(read_attributes(book, &tag, &cell, err));
        size_t stored = book->text.len;
        if (tag.kind == MARKUP_OPEN)
            TRY(read_shown(book, err));
        if (cell.repeats < 1)
            return markup_damaged(err, "a cell has no valid count");
        column += cell.repeats;
        cursor->uncalculated |= cell.has_formula && !cell.type && book->text.len == 0;
        if (book->text.len == 0)
            continue;
        TRY(sheet_check_cell(cursor, column - 1, start, err));
        enum tag kind = settle_value(&book->text, stored, cell.type);
        struct span text = arena_copy(arena, buf_span(&book->text));
        TRY(spend(book, text.len + sizeof text, cell.repeats - 1, err));
        *bytes += (text.len + sizeof text) * (size_t)cell.repeats;
        for (int64_t place = column - cell.repeats; place < column; place++)
            sheet_put(cursor, (size_t)place, text, kind);
    }
}

/* The caller's arena may be reset before the row comes again. */
static void keep_row(struct sheet_cursor *cursor) {
    const struct sheet_row *row = &cursor->row;
    arena_reset(&cursor->repeated);
    cursor->repeated_width = row->end;
    cursor->repeated_cells = arena_alloc(&cursor->repeated, row->end * sizeof *row->cells);
    for (size_t i = 0; i < row->end; i++)
        cursor->repeated_cells[i] = row->cells[i].data ? arena_copy(&cursor->repeated, row->cells[i]) : row->cells[i];
}

static void repeat_row(struct sheet_cursor *cursor, struct arena *arena) {
    cursor->repeats--;
    cursor->row.number++;
    for (size_t i = 0; i < cursor->repeated_width; i++)
        if (cursor->repeated_cells[i].data)
            sheet_put(cursor, i, arena_copy(arena, cursor->repeated_cells[i]), cursor->row.tags[i]);
}

static int ods_read_row(struct sheet_cursor *cursor, struct arena *arena, struct error *err) {
    struct stream *stream = cursor->book->stream;
    struct sheet_row *row = &cursor->row;
    if (cursor->repeats > 0) {
        repeat_row(cursor, arena);
        return 0;
    }
    struct markup_tag tag;
    TRY(markup_expect(stream, &tag, err));
    cursor->finished = tag.kind == MARKUP_CLOSE && markup_is(tag.name, "table");
    if (tag.kind == MARKUP_OPEN && markup_is(tag.name, "shapes"))
        return markup_skip(stream, err);
    if (!markup_opens(&tag, "table-row"))
        return 0;
    int64_t count = MAX(markup_number(markup_attribute(&tag, "number-rows-repeated")), 1), last = row->number + count;
    row->number = CLAMP(cursor->range.first_row, row->number + 1, last);
    size_t bytes = 0;
    if (tag.kind == MARKUP_OPEN)
        TRY(read_cells(cursor, arena, &bytes, err));
    row->number = row->end > 0 ? row->number : last;
    cursor->repeats = (size_t)(last - row->number);
    if (cursor->repeats == 0)
        return 0;
    TRY(spend(cursor->book, bytes + row->end, (int64_t)cursor->repeats, err));
    keep_row(cursor);
    return 0;
}

const struct workbook_kind ods_kind = {.open = ods_open, .open_sheet = ods_open_sheet, .read_row = ods_read_row};
