/* The excel format: the cells of one sheet, under the same rules for titles and headers as CSV. */
#include "base/escape.h"
#include "ingest/read/excel/sheet.h"
#include "ingest/read/format.h"
#include "ingest/read/header.h"
#include "ingest/read/lines.h"
#include "ingest/read/rehead.h"

#include <inttypes.h>

enum { BATCH_BYTES = 1 << 20, SAMPLE_BYTES = 16 << 20, SHEETS_NAMED = 5 };
static const struct cell_range WHOLE_SHEET = {0, INT64_MAX, 0, SHEET_COLUMNS - 1};

struct excel {
    const struct options *options;
    char *sheet_name; /* from dataAddress, or NULL */
    struct cell_range range;
    bool has_range;

    struct workbook book;
    struct sheet_cursor cursor;
    struct read_facts *facts;
    struct buf dialect, preamble, remark;
    struct grid grid;
    struct rehead rehead;
    size_t first_column;
    bool has_header, lists_sheets, has_rows_left;

    /* The first rows, which were read to find the header. */
    struct sheet_row sampled[SAMPLE_ROWS];
    size_t sampled_count, sampled_next;
    struct arena sample_arena;
};

static int parse_address(struct excel *excel, const char *address, struct error *err) {
    const char *bang = strrchr(address, '!');
    size_t name_len = strlen(address);
    /* A sheet's name may hold '!' and look like a cell, but cannot hold ':'. */
    const char *cells = bang && address[name_len - 1] != '\'' ? bang + 1 : strchr(address, ':') ? address : NULL;
    if (cells && !cell_range_parse(cells, &excel->range))
        return error_set(err, ERR_SETTING, "dataAddress: \"%s\" is not a range of cells, such as B2:F9", cells);
    excel->has_range = cells != NULL;
    if (cells)
        name_len = cells == address ? 0 : (size_t)(bang - address);
    bool quoted = name_len >= 2 && address[0] == '\'' && address[name_len - 1] == '\'';
    GString *name = g_string_new_len(address + quoted, (gssize)(name_len - (quoted ? 2 : 0)));
    if (quoted)
        g_string_replace(name, "''", "'", 0);
    excel->sheet_name = g_string_free(name, name->len == 0);
    return 0;
}

static void excel_destroy(void *state) {
    struct excel *excel = state;
    workbook_free(&excel->book);
    sheet_cursor_free(&excel->cursor);
    grid_clear(&excel->grid);
    buf_free(&excel->rehead.names);
    arena_free(&excel->sample_arena);
    buf_free(&excel->dialect);
    buf_free(&excel->preamble);
    buf_free(&excel->remark);
    g_free(excel->sheet_name);
    g_free(excel);
}

static int parse_options(struct excel *excel, struct error *err) {
    const struct options *options = excel->options;
    TRY(workbook_init(&excel->book, options, err));
    if (options->header_rows > 1)
        return error_set(err, ERR_SETTING,
                         "headerRows is 0 or 1; to leave out rows above the header, set dataAddress or skipRows");
    excel->range = WHOLE_SHEET;
    excel->lists_sheets = options->excel_operation == EXCEL_LIST_SHEETS;
    return options->data_address && *options->data_address ? parse_address(excel, options->data_address, err) : 0;
}

static int excel_create(const struct options *options, void **state, struct error *err) {
    struct excel *excel = g_new0(struct excel, 1);
    excel->options = options;
    int rc = parse_options(excel, err);
    if (rc < 0)
        excel_destroy(excel);
    else
        *state = excel;
    return rc;
}

static const struct sheet *sheet_at(const struct excel *excel, size_t index) {
    return &g_array_index(excel->book.sheets, struct sheet, index);
}

static bool is_same_name(const char *a, const char *b) {
    g_autofree char *valid = g_utf8_make_valid(b, -1);
    g_autofree char *folded_a = g_utf8_casefold(a, -1), *folded_b = g_utf8_casefold(valid, -1);
    return strcmp(folded_a, folded_b) == 0;
}

/* The one that is named, or else the first that a person opening the file would see. */
static const struct sheet *choose_sheet(const struct excel *excel) {
    const struct sheet *chosen = NULL;
    for (size_t i = 0; i < excel->book.sheets->len; i++) {
        const struct sheet *sheet = sheet_at(excel, i);
        if (sheet->part && (excel->sheet_name ? is_same_name(sheet->name, excel->sheet_name)
                                              : !chosen || (chosen->hidden && !sheet->hidden)))
            chosen = sheet;
    }
    return chosen;
}

/* The source is then all that holds some of the data. */
static void add_remark(struct excel *excel, const char *text) {
    buf_printf(&excel->remark, "%s%s", excel->remark.len ? "; " : "", text);
    excel->facts->remark = buf_text(&excel->remark);
    excel->facts->keep_source = true;
}

/* Lists the sheets, other than `read`, that hold anything. */
static int list_unread(struct excel *excel, const struct sheet *read, struct buf *names, struct error *err) {
    for (size_t i = 0, named = 0; i < excel->book.sheets->len && named <= SHEETS_NAMED; i++) {
        const struct sheet *sheet = sheet_at(excel, i);
        int has_cells = sheet == read ? 0 : sheet_has_cells(&excel->book, sheet, err);
        TRY(has_cells);
        if (!has_cells)
            continue;
        buf_append_text(names, named ? ", " : "");
        escape_printable(names, span_of(++named > SHEETS_NAMED ? "..." : sheet->name));
    }
    return 0;
}

static size_t row_bytes(const struct sheet_row *row) {
    size_t bytes = 0;
    for (size_t i = row->first; i < row->end; i++)
        bytes += row->cells[i].len;
    return bytes;
}

static void add_title(struct excel *excel, const struct sheet_row *row) {
    AUTO_BUF line = {0};
    for (size_t i = row->first; i < row->end; i++) {
        buf_append_text(&line, i > row->first ? "," : "");
        buf_append(&line, row->cells[i].data, row->cells[i].len);
    }
    preamble_add(&excel->preamble, buf_span(&line));
}

static int read_sample(struct excel *excel, struct error *err) {
    struct arena *arena = &excel->sample_arena;
    const struct sheet_row *row = &excel->cursor.row;
    for (size_t bytes = 0; excel->sampled_count < SAMPLE_ROWS && bytes < SAMPLE_BYTES; bytes += row_bytes(row)) {
        int rc = sheet_next_row(&excel->cursor, arena, err);
        if (rc <= 0)
            return rc;
        if (row->number - excel->range.first_row < excel->options->skip_rows) {
            add_title(excel, row);
            continue;
        }
        struct sheet_row *copy = &excel->sampled[excel->sampled_count++];
        *copy = *row;
        copy->cells =
            memcpy(arena_alloc(arena, row->end * sizeof *row->cells), row->cells, row->end * sizeof *row->cells);
        copy->tags = memcpy(arena_bytes(arena, row->end), row->tags, row->end);
    }
    return 0;
}

/* Shows the sampled rows from `from` on as a rectangle, whose left edge becomes the first column. */
static void frame_sample(struct excel *excel, size_t from, struct sample_row *rows) {
    size_t first = SHEET_COLUMNS, end = 0;
    for (size_t r = from; r < excel->sampled_count; r++) {
        first = MIN(first, excel->sampled[r].first);
        end = MAX(end, excel->sampled[r].end);
    }
    excel->first_column = first = excel->has_range ? excel->range.first_column : first;
    if (excel->range.last_column < WHOLE_SHEET.last_column)
        end = excel->range.last_column + 1;
    for (size_t r = from; r < excel->sampled_count; r++) {
        const struct sheet_row *row = &excel->sampled[r];
        struct span *cells = arena_alloc(&excel->sample_arena, (end - first) * sizeof *cells);
        memcpy(cells, row->cells + first, (row->end - first) * sizeof *cells);
        rows[r] = (struct sample_row){cells, end - first, r > 0 && row->number > row[-1].number + 1};
    }
}

static int settle_columns(struct excel *excel, struct known *known, struct error *err) {
    const struct options *options = excel->options;
    struct header_setting setting = {options->header_rows >= 0 || options->given.header,
                                     options->header_rows >= 0 ? options->header_rows == 1 : options->header,
                                     "headerRows=1", "headerRows=0",
                                     "set dataAddress to the table's cells, or skipRows"};
    struct sample_row rows[SAMPLE_ROWS];
    frame_sample(excel, 0, rows);
    struct table_top top = top_locate(rows, excel->sampled_count, known,
                                      excel->has_range || options->skip_rows >= 0 || !setting.value ? FIND_NO_TITLES
                                      : setting.stated                                              ? FIND_SPARSE_TITLES
                                                                                                    : FIND_ALL_TITLES);
    if (top.row > 0)
        frame_sample(excel, top.row, rows);
    const struct sample_row *row = &rows[top.row];
    int named = header_decide(&top, row, known, &setting, err);
    TRY(named);
    const char *remark =
        named && excel->sampled_count == top.row + 1 ? header_remark_without_rows(&top, row, known, &setting) : NULL;
    if (remark)
        add_remark(excel, remark);
    for (size_t r = 0; r < top.row; r++)
        add_title(excel, &excel->sampled[r]);
    excel->has_header = named;
    excel->sampled_next = top.row + (size_t)named;
    buf_printf(&excel->dialect, " headerRows=%d", named);
    if (top.row > 0)
        buf_printf(&excel->dialect, " titles=%zu", top.row);
    return header_apply(&excel->grid, named ? row->cells : NULL, row->width, 1, known, options, err);
}

static int open_sheet(struct excel *excel, const struct read_request *request, const struct sheet *sheet,
                      struct error *err) {
    buf_append_text(&excel->dialect, " sheet=");
    escape_printable(&excel->dialect, span_of(sheet->name));
    TRY(workbook_read_shared(&excel->book, err));
    TRY(sheet_open(&excel->cursor, &excel->book, sheet, excel->range, err));
    TRY(read_sample(excel, err));
    excel->has_rows_left = excel->sampled_count > 0;
    if (!excel->has_rows_left)
        return 0;
    struct known known = known_of(request, excel->options);
    int rc = settle_columns(excel, &known, err);
    known_clear(&known);
    return rc;
}

static int excel_open(void *state, const struct read_request *request, struct stream *stream G_GNUC_UNUSED,
                      struct read_facts *facts, struct error *err) {
    struct excel *excel = state;
    excel->facts = facts;
    excel->dialect.len = excel->preamble.len = excel->remark.len = excel->sampled_count = excel->sampled_next = 0;
    excel->cursor.uncalculated = false;
    excel->has_rows_left = excel->lists_sheets;
    arena_reset(&excel->sample_arena);
    buf_append_text(&excel->dialect, "excel");
    TRY(workbook_open(&excel->book, request->blob, err));
    const struct sheet *sheet = excel->lists_sheets ? NULL : choose_sheet(excel);
    AUTO_BUF unread = {0};
    TRY(list_unread(excel, sheet, &unread, err));
    if (!sheet && !excel->lists_sheets && !(excel->sheet_name && excel->options->ignore_missing_sheet))
        return error_set(err, ERR_BAD_DATA,
                         "it has no sheet %s; set dataAddress to one that holds cells (%s), or set ignoreMissingSheet",
                         excel->sheet_name ? excel->sheet_name : "of cells",
                         unread.len ? buf_text(&unread) : "none does");
    if (unread.len > 0) {
        g_autofree char *text = g_strconcat("sheets that were not loaded: ", buf_text(&unread), NULL);
        add_remark(excel, text);
    }
    if (workbook_has_comments(&excel->book))
        add_remark(excel, "its cells have comments, which are not loaded");
    if (sheet)
        TRY(open_sheet(excel, request, sheet, err));
    facts->dialect = buf_text(&excel->dialect);
    facts->preamble = excel->preamble.len ? buf_text(&excel->preamble) : NULL;
    return 0;
}

static void list_sheets(struct excel *excel) {
    static const struct type types[] = {{.kind = TYPE_LONG}, {.kind = TYPE_STRING}};
    const struct span names[] = {span_of("sheetIndex"), span_of("sheetName")};
    struct grid *grid = &excel->grid;
    grid_set_columns(grid, names, types, G_N_ELEMENTS(names));
    grid_begin(grid);
    grid_reserve(grid, excel->book.sheets->len);
    for (size_t i = 0; i < excel->book.sheets->len; i++) {
        grid_set_long(grid, 0, (int64_t)i);
        grid_set_text(grid, 1, span_of(sheet_at(excel, i)->name));
        grid_end_row(grid, (int64_t)i);
    }
    excel->has_rows_left = false;
}

static void add_row(struct excel *excel, const struct sheet_row *row) {
    struct grid *grid = &excel->grid;
    size_t first = excel->first_column;
    grid_reserve(grid, 1);
    for (size_t i = 0; i < grid->width; i++) {
        bool present = first + i < row->end && row->cells[first + i].data;
        grid->columns[i]->spans[grid->rows] = present ? row->cells[first + i] : (struct span){0};
        grid->columns[i]->tags[grid->rows] = present ? row->tags[first + i] : TAG_NULL;
    }
    for (size_t i = row->first; (row->first < first || row->end > first + grid->width) && i < row->end; i++)
        if (row->cells[i].data && (i < first || i >= first + grid->width))
            grid_rescue_unnamed(grid, i + 1, row->cells[i]);
    grid_end_row(grid, row->number);
}

static int read_rows(struct excel *excel, struct error *err) {
    struct grid *grid = &excel->grid;
    grid_begin(grid);
    while (excel->sampled_next < excel->sampled_count)
        add_row(excel, &excel->sampled[excel->sampled_next++]);
    for (size_t bytes = 0; grid->rows < grid_row_limit(grid) && bytes < BATCH_BYTES;
         bytes += row_bytes(&excel->cursor.row)) {
        int rc = sheet_next_row(&excel->cursor, &grid->arena, err);
        TRY(rc);
        if (rc == 0) {
            excel->has_rows_left = false;
            break;
        }
        add_row(excel, &excel->cursor.row);
    }
    ssize_t other =
        excel->has_header && !excel->options->enforce_schema ? rehead_sift(&excel->rehead, grid, false) : -1;
    if (other >= 0)
        return error_set(err, ERR_BAD_DATA,
                         "row %" PRId64 ": " SECOND_HEADER
                         "; set dataAddress to one of the tables, or enforceSchema=true if it is data",
                         grid->positions[other] + 1);
    if (excel->options->null_value)
        grid_apply_null_value(grid, excel->options->null_value);
    return 0;
}

static int excel_next(void *state, const struct batch **batch, struct error *err) {
    struct excel *excel = state;
    if (!excel->has_rows_left) {
        if (excel->cursor.uncalculated)
            add_remark(excel, "some formulas were saved without their results, and loaded as null");
        excel->cursor.uncalculated = false;
        return 0;
    }
    if (excel->lists_sheets)
        list_sheets(excel);
    else
        TRY(read_rows(excel, err));
    *batch = grid_finish(&excel->grid);
    return 1;
}

const struct format_reader excel_reader = {
    .name = "excel",
    .input = INPUT_BLOB,
    .create = excel_create,
    .destroy = excel_destroy,
    .open = excel_open,
    .next = excel_next,
    .locate = format_locate_row,
};
