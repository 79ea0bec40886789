#include "ingest/read/tabular/header.h"

#include "base/escape.h"
#include "ingest/read/input/lines.h"
#include "ingest/read/tabular/weights.h"

#include <inttypes.h>

static void join_cells(struct buf *out, const struct cell_row *row, const char *between) {
    for (size_t first = row_first_filled(row), end = row_filled_width(row), i = first; i < end; i++) {
        buf_append_text(out, i > first ? between : "");
        buf_append(out, row->cells[i].data, row->cells[i].len);
    }
}

static char *describe_row(const struct cell_row *row) {
    AUTO_BUF text = {0};
    join_cells(&text, row, ", ");
    return escape_excerpt(buf_span(&text));
}

void header_keep_titles(const struct table_layout *layout, struct buf *preamble) {
    for (size_t r = 0; r < layout->first_record; r++) {
        AUTO_BUF line = {0};
        if (r < layout->titles || r >= layout->titles + layout->header_rows)
            join_cells(&line, &layout->sample->rows[r], ",");
        preamble_add(preamble, buf_span(&line));
    }
}

/* The options that give this layout's records, and not its rival's. */
static const char *options_for(const struct table_layout *own, const struct table_layout *rival, struct arena *arena) {
    size_t rows = own->first_record - own->titles;
    if (own->dialect)
        return own->titles ? arena_printf(arena, "%s and skipRows=%" PRId64, own->dialect, own->skip_rows)
                           : own->dialect;
    bool needs_count = rows > 1 || (rows == 1 && rival->first_record - rival->titles > 1);
    const char *header = needs_count ? arena_printf(arena, "headerRows=%zu", rows)
                         : rows      ? "header=true"
                                     : "header=false";
    return own->titles == rival->titles ? header
                                        : arena_printf(arena, "skipRows=%" PRId64 " and %s", own->skip_rows, header);
}

static int refuse_close_call(const struct table_layout *best, const struct table_layout *other, struct arena *arena,
                             struct error *err) {
    size_t titles = MIN(best->titles, other->titles), first = MIN(best->first_record, other->first_record);
    bool same_titles = best->titles == other->titles;
    g_autofree char *shown = describe_row(&best->sample->rows[best->dialect ? 0 : same_titles ? first : titles]);
    return error_set(err, ERR_BAD_DATA, "the row \"%s\" %s; set %s, or %s", shown,
                     best->dialect     ? "and those after it can be split into fields in two ways"
                     : !same_titles    ? "could be a title or part of the table"
                     : first == titles ? "could be a header or data"
                                       : "could be a record or part of the header",
                     options_for(best, other, arena), options_for(other, best, arena));
}

/* Records without a header would add a second set of columns, beside those that their values belong in. */
static int refuse_headerless(struct layout_rules *rules, const struct table_layout *layout, struct error *err) {
    const struct cell_row *first = layout->sample->rows + layout->first_record;
    for (const struct cell_row *row = first; row < layout->sample->rows + layout->sample->count; row++) {
        if (known_columns_match(&rules->known, row) < MAX(row->width, 2))
            continue;
        g_autofree char *names = describe_row(row);
        return error_set(err, ERR_BAD_DATA,
                         "the rows above the header \"%s\" could be records or titles; move the header to the top if "
                         "they are records, or give their number in skipRows",
                         names);
    }
    g_autofree char *shown = describe_row(first);
    bool fits = rules->known.count == layout->record_width;
    const char *why = fits ? "so nothing names the fields"
                           : arena_printf(rules->arena, "and has %zu fields where the table has %zu columns",
                                          layout->record_width, rules->known.count);
    return error_set(
        err, ERR_BAD_DATA,
        "the first row \"%s\" is data, %s; set header=false%s if they are in the table's order, or add a header", shown,
        why, fits ? "" : " and enforceSchema=true");
}

/* A header that has none of the names of the table's earlier files is in the wrong folder, or is no header. */
static int check_feed(const struct layout_rules *rules, const struct cell_row *names, struct error *err) {
    const struct field *feed = rules->request->feed_columns;
    AUTO_KNOWN_COLUMNS earlier = {.fields = feed, .other_names = rules->request->other_names};
    if (!feed || rules->request->as_is || rules->is_append ||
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
static void count_columns(const struct layout_rules *rules, const struct table_layout *layout,
                          struct table_head *head) {
    const struct table_sample *sample = layout->sample;
    size_t named = row_filled_width(&layout->names), width = named;
    head->record_width = layout->record_width;
    head->header_width = layout->names.width ? layout->names.width : layout->record_width;
    for (size_t r = layout->first_record; r < sample->count; r++)
        for (size_t i = width; i < MIN(head->header_width, sample->rows[r].width); i++)
            width = sample->rows[r].cells[i].data ? i + 1 : width;
    bool may_be_chance = named == 0 && (sample->count < 2 || width + 1 < head->header_width);
    bool is_expected = rules->options->enforce_schema || rules->known.count == head->header_width;
    head->width = may_be_chance || is_expected ? head->header_width : MAX(width, 1);
    head->named_width = layout->names.width ? named : head->width;
}

/* By position from the table where that applies, else from `names`, else as `_c<N>`. */
static void name_columns(const struct layout_rules *rules, struct cell_row names, size_t width,
                         struct row_builder *builder) {
    const struct known_columns *known = &rules->known;
    bool by_position =
        rules->options->enforce_schema || (!names.width && (rules->options->schema || known->count == width));
    bool keeps_names = names.width && !by_position;
    struct span *chosen = keeps_names ? NULL : arena_alloc(rules->arena, width * sizeof *chosen);
    for (size_t i = 0; chosen && i < width; i++)
        chosen[i] = by_position && i < known->count ? name_in_files(known->fields->children[i])
                    : names.width                   ? names.cells[i]
                                  : span_of(arena_printf(rules->arena, "_c%zu", rules->first_number + i));
    row_builder_set_columns(builder, chosen ? chosen : names.cells, NULL, width);
}

static void note_records(const struct layout_rules *rules, const struct table_layout *layout, struct table_head *head) {
    const struct cell_row *first = &layout->sample->rows[layout->first_record];
    size_t records = layout->sample->count - layout->first_record, gaps = 0;
    size_t value = records > 0 ? row_first_value(first) : SIZE_MAX;
    head->value_column = value < head->width ? value : SIZE_MAX;
    head->starts_with_prose = records > 0 && cell_count_spaces(row_cell(first, 0)) > 1;
    for (size_t r = 0; r < records; r++)
        gaps += first[r].after_gap;
    head->is_double_spaced = gaps > 0 && first->after_gap && 2 * gaps > records;
    head->remark = NULL;
    if (records == 0 && rules->has_all_rows && layout->titles > 0)
        head->remark = "it has no row that could keep the lines above its header, so clean-up will not delete it";
    else if (records == 0 && rules->has_all_rows && rules->header_rows < 0 && !rules->needs_header &&
             layout->matches < row_count_filled(layout->sample->rows))
        head->remark = "its only row was taken for a header, but the table lacks some of those names, so clean-up will "
                       "not delete it; if the row is data, reload it with header=false";
}

int header_settle(struct layout_rules *rules, struct layout_ranking ranking, struct row_builder *builder,
                  struct table_head *head, struct error *err) {
    const struct table_layout *best = ranking.best;
    const struct options *options = rules->options;
    /* The start of a file that is appended to has been judged already. */
    if (ranking.runner_up && ranking.runner_up->cost - best->cost < WEIGHT.refusal_margin && !rules->is_append)
        return refuse_close_call(best, ranking.runner_up, rules->arena, err);
    head->runner_up.len = 0;
    if (ranking_is_close(ranking))
        buf_append_text(&head->runner_up, options_for(ranking.runner_up, best, rules->arena));
    if (!best->names.width && rules->header_rows < 0 && rules->known.count && !rules->known.are_numbered &&
        !options->enforce_schema)
        return refuse_headerless(rules, best, err);
    if (best->header_rows && !options->enforce_schema)
        TRY(check_feed(rules, &best->names, err));
    count_columns(rules, best, head);
    if (options->max_columns >= 0 && head->width > (size_t)options->max_columns)
        return error_set(err, ERR_BAD_DATA, "it has more than %" PRId64 " columns; raise maxColumns if that is right",
                         options->max_columns);
    note_records(rules, best, head);
    name_columns(rules, best->names, head->width, builder);
    return 0;
}
