/* The excel format: the cells of one sheet, under the same rules for titles and headers as CSV. */
#include "base/escape.h"
#include "ingest/read/excel/sheet.h"
#include "ingest/read/format.h"
#include "ingest/read/input/lines.h"
#include "ingest/read/output/parts.h"
#include "ingest/read/tabular/closing_rows.h"
#include "ingest/read/tabular/repeated_header.h"

#include <inttypes.h>

enum { BATCH_BYTES = 1 << 20, SAMPLE_BYTES = 16 << 20, SHEETS_NAMED = 5 };

struct excel {
    const struct options *options;
    char *addressed_sheet; /* from dataAddress, or NULL */
    struct cell_range range;
    bool has_range;

    struct workbook book;
    struct sheet_cursor cursor;
    struct read_facts *facts;
    struct buf dialect, preamble, remark;
    struct row_builder builder;
    struct table_head table;
    struct header_search header_search;
    size_t first_column;
    int64_t first_record; /* its row number */
    bool has_header, lists_sheets, has_rows_left;

    const char *sheet_name; /* that is to be read, or NULL */

    /* Of a sheet that is a part, and so is compared by its cells. */
    const struct read_request *part_request;
    struct buf row_content;
    int64_t content_size, last_loaded_row; /* the second is -1 for none */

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
    excel->addressed_sheet = g_string_free(name, name->len == 0);
    return 0;
}

static void excel_destroy(void *state) {
    struct excel *excel = state;
    workbook_free(&excel->book);
    sheet_cursor_free(&excel->cursor);
    row_builder_clear(&excel->builder);
    buf_free(&excel->header_search.names);
    buf_free(&excel->table.runner_up);
    arena_free(&excel->sample_arena);
    buf_free(&excel->dialect);
    buf_free(&excel->preamble);
    buf_free(&excel->remark);
    buf_free(&excel->row_content);
    g_free(excel->addressed_sheet);
    g_free(excel);
}

static int parse_options(struct excel *excel, struct error *err) {
    const struct options *options = excel->options;
    TRY(workbook_init(&excel->book, options, err));
    excel->range = WHOLE_SHEET;
    excel->lists_sheets = options->excel_operation == EXCEL_LIST_SHEETS;
    return options->data_address && *options->data_address ? parse_address(excel, options->data_address, err) : 0;
}

static bool row_follows_gap(void *state, size_t row) {
    const struct row_builder *builder = &((const struct excel *)state)->builder;
    const int64_t *numbers = builder->positions;
    bool follows_title = row > 1 && builder->width > 1 && builder->columns[1]->tags[row - 1] == TAG_NULL;
    return (row > 0 && numbers[row] > numbers[row - 1] + 1) ||
           (follows_title && numbers[row - 1] > numbers[row - 2] + 1);
}

static void close_section(void *state, size_t header);

static int excel_create(const struct options *options, void **state, struct error *err) {
    struct excel *excel = g_new0(struct excel, 1);
    excel->options = options;
    excel->header_search = (struct header_search){
        .head = &excel->table, .follows_gap = row_follows_gap, .starts_section = close_section, .reader = excel};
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

static int next_row(struct excel *excel, struct arena *arena, struct error *err) {
    const struct read_request *request = excel->part_request;
    const struct sheet_row *row = &excel->cursor.row;
    struct buf *content = &excel->row_content;
    int rc = sheet_next_row(&excel->cursor, arena, err);
    if (rc <= 0 || !request)
        return rc;
    content->len = 0;
    for (size_t i = row->first; i < row->end; i++) {
        uint64_t place = GUINT64_TO_LE((uint64_t)row->cells[i].len << 24 | (uint64_t)row->tags[i] << 16 | i);
        if (row->cells[i].data) {
            buf_append(content, &place, sizeof place);
            buf_append(content, row->cells[i].data, row->cells[i].len);
        }
    }
    buf_append(content, &(uint64_t){UINT64_MAX}, sizeof(uint64_t));
    if (request->sink)
        request->sink->take(request->sink, buf_span(content));
    if ((excel->content_size += (int64_t)content->len) <= request->append_offset)
        excel->last_loaded_row = row->number;
    return rc;
}

static int read_sample(struct excel *excel, struct error *err) {
    struct arena *arena = &excel->sample_arena;
    const struct sheet_row *row = &excel->cursor.row;
    for (size_t bytes = 0; excel->sampled_count < SAMPLE_ROWS && bytes < SAMPLE_BYTES; bytes += row_bytes(row)) {
        int rc = next_row(excel, arena, err);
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
static void frame_sample(struct excel *excel, size_t from, struct table_sample *sample) {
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
        sample->rows[r] = (struct cell_row){
            .cells = cells, .width = end - first, .after_gap = r > 0 && row->number > row[-1].number + 1};
    }
    sample->count = excel->sampled_count;
}

/* Reads the first rows of a sheet, and ranks the ways to read them. A sheet with no rows has no ranking. */
static int sample_sheet(struct excel *excel, const struct sheet *sheet, struct layout_rules *rules,
                        struct table_sample *sample, struct layout_ranking *ranking, struct error *err) {
    excel->preamble.len = excel->sampled_count = 0;
    arena_reset(&excel->sample_arena);
    *ranking = (struct layout_ranking){0};
    TRY(sheet_open(&excel->cursor, &excel->book, sheet, excel->range, err));
    TRY(read_sample(excel, err));
    if (excel->sampled_count == 0)
        return 0;
    frame_sample(excel, 0, sample);
    *ranking = layout_rank(sample, rules);
    return 0;
}

/* A cover sheet: a few lines, one of which is a sentence. */
static bool holds_only_notes(const struct table_sample *sample) {
    bool has_sentence = false;
    for (const struct cell_row *row = sample->rows; row < sample->rows + sample->count; row++) {
        if (row_count_filled(row) > 1)
            return false;
        has_sentence |= cell_count_spaces(row_cell(row, row_first_filled(row))) > 1;
    }
    return has_sentence && sample->count < SAMPLE_ROWS;
}

/* Moves `*sheet` on to the visible one with the most of the table's columns, or failing that to the first with more
 * than notes, or with any cells. */
static int find_table_sheet(struct excel *excel, struct layout_rules *rules, const struct sheet **sheet,
                            struct error *err) {
    enum { EMPTY, NOTES, TABLE };
    struct table_sample sample = {0};
    struct layout_ranking ranking;
    size_t most = EMPTY;
    for (const struct sheet *other = *sheet; other < sheet_at(excel, excel->book.sheets->len); other++) {
        if (!other->part || (other->hidden && other != *sheet))
            continue;
        TRY(sample_sheet(excel, other, rules, &sample, &ranking, err));
        size_t matches = ranking.best ? ranking.best->matches : 0;
        size_t merit = !excel->sampled_count ? EMPTY : !matches && holds_only_notes(&sample) ? NOTES : TABLE + matches;
        *sheet = merit > most ? other : *sheet;
        most = MAX(most, merit);
        /* A sheet that has most of them has no rival. */
        if (most >= TABLE && (!rules->known.fields || 2 * (most - TABLE) > rules->known.fields->child_count))
            break;
    }
    return 0;
}

static int open_sheet(struct excel *excel, struct layout_rules *rules, const struct sheet *sheet, struct error *err) {
    struct table_sample sample = {0};
    struct layout_ranking ranking;
    buf_append_text(&excel->dialect, " sheet=");
    escape_printable(&excel->dialect, span_of(sheet->name));
    TRY(sample_sheet(excel, sheet, rules, &sample, &ranking, err));
    excel->has_rows_left = excel->sampled_count > 0;
    if (!excel->has_rows_left)
        return 0;
    struct table_layout *best = ranking.best, *second = ranking.runner_up ? ranking.runner_up : best;
    header_keep_titles(best, &excel->preamble);
    /* The titles may reach further left or right than the table. */
    size_t old_first = excel->first_column;
    frame_sample(excel, best->titles, &sample);
    best->record_width = sample.rows[best->titles].width;
    if (best->header_rows)
        best->names = (struct cell_row){.cells = best->names.cells + (excel->first_column - old_first),
                                        .width = best->record_width};
    best->skip_rows = excel->sampled[best->titles].number - excel->range.first_row;
    second->skip_rows = excel->sampled[second->titles].number - excel->range.first_row;
    TRY(header_settle(rules, ranking, &excel->builder, &excel->table, err));
    if (excel->table.remark)
        add_remark(excel, excel->table.remark);
    excel->facts->runner_up = excel->table.runner_up.len ? buf_text(&excel->table.runner_up) : NULL;
    excel->has_header = best->header_rows > 0;
    excel->sampled_next = best->first_record;
    excel->first_record = best->first_record < sample.count ? excel->sampled[best->first_record].number : 0;
    buf_printf(&excel->dialect, " headerRows=%zu", best->header_rows);
    if (best->titles > 0)
        buf_printf(&excel->dialect, " titles=%zu", best->titles);
    return 0;
}

static int open_book(struct excel *excel, const struct read_request *request, struct layout_rules *rules,
                     struct error *err) {
    TRY(workbook_open(&excel->book, request->blob, err));
    const struct sheet *sheet = excel->lists_sheets ? NULL : choose_sheet(excel);
    if (sheet)
        TRY(workbook_read_shared(&excel->book, err));
    if (sheet && !excel->sheet_name && excel->book.sheets->len > 1)
        TRY(find_table_sheet(excel, rules, &sheet, err));
    AUTO_BUF unread = {0};
    if (!excel->part_request)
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
    return sheet ? open_sheet(excel, rules, sheet, err) : 0;
}

static int excel_open(void *state, const struct read_request *request, struct stream *stream G_GNUC_UNUSED,
                      struct read_facts *facts, struct error *err) {
    struct excel *excel = state;
    excel->facts = facts;
    excel->dialect.len = excel->preamble.len = excel->remark.len = excel->sampled_count = excel->sampled_next = 0;
    excel->cursor.uncalculated = false;
    excel->part_request = request->part && request->part->kind == PART_SHEET ? request : NULL;
    excel->sheet_name = excel->part_request ? request->part->name : excel->addressed_sheet;
    excel->content_size = 0;
    excel->last_loaded_row = -1;
    facts->appendable = excel->part_request && !excel->lists_sheets;
    excel->has_rows_left = excel->lists_sheets;
    arena_reset(&excel->sample_arena);
    buf_append_text(&excel->dialect, "excel");
    struct layout_rules rules = layout_rules_of(request, excel->options, &excel->sample_arena);
    rules.first_number = 1;
    rules.has_all_rows = true;
    rules.finds_titles &= !excel->has_range;
    rules.is_append = false;
    int rc = open_book(excel, request, &rules, err);
    known_columns_clear(&rules.known);
    TRY(rc);
    facts->dialect = buf_text(&excel->dialect);
    facts->preamble = excel->preamble.len ? buf_text(&excel->preamble) : NULL;
    return 0;
}

static int name_sheets(void *state, const struct read_request *request, GPtrArray *names, struct error *err) {
    struct excel *excel = state;
    TRY(workbook_open(&excel->book, request->blob, err));
    for (size_t i = 0; i < excel->book.sheets->len; i++) {
        int has_cells = sheet_has_cells(&excel->book, sheet_at(excel, i), err);
        TRY(has_cells);
        if (has_cells)
            g_ptr_array_add(names, g_strdup(sheet_at(excel, i)->name));
    }
    return 0;
}

static void list_sheets(struct excel *excel) {
    static const struct type types[] = {{.kind = TYPE_LONG}, {.kind = TYPE_STRING}};
    const struct span names[] = {span_of("sheetIndex"), span_of("sheetName")};
    struct row_builder *builder = &excel->builder;
    row_builder_set_columns(builder, names, types, G_N_ELEMENTS(names));
    row_builder_begin(builder);
    row_builder_reserve(builder, excel->book.sheets->len);
    for (size_t i = 0; i < excel->book.sheets->len; i++) {
        row_builder_set_long(builder, 0, (int64_t)i);
        row_builder_set_text(builder, 1, span_of(sheet_at(excel, i)->name));
        row_builder_end_row(builder, (int64_t)i);
    }
    excel->has_rows_left = false;
}

static void add_row(struct excel *excel, const struct sheet_row *row) {
    struct row_builder *builder = &excel->builder;
    size_t first = excel->first_column;
    if (row->number <= excel->last_loaded_row)
        return;
    row_builder_reserve(builder, 1);
    for (size_t i = 0; i < builder->width; i++) {
        bool present = first + i < row->end && row->cells[first + i].data;
        builder->columns[i]->spans[builder->rows] = present ? row->cells[first + i] : (struct span){0};
        builder->columns[i]->tags[builder->rows] = present ? row->tags[first + i] : TAG_NULL;
    }
    for (size_t i = row->first; (row->first < first || row->end > first + builder->width) && i < row->end; i++)
        if (row->cells[i].data && (i < first || i >= first + builder->width))
            row_builder_rescue_unnamed(builder, i + 1, row->cells[i]);
    row_builder_end_row(builder, row->number);
}

/* The row builder's row; with no cells if it is to be a record whatever it holds. */
static struct cell_row row_to_judge(struct excel *excel, size_t row) {
    struct row_builder *builder = &excel->builder;
    if (excel->options->closing_rows != CLOSING_FLAG || builder->positions[row] == excel->first_record ||
        (row < builder->rescued->length && builder->rescued->tags[row] != TAG_NULL))
        return (struct cell_row){0};
    struct span *cells = arena_alloc(&builder->arena, builder->width * sizeof *cells);
    for (size_t i = 0; i < builder->width; i++)
        cells[i] = builder->columns[i]->tags[row] == TAG_NULL ? (struct span){0} : builder->columns[i]->spans[row];
    return (struct cell_row){cells, builder->width, .after_gap = row_follows_gap(excel, row)};
}

static void flag_row(struct row_builder *builder, size_t row, const struct cell_row *cells, const char *reason) {
    AUTO_BUF text = {0};
    for (size_t i = 0; i < cells->width; i++) {
        buf_append_text(&text, i ? "," : "");
        buf_append(&text, cells->cells[i].data, cells->cells[i].len);
    }
    row_builder_make_corrupt(builder, row, arena_copy(&builder->arena, buf_span(&text)), reason);
}

static void flag_closing_rows(struct excel *excel) {
    for (size_t row = excel->builder.rows; row-- > 0 && excel->builder.rows - row <= MAX_CLOSING_ROWS;) {
        struct cell_row cells = row_to_judge(excel, row);
        if (!row_closes_table(&cells, &excel->table))
            return;
        flag_row(&excel->builder, row, &cells, CLOSING_ROW);
    }
}

static void close_section(void *state, size_t header) {
    struct excel *excel = state;
    for (size_t row = header; row-- > 0 && header - row <= MAX_CLOSING_ROWS;) {
        struct cell_row cells = row_to_judge(excel, row);
        enum section_role role = row_section_role(&cells, &excel->table);
        if (role == ROLE_RECORD)
            return;
        if (role == ROLE_APART)
            flag_row(&excel->builder, row, &cells, BETWEEN_SECTIONS);
    }
}

/* A full batch goes on for as long as its last row may close a section, so that those come with what follows them. */
static bool batch_has_room(struct excel *excel, size_t bytes, size_t *overrun) {
    if (excel->builder.rows < row_builder_row_limit(&excel->builder) && bytes < BATCH_BYTES)
        return true;
    struct cell_row last = row_to_judge(excel, excel->builder.rows - 1);
    return (*overrun)++ < MAX_CLOSING_ROWS && row_section_role(&last, &excel->table) != ROLE_RECORD;
}

static int read_rows(struct excel *excel, struct error *err) {
    struct row_builder *builder = &excel->builder;
    row_builder_begin(builder);
    while (excel->sampled_next < excel->sampled_count)
        add_row(excel, &excel->sampled[excel->sampled_next++]);
    for (size_t bytes = 0, overrun = 0; batch_has_room(excel, bytes, &overrun);
         bytes += row_bytes(&excel->cursor.row)) {
        int rc = next_row(excel, &builder->arena, err);
        TRY(rc);
        if (rc == 0) {
            excel->has_rows_left = false;
            flag_closing_rows(excel);
            break;
        }
        add_row(excel, &excel->cursor.row);
    }
    ssize_t other = excel->has_header && !excel->options->enforce_schema
                        ? repeated_headers_remove(&excel->header_search, builder, false)
                        : -1;
    if (other >= 0)
        return error_set(err, ERR_BAD_DATA,
                         "row %" PRId64 ": " SECOND_HEADER
                         "; set dataAddress to one of the tables, or enforceSchema=true if it is data",
                         builder->positions[other] + 1);
    if (excel->options->null_value)
        row_builder_apply_null_value(builder, excel->options->null_value);
    return 0;
}

static int excel_next(void *state, const struct column_batch **batch, struct error *err) {
    struct excel *excel = state;
    if (!excel->has_rows_left) {
        if (excel->cursor.uncalculated)
            add_remark(excel, "some formulas were saved without their results, and loaded as null");
        if (excel->book.has_comments)
            add_remark(excel, "its cells have comments, which are not loaded");
        excel->cursor.uncalculated = excel->book.has_comments = false;
        return 0;
    }
    if (excel->lists_sheets)
        list_sheets(excel);
    else
        TRY(read_rows(excel, err));
    *batch = row_builder_finish(&excel->builder);
    return 1;
}

const struct format_reader excel_reader = {
    .name = "excel",
    .input = INPUT_BLOB,
    .create = excel_create,
    .destroy = excel_destroy,
    .open = excel_open,
    .next = excel_next,
    .list_sheets = name_sheets,
    .locate = format_locate_row,
};
