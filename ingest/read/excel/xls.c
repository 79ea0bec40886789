/* .xls workbooks. FreeXL is not used, since it leaves out the results of formulas, and truth values. */
#include "ingest/read/excel/biff.h"
#include "ingest/read/excel/kinds.h"

#include <stdlib.h>

enum {
    VERSION_97 = 0x600,
    OF_WORKBOOK = 5,
    CELL_HEAD = 6, /* its row, column and format */
    RK_SIZE = 6,   /* with its format */
    COPY_STEP = 1 << 20,
};

static int refuse_password(struct error *err) {
    return error_set(err, ERR_BAD_DATA, "the workbook has a password; save it as .xlsx with none");
}

static int read_records(struct workbook *book, const struct blob *blob, struct error *err) {
    static const char *const names[] = {"ENCRYPTEDPACKAGE", "WORKBOOK", "BOOK", NULL};
    uint8_t first;
    TRY(blob_read(blob, 0, &first, 1, err));
    int found =
        first == (uint8_t)COMPOUND_FILE_MAGIC[0] ? compound_file_read(blob, names, &book->record_buffer, err) : 0;
    TRY(found);
    if (found == 1)
        return refuse_password(err);
    if (!found && first == (uint8_t)COMPOUND_FILE_MAGIC[0])
        return error_set(err, ERR_BAD_DATA, "it is a document of another program than Excel; save it as .xlsx");
    for (struct span bytes; !found && book->record_buffer.size < blob->size;) {
        int64_t at = book->record_buffer.size;
        TRY(blob_view(blob, at, (size_t)MIN(blob->size - at, COPY_STEP), &book->text, &bytes, err));
        TRY(temp_buffer_append(&book->record_buffer, bytes, err));
    }
    return temp_buffer_map(&book->record_buffer, &book->records, err);
}

static int expect_record(struct biff_record *record, struct error *err) {
    return biff_next(record) ? 0 : error_set(err, ERR_CUT, "the workbook ends inside its records; send the whole file");
}

static int need(const struct biff_record *record, size_t len, struct error *err) {
    return biff_left(record) >= len ? 0 : markup_damaged(err, "a record is too short");
}

static void note_code_page(struct workbook *book, unsigned page) {
    if (page == 10000 || page == 0x8000)
        g_strlcpy(book->code_page, "MACINTOSH", sizeof book->code_page);
    else
        g_snprintf(book->code_page, sizeof book->code_page, "CP%u", page == 0x8001 ? 1252 : page);
}

static int read_sheet_entry(struct workbook *book, struct biff_record *record, struct error *err) {
    TRY(need(record, 6, err));
    struct sheet sheet = {
        .part = record->at[5] ? NULL : "", .hidden = record->at[4] & 3, .offset = little_32(record->at)};
    record->at += 6;
    TRY(biff_read_text(book, record, 1, err));
    sheet.name = arena_strdup(&book->arena, buf_text(&book->text));
    g_array_append_val(book->sheets, sheet);
    return 0;
}

static int read_strings(struct workbook *book, struct biff_record *record, struct error *err) {
    TRY(need(record, 8, err));
    uint32_t count = little_32(record->at + 4);
    for (record->at += 8; count > 0 && biff_has_more(record); count--) {
        TRY(biff_read_text(book, record, 2, err));
        TRY(workbook_add_string(book, err));
    }
    return 0;
}

/* `custom` has the style of each format's id. */
static int read_global(struct workbook *book, struct biff_record *record, GHashTable *custom, struct error *err) {
    unsigned first = biff_left(record) >= 2 ? little_16(record->at) : 0;
    void *style;
    switch (record->type) {
    case BIFF_FILE_PASS:
        return refuse_password(err);
    case BIFF_BOUND_SHEET:
        return read_sheet_entry(book, record, err);
    case BIFF_SST:
        return read_strings(book, record, err);
    case BIFF_DATE_MODE:
        book->from_1904 = first;
        return 0;
    case BIFF_CODE_PAGE:
        note_code_page(book, first);
        return 0;
    case BIFF_FORMAT:
        TRY(need(record, 2, err));
        record->at += 2;
        TRY(biff_read_text(book, record, book->has_unicode ? 2 : 1, err));
        g_hash_table_insert(custom, GUINT_TO_POINTER(first), GINT_TO_POINTER(style_of_code(buf_text(&book->text))));
        return 0;
    case BIFF_XF:
        TRY(need(record, 4, err));
        unsigned id = little_16(record->at + 2);
        bool is_custom = g_hash_table_lookup_extended(custom, GUINT_TO_POINTER(id), NULL, &style);
        buf_append_byte(&book->styles, is_custom ? (enum cell_style)GPOINTER_TO_INT(style) : style_of_builtin(id));
        return 0;
    default:
        return 0;
    }
}

static int xls_open(struct workbook *book, const struct blob *blob, struct error *err) {
    TRY(read_records(book, blob, err));
    struct biff_record record = biff_seek(book->records, 0);
    TRY(expect_record(&record, err));
    if (record.type != BIFF_BOF || biff_left(&record) < 4)
        return error_set(err, ERR_BAD_DATA, "it is a workbook of Excel 4 or earlier, or none; save it as .xlsx");
    book->has_unicode = little_16(record.at) == VERSION_97;
    book->code_page[0] = '\0';
    if (little_16(record.at + 2) != OF_WORKBOOK)
        g_array_append_vals(book->sheets, &(struct sheet){.name = "Sheet1", .part = ""}, 1);
    g_autoptr(GHashTable) custom = g_hash_table_new(NULL, NULL);
    do {
        TRY(expect_record(&record, err));
        TRY(read_global(book, &record, custom, err));
        TRY(workbook_check_count(book->sheets->len + book->styles.len, err));
    } while (record.type != BIFF_EOF);
    return workbook_end_strings(book, err);
}

/* The least length of a record that holds cells; 0 for any other. */
static size_t cell_record_size(unsigned type) {
    switch (type) {
    case BIFF_LABEL:
    case BIFF_RSTRING:
    case BIFF_BOOL_ERR:
        return CELL_HEAD + 2;
    case BIFF_LABEL_SST:
    case BIFF_RK:
    case BIFF_MUL_RK:
        return CELL_HEAD + 4;
    case BIFF_NUMBER:
    case BIFF_FORMULA:
        return CELL_HEAD + 8;
    default:
        return 0;
    }
}

static int compare_places(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Programs other than Excel write cells in any order. A chart in the sheet has records of its own, between two marks.
 */
static int xls_open_sheet(struct sheet_cursor *cursor, const struct sheet *sheet, struct error *err) {
    struct workbook *book = cursor->book;
    struct biff_record record = biff_seek(book->records, (size_t)sheet->offset);
    cursor->places.len = cursor->next_place = 0;
    TRY(expect_record(&record, err));
    if (record.type != BIFF_BOF || book->records.len > UINT32_MAX)
        return markup_damaged(err, "a sheet is not where it is listed");
    bool is_sorted = true;
    uint64_t last = 0;
    for (size_t depth = 1; depth > 0;) {
        uint64_t offset = (uint64_t)(record.end - book->records.data);
        TRY(expect_record(&record, err));
        depth += record.type == BIFF_BOF ? 1 : record.type == BIFF_EOF ? (size_t)-1 : 0;
        book->has_comments |= record.type == BIFF_NOTE;
        if (depth != 1 || !cell_record_size(record.type))
            continue;
        TRY(need(&record, cell_record_size(record.type), err));
        uint64_t place = (uint64_t)little_16(record.at) << 32 | offset;
        is_sorted &= place > last;
        last = place;
        buf_append(&cursor->places, &place, sizeof place);
    }
    if (!is_sorted)
        qsort(cursor->places.data, cursor->places.len / sizeof last, sizeof last, compare_places);
    return 0;
}

static double double_of(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* 30 bits of an integer or of a double, which may count hundredths. */
static double value_of_rk(uint32_t rk) {
    double value = rk & 2 ? (int32_t)rk >> 2 : double_of((uint64_t)(rk & ~3U) << 32);
    return rk & 1 ? value / 100 : value;
}

/* `format` points at the index of the cell's format. */
static void put_number(struct sheet_cursor *cursor, size_t column, const uint8_t *format, double value,
                       struct arena *arena) {
    struct workbook *book = cursor->book;
    enum tag tag = number_spell(&book->text, value, workbook_style(book, little_16(format)), book->from_1904);
    sheet_put(cursor, column, arena_copy(arena, buf_span(&book->text)), tag);
}

static void put_flag(struct sheet_cursor *cursor, size_t column, uint8_t value, bool is_error, struct arena *arena) {
    static const char *const errors[] = {[0] = "#NULL!",  [7] = "#DIV/0!", [15] = "#VALUE!", [23] = "#REF!",
                                         [29] = "#NAME?", [36] = "#NUM!",  [42] = "#N/A"};
    const char *error = value < G_N_ELEMENTS(errors) && errors[value] ? errors[value] : "#N/A";
    struct span text = arena_copy(arena, span_of(is_error ? error : value ? "true" : "false"));
    sheet_put(cursor, column, text, is_error ? TAG_VALUE : TAG_BOOLEAN);
}

static int put_text(struct sheet_cursor *cursor, size_t column, struct biff_record *record, struct arena *arena,
                    struct error *err) {
    TRY(biff_read_text(cursor->book, record, 2, err));
    sheet_put(cursor, column, arena_copy(arena, buf_span(&cursor->book->text)), TAG_VALUE);
    return 0;
}

/* For a formula whose result is no number. A text is in a record of its own, after those of the formula. */
static int put_result(struct sheet_cursor *cursor, size_t column, struct biff_record *record, struct arena *arena,
                      struct error *err) {
    enum { OF_TEXT, OF_BOOLEAN, OF_ERROR };
    const uint8_t *result = record->at + CELL_HEAD;
    if (result[0] == OF_BOOLEAN || result[0] == OF_ERROR)
        put_flag(cursor, column, result[2], result[0] == OF_ERROR, arena);
    if (result[0] != OF_TEXT)
        return 0;
    do
        TRY(expect_record(record, err));
    while (record->type == BIFF_SHARED_FORMULA || record->type == BIFF_ARRAY || record->type == BIFF_TABLE ||
           record->type == BIFF_CONTINUE);
    cursor->uncalculated |= record->type != BIFF_STRING;
    return record->type == BIFF_STRING ? put_text(cursor, column, record, arena, err) : 0;
}

static int put_cells(struct sheet_cursor *cursor, struct biff_record *record, struct arena *arena, struct error *err) {
    const uint8_t *format = record->at + 4, *value = record->at + CELL_HEAD;
    size_t column = little_16(record->at + 2),
           count = record->type == BIFF_MUL_RK ? (biff_left(record) - 4) / RK_SIZE : 1;
    if (column + count > SHEET_COLUMNS)
        return markup_damaged(err, "a cell has no valid address");
    if (record->type == BIFF_LABEL_SST) {
        struct span text = workbook_string(cursor->book, little_32(value));
        sheet_put(cursor, column, text, TAG_VALUE);
        return text.data ? 0 : markup_damaged(err, "a cell refers to a text that is missing");
    }
    if (record->type == BIFF_LABEL || record->type == BIFF_RSTRING) {
        record->at = value;
        return put_text(cursor, column, record, arena, err);
    }
    if (record->type == BIFF_FORMULA && little_16(value + 6) == UINT16_MAX)
        return put_result(cursor, column, record, arena, err);
    if (record->type == BIFF_BOOL_ERR)
        put_flag(cursor, column, value[0], value[1], arena);
    else if (record->type == BIFF_NUMBER || record->type == BIFF_FORMULA)
        put_number(cursor, column, format, double_of(little_32(value) | (uint64_t)little_32(value + 4) << 32), arena);
    else
        for (size_t i = 0; i < count; i++, format += RK_SIZE)
            put_number(cursor, column + i, format, value_of_rk(little_32(format + 2)), arena);
    return 0;
}

static int xls_read_row(struct sheet_cursor *cursor, struct arena *arena, struct error *err) {
    const uint64_t *places = (const uint64_t *)cursor->places.data;
    size_t count = cursor->places.len / sizeof *places;
    cursor->finished = cursor->next_place == count;
    if (!cursor->finished)
        cursor->row.number = (int64_t)(places[cursor->next_place] >> 32);
    for (; cursor->next_place < count && (int64_t)(places[cursor->next_place] >> 32) == cursor->row.number;
         cursor->next_place++) {
        struct biff_record record = biff_seek(cursor->book->records, (uint32_t)places[cursor->next_place]);
        TRY(expect_record(&record, err));
        TRY(put_cells(cursor, &record, arena, err));
    }
    return 0;
}

const struct workbook_kind xls_kind = {.open = xls_open, .open_sheet = xls_open_sheet, .read_row = xls_read_row};
