#include "ingest/read/tabular/header.h"

#include "base/escape.h"
#include "ingest/read/input/lines.h"
#include "ingest/read/tabular/weights.h"

#include <inttypes.h>

static void append_cells(struct buf *out, const struct cell_row *row, const char *between) {
    size_t first = row_first_filled(row), end = row->width;
    while (end > first && row_cell(row, end - 1).len == 0)
        end--;
    for (size_t i = first; i < end; i++) {
        buf_append_text(out, i > first ? between : "");
        buf_append(out, row->cells[i].data, row->cells[i].len);
    }
}

static char *describe_row(const struct cell_row *row) {
    AUTO_BUF text = {0};
    append_cells(&text, row, ", ");
    return escape_excerpt(buf_span(&text));
}

void header_keep_titles(const struct table_sample *sample, const struct table_layout *layout, struct buf *preamble) {
    for (size_t r = 0; r < layout->first_record; r++) {
        AUTO_BUF line = {0};
        if (r < layout->titles || r >= layout->titles + layout->header_rows)
            append_cells(&line, &sample->rows[r], ",");
        preamble_add(preamble, buf_span(&line));
    }
}

/* The options that give this reading's records, and not its rival's. */
static void append_options(struct buf *out, struct table_reading own, struct table_reading rival) {
    const struct table_layout *layout = own.layout;
    size_t rows = layout->first_record - layout->titles;
    if (own.dialect) {
        buf_append_text(out, own.dialect);
        if (layout->titles > 0)
            buf_printf(out, " and skipRows=%" PRId64, own.skip_rows);
        return;
    }
    if (layout->titles != rival.layout->titles)
        buf_printf(out, "skipRows=%" PRId64 " and ", own.skip_rows);
    if (rows > 1 || (rows == 1 && rival.layout->first_record - rival.layout->titles > 1))
        buf_printf(out, "headerRows=%zu", rows);
    else
        buf_append_text(out, rows ? "header=true" : "header=false");
}

static int refuse_close_call(struct table_reading best, struct table_reading other, struct error *err) {
    AUTO_BUF advice = {0};
    append_options(&advice, best, other);
    buf_append_text(&advice, ", or ");
    append_options(&advice, other, best);
    size_t titles = MIN(best.layout->titles, other.layout->titles);
    size_t first = MIN(best.layout->first_record, other.layout->first_record);
    bool same_titles = best.layout->titles == other.layout->titles;
    g_autofree char *shown = describe_row(&best.sample->rows[best.dialect ? 0 : same_titles ? first : titles]);
    return error_set(err, ERR_BAD_DATA, "the row \"%s\" %s; set %s", shown,
                     best.dialect      ? "and those after it can be split into fields in two ways"
                     : !same_titles    ? "could be a title or part of the table"
                     : first == titles ? "could be a header or data"
                                       : "could be a record or part of the header",
                     buf_text(&advice));
}

/* Records without a header would add a second set of columns, beside those that their values belong in. */
static int refuse_headerless(const struct header_request *how, struct table_reading best, struct error *err) {
    struct known_columns *known = &how->rules->known;
    for (size_t r = best.layout->first_record; r < best.sample->count; r++) {
        if (known_columns_match(known, &best.sample->rows[r]) < MAX(best.sample->rows[r].width, 2))
            continue;
        g_autofree char *names = describe_row(&best.sample->rows[r]);
        return error_set(err, ERR_BAD_DATA,
                         "the rows above the header \"%s\" could be records or titles; move the header to the top if "
                         "they are records, or give their number in skipRows",
                         names);
    }
    g_autofree char *shown = describe_row(&best.sample->rows[best.layout->first_record]);
    bool fits = known->count == best.layout->record_width;
    const char *why = fits ? "so nothing names the fields"
                           : arena_printf(how->arena, "and has %zu fields where the table has %zu columns",
                                          best.layout->record_width, known->count);
    return error_set(
        err, ERR_BAD_DATA,
        "the first row \"%s\" is data, %s; set header=false%s if they are in the table's order, or add a header", shown,
        why, fits ? "" : " and enforceSchema=true");
}

/* A header that has none of the names of the table's earlier files is in the wrong folder, or is no header. */
static int check_feed(const struct header_request *how, const struct cell_row *names, struct error *err) {
    const struct field *feed = how->request->feed_columns;
    AUTO_KNOWN_COLUMNS earlier = {.fields = feed, .other_names = how->request->other_names};
    if (!feed || how->request->as_is || how->rules->is_append ||
        span_equal(name_in_files(feed->children[0]), names->cells[0]) || known_columns_match(&earlier, names) > 0)
        return 0;
    g_autofree char *shown = describe_row(names), *name = escape_name(name_in_files(feed->children[0]));
    return error_set(
        err, ERR_BAD_DATA,
        "its header \"%s\" has none of the columns of the table's earlier files, such as %s; move it if it "
        "is in the wrong folder, or `landfs release` it to add its columns; set header=false if that row "
        "is data",
        shown, name);
}

/* A last column with no name and no values comes from a separator at the end of each line. */
static size_t count_columns(const struct header_request *how, struct table_reading best,
                            const struct table_head *head) {
    const struct table_sample *sample = best.sample;
    size_t width = head->named_width;
    for (size_t r = best.layout->first_record; r < sample->count; r++)
        for (size_t i = width; i < MIN(head->header_width, sample->rows[r].width); i++)
            width = sample->rows[r].cells[i].data ? i + 1 : width;
    bool may_be_chance = head->named_width == 0 && (sample->count < 2 || width + 1 < head->header_width);
    bool is_expected = how->options->enforce_schema || how->rules->known.count == head->header_width;
    return may_be_chance || is_expected ? head->header_width : MAX(width, 1);
}

/* By position from the table where that applies, else from `names`, else as `_c<N>`. */
static void name_columns(const struct header_request *how, const struct cell_row *names, size_t width,
                         struct row_builder *builder) {
    const struct known_columns *known = &how->rules->known;
    bool by_position = how->options->enforce_schema || (!names && (how->options->schema || known->count == width));
    struct span *chosen = arena_alloc(how->arena, width * sizeof *chosen);
    for (size_t i = 0; i < width; i++)
        chosen[i] = by_position && i < known->count ? name_in_files(known->fields->children[i])
                    : names                         ? names->cells[i]
                                                    : span_of(arena_printf(how->arena, "_c%zu", how->first_number + i));
    row_builder_set_columns(builder, chosen, NULL, width);
}

static void note_records(const struct header_request *how, struct table_reading best, struct table_head *head) {
    const struct table_layout *layout = best.layout;
    const struct cell_row *first = &best.sample->rows[layout->first_record];
    size_t records = best.sample->count - layout->first_record, gaps = 0;
    size_t value = records > 0 ? row_first_value(first) : SIZE_MAX;
    head->value_column = value < head->width ? value : SIZE_MAX;
    head->starts_with_prose = records > 0 && cell_count_spaces(row_cell(first, 0)) > 1;
    for (size_t r = 0; r < records; r++)
        gaps += first[r].after_gap;
    head->is_double_spaced = gaps > 0 && first->after_gap && 2 * gaps > records;
    head->remark = NULL;
    if (records == 0 && how->has_all_rows && layout->titles > 0)
        head->remark = "it has no row that could keep the lines above its header, so clean-up will not delete it";
    else if (records == 0 && how->has_all_rows && how->rules->header_rows < 0 && !how->rules->needs_header &&
             layout->matches < row_count_filled(best.sample->rows))
        head->remark = "its only row was taken for a header, but the table lacks some of those names, so clean-up will "
                       "not delete it; if the row is data, reload it with header=false";
}

int header_settle(const struct header_request *how, struct table_reading best, struct table_reading runner_up,
                  struct row_builder *builder, struct table_head *head, struct error *err) {
    const struct table_layout *layout = best.layout;
    const struct known_columns *known = &how->rules->known;
    double margin = runner_up.layout->cost - layout->cost;
    /* The start of a file that is appended to has been judged already. */
    if (margin < WEIGHT.refusal_margin && !how->rules->is_append)
        return refuse_close_call(best, runner_up, err);
    head->runner_up.len = 0;
    if (layout_is_close(layout, runner_up.layout))
        append_options(&head->runner_up, runner_up, best);
    struct cell_row own = layout->header_rows ? layout_names(best.sample, layout, how->arena) : (struct cell_row){0};
    const struct cell_row *names = layout->header_rows ? &own : layout->is_remembered ? how->remembered : NULL;
    if (!names && how->rules->header_rows < 0 && known->count && !known->are_numbered && !how->options->enforce_schema)
        return refuse_headerless(how, best, err);
    if (layout->header_rows && !how->options->enforce_schema)
        TRY(check_feed(how, names, err));
    head->record_width = layout->record_width;
    head->header_width = names ? names->width : layout->record_width;
    for (head->named_width = names ? names->width : 0;
         head->named_width && !row_cell(names, head->named_width - 1).len;)
        head->named_width--;
    head->width = count_columns(how, best, head);
    head->named_width = names ? head->named_width : head->width;
    if (how->options->max_columns >= 0 && head->width > (size_t)how->options->max_columns)
        return error_set(err, ERR_BAD_DATA, "it has more than %" PRId64 " columns; raise maxColumns if that is right",
                         how->options->max_columns);
    note_records(how, best, head);
    name_columns(how, names, head->width, builder);
    return 0;
}
