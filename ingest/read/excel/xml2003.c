/* The XML spreadsheets of Excel 2003: one text, with the styles first and then the sheets. */
#include "ingest/read/excel/kinds.h"

/* Formats go by a code, as in .xlsx, or by a name. */
static enum cell_style style_of_name(const char *format) {
    if (strcmp(format, "General Date") == 0)
        return STYLE_DATE_TIME;
    if (g_str_has_suffix(format, " Date") || g_str_has_suffix(format, " Time"))
        return g_str_has_suffix(format, " Date") ? STYLE_DATE : STYLE_TIME;
    bool is_name = g_ascii_isupper(format[0]) && g_ascii_islower(format[1]);
    return is_name ? STYLE_NUMBER : style_of_code(format);
}

/* Of a tag that names one in `attribute`, or else `otherwise`. */
static enum cell_style named_style(struct workbook *book, const struct markup_tag *tag, const char *attribute,
                                   enum cell_style otherwise) {
    struct span name = markup_attribute(tag, attribute);
    book->text.len = 0;
    buf_append(&book->text, name.data, name.len);
    return name.data ? (enum cell_style)GPOINTER_TO_INT(g_hash_table_lookup(book->named_styles, buf_text(&book->text)))
                     : otherwise;
}

/* No checksum shows that this file is whole, so XML that ends early was cut. */
static int expect(int found, struct error *err) {
    return found ? found : error_set(err, ERR_CUT, "the workbook ends before </Workbook>; send the whole file");
}

/* Stops at the first sheet, and gives its tag. */
static int read_styles(struct workbook *book, struct markup_tag *tag, struct error *err) {
    g_autofree char *id = NULL;
    do {
        const char *text;
        TRY(expect(markup_next(book->stream, tag, err), err));
        if (markup_opens(tag, "Style")) {
            struct span name = markup_attribute(tag, "ID");
            g_free(id);
            id = g_strdup_printf("%.*s", (int)MIN(name.len, LONGEST_ATTRIBUTE),
                                 name.data ? (const char *)name.data : "");
            g_hash_table_insert(book->named_styles, g_strdup(id), GINT_TO_POINTER(named_style(book, tag, "Parent", 0)));
        } else if (id && markup_opens(tag, "NumberFormat")) {
            TRY(workbook_read_attribute(book, tag, "Format", &text, err));
            g_hash_table_insert(book->named_styles, g_strdup(id), GINT_TO_POINTER(style_of_name(text)));
        }
        TRY(workbook_check_count(g_hash_table_size(book->named_styles), err));
    } while (!(tag->kind == MARKUP_OPEN && markup_is(tag->name, "Worksheet")) && !markup_is(tag->name, "Workbook"));
    return 0;
}

/* The element that marks a sheet as hidden comes after its cells. */
static int read_sheet_options(struct workbook *book, struct error *err) {
    struct markup_tag tag;
    do {
        TRY(expect(markup_next(book->stream, &tag, err), err));
        if (tag.kind == MARKUP_CLOSE && markup_is(tag.name, "Visible") && !markup_is(tag.before, "SheetVisible"))
            g_array_index(book->sheets, struct sheet, book->sheets->len - 1).hidden = true;
    } while (!markup_is(tag.name, "WorksheetOptions"));
    return 0;
}

static int xml2003_open(struct workbook *book, const struct blob *blob G_GNUC_UNUSED, struct error *err) {
    struct stream *stream = book->stream;
    struct markup_tag tag;
    TRY(markup_expect(stream, &tag, err));
    TRY(read_styles(book, &tag, err));
    while (tag.kind != MARKUP_CLOSE || !markup_is(tag.name, "Workbook")) {
        if (tag.kind == MARKUP_OPEN && markup_is(tag.name, "Worksheet")) {
            const char *name;
            TRY(workbook_read_attribute(book, &tag, "Name", &name, err));
            struct sheet sheet = {arena_strdup(&book->arena, name), "", .offset = stream->position};
            g_array_append_val(book->sheets, sheet);
            TRY(workbook_check_count(book->sheets->len, err));
        } else if (tag.kind == MARKUP_OPEN && markup_is(tag.name, "WorksheetOptions") && book->sheets->len > 0) {
            TRY(read_sheet_options(book, err));
        }
        TRY(expect(markup_find(stream, "Work", &tag, err), err));
    }
    int more = markup_next(stream, &tag, err);
    return more <= 0 ? more : markup_damaged(err, "more follows its end");
}

static int xml2003_open_sheet(struct sheet_cursor *cursor, const struct sheet *sheet, struct error *err) {
    cursor->book->styles.len = 0;
    return stream_seek(cursor->book->stream, sheet->offset, err);
}

/* Leaves in `text` what is inside the `Data` tag that has just been read, which may be marked up as HTML is. */
static int read_data(struct workbook *book, struct error *err) {
    book->text.len = 0;
    for (size_t depth = 1; depth > 0 && book->text.len <= (size_t)book->options->max_record_size;) {
        struct markup_tag tag;
        TRY(markup_expect(book->stream, &tag, err));
        TRY(markup_decode_plain(tag.before, &book->text, err));
        depth += tag.kind == MARKUP_OPEN ? 1 : tag.kind == MARKUP_CLOSE ? (size_t)-1 : 0;
    }
    return 0;
}

static enum tag settle_value(struct buf *text, uint8_t type, enum cell_style style) {
    if (type == 'N')
        return number_respell(text, style, false);
    if (type == 'D')
        number_respell_date(text, style);
    if (type != 'B' || text->len != 1)
        return TAG_VALUE;
    bool is_true = text->data[0] != '0';
    text->len = 0;
    buf_append_text(text, is_true ? "true" : "false");
    return TAG_BOOLEAN;
}

/* 1 if the cell whose opening tag has just been read has data. */
static int read_cell(struct sheet_cursor *cursor, size_t column, enum cell_style style, struct arena *arena,
                     struct error *err) {
    struct workbook *book = cursor->book;
    for (bool has_data = false;;) {
        struct markup_tag tag;
        TRY(markup_expect(book->stream, &tag, err));
        if (tag.kind == MARKUP_CLOSE)
            return has_data;
        has_data |= markup_is(tag.name, "Data");
        book->has_comments |= markup_is(tag.name, "Comment");
        if (tag.kind == MARKUP_OPEN && markup_is(tag.name, "Data")) {
            struct span type = markup_attribute(&tag, "Type");
            uint8_t letter = type.len ? type.data[0] : 'S';
            TRY(read_data(book, err));
            enum tag kind = settle_value(&book->text, letter, style);
            sheet_put(cursor, column, arena_copy(arena, buf_span(&book->text)), kind);
        } else if (tag.kind == MARKUP_OPEN) {
            TRY(markup_skip(book->stream, err));
        }
    }
}

/* Rows, columns and cells follow one another, unless they give their place. */
static int64_t place_of(const struct markup_tag *tag, int64_t next) {
    int64_t stated = markup_number(markup_attribute(tag, "Index"));
    return stated > 0 ? stated - 1 : next;
}

static int64_t count_of(const struct markup_tag *tag, const char *attribute) {
    return MAX(markup_number(markup_attribute(tag, attribute)), 0);
}

static int read_cells(struct sheet_cursor *cursor, enum cell_style row_style, struct arena *arena, struct error *err) {
    struct workbook *book = cursor->book;
    for (int64_t next = 0, start = book->stream->position;;) {
        struct markup_tag tag;
        TRY(markup_expect(book->stream, &tag, err));
        if (tag.kind == MARKUP_CLOSE)
            return 0;
        int64_t column = place_of(&tag, next);
        if (column < next)
            return markup_damaged(err, "its cells overlap");
        next = column + 1 + count_of(&tag, "MergeAcross");
        bool has_formula = markup_attribute(&tag, "Formula").len > 0;
        enum cell_style style =
            named_style(book, &tag, "StyleID", row_style ? row_style : workbook_style(book, column));
        TRY(sheet_check_cell(cursor, column, start, err));
        int has_data = tag.kind == MARKUP_OPEN ? read_cell(cursor, (size_t)column, style, arena, err) : 0;
        TRY(has_data);
        TRY(sheet_check_cell(cursor, column, start, err));
        cursor->uncalculated |= has_formula && !has_data;
    }
}

/* `styles` has those of the sheet's columns. */
static void note_column(struct workbook *book, const struct markup_tag *tag) {
    int64_t first = place_of(tag, (int64_t)book->styles.len), last = MIN(first + count_of(tag, "Span"), SHEET_COLUMNS);
    enum cell_style style = named_style(book, tag, "StyleID", STYLE_NUMBER);
    while ((int64_t)book->styles.len <= last)
        buf_append_byte(&book->styles, (int64_t)book->styles.len < first ? STYLE_NUMBER : style);
}

static int xml2003_read_row(struct sheet_cursor *cursor, struct arena *arena, struct error *err) {
    struct workbook *book = cursor->book;
    struct markup_tag tag;
    TRY(markup_expect(book->stream, &tag, err));
    cursor->finished = markup_is(tag.name, "Worksheet");
    if (markup_opens(&tag, "Column"))
        note_column(book, &tag);
    if (tag.kind == MARKUP_OPEN && !markup_is(tag.name, "Table") && !markup_is(tag.name, "Row"))
        return markup_skip(book->stream, err);
    if (!markup_opens(&tag, "Row"))
        return 0;
    /* Only empty rows may have a span. */
    cursor->row.number = place_of(&tag, cursor->row.number + 1) + count_of(&tag, "Span");
    return tag.kind == MARKUP_OPEN ? read_cells(cursor, named_style(book, &tag, "StyleID", STYLE_NUMBER), arena, err)
                                   : 0;
}

const struct workbook_kind xml2003_kind = {
    .open = xml2003_open, .open_sheet = xml2003_open_sheet, .read_row = xml2003_read_row};
