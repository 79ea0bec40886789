#include "ingest/read/header.h"

#include <inttypes.h>

/* Such a file would otherwise add a second set of columns to the table, beside those that its values belong in. */
static int refuse_other_width(const struct sample_row *row, const struct known *known,
                              const struct header_setting *setting, struct error *err) {
    g_autofree char *shown = row_describe(row);
    return error_set(err, ERR_BAD_DATA,
                     "the first row (%s) is data, and has %zu fields where the table has %zu columns; add a header, or "
                     "set %s, with enforceSchema=true if the fields are in the table's order",
                     shown, row->width, known->fields->child_count, setting->without);
}

int header_decide(const struct table_top *top, const struct sample_row *row, struct known *known,
                  const struct header_setting *setting, struct error *err) {
    if (setting->stated && !setting->value)
        return 0;
    if (top->records_above) {
        g_autofree char *shown = row_describe(row);
        return error_set(err, ERR_BAD_DATA,
                         "the rows above the header (%s) could be records or titles; move the header to the top if "
                         "they are records, or else %s",
                         shown, setting->to_skip_titles);
    }
    if (top->matches > 0)
        return 1;
    bool has_a_name = known_matches(known, row) > 0;
    bool as_wide = known->complete && known->fields->child_count == row->width;
    bool numbered = known->complete && known_is_numbered(known);
    bool is_stranger = known->complete && !as_wide && !has_a_name && !setting->stated;
    const char *doubt = NULL;
    if (top->doubtful_title && !(top->row == 0 && (has_a_name || (setting->stated && row->width > 1)))) {
        g_autofree char *shown = row_describe(row - top->row);
        return error_set(err, ERR_BAD_DATA, "the first row (%s) could be a title or the header; %s", shown,
                         setting->to_skip_titles);
    }
    if (as_wide && numbered && !setting->stated && (top->role != ROW_NAMES || !top->contrast) && top->row == 0)
        return 0;
    if (is_stranger && top->role == ROW_DATA && !numbered)
        return refuse_other_width(row, known, setting, err);
    if (as_wide && !has_a_name && (!setting->stated || (top->role == ROW_DATA && !numbered)))
        doubt = "has as many fields as the table has columns, but none of their names";
    else if ((top->role == ROW_DOUBTFUL || top->doubtful_names) && !setting->stated && !has_a_name)
        doubt = "could be a header or data";
    else if (is_stranger && top->role == ROW_NAMES && top->row == 0 && (numbered ? !top->contrast : top->blends_in))
        doubt = "has none of the table's names, and could be a header or data";
    if (!doubt)
        return setting->stated || top->role != ROW_DATA;
    g_autofree char *shown = row_describe(row);
    return error_set(err, ERR_BAD_DATA, "the first row (%s) %s; set %s if it is data, or %s if it names columns", shown,
                     doubt, setting->without, setting->with);
}

const char *header_remark_without_rows(const struct table_top *top, const struct sample_row *row, struct known *known,
                                       const struct header_setting *setting) {
    if (top->row > 0)
        return "it has no row that could keep the lines above its header, so clean-up will not delete it";
    if (setting->stated || known_is_header(known, row))
        return NULL;
    return "its only row was taken for a header, but the table lacks some of those names, so clean-up will not delete "
           "it; if the row is data, reload it with header=false";
}

int header_apply(struct grid *grid, const struct span *names, size_t width, size_t first_number,
                 const struct known *known, const struct options *options, struct error *err) {
    if (options->max_columns >= 0 && width > (size_t)options->max_columns)
        return error_set(err, ERR_BAD_DATA, "it has more than %" PRId64 " columns; raise maxColumns if that is right",
                         options->max_columns);
    size_t from_table = known->complete ? known->fields->child_count : 0;
    if (!options->enforce_schema && (names || (!options->schema && from_table != width)))
        from_table = 0;
    if (names && from_table == 0) {
        grid_set_columns(grid, names, NULL, width);
        return 0;
    }
    AUTO_ARENA arena = {0};
    g_autofree struct span *chosen = g_new(struct span, width);
    for (size_t i = 0; i < width; i++) {
        char numbered[24];
        if (i < from_table) {
            chosen[i] = known_name(known, i);
        } else if (names) {
            chosen[i] = names[i];
        } else {
            g_snprintf(numbered, sizeof numbered, "_c%zu", first_number + i);
            chosen[i] = arena_copy(&arena, span_of(numbered));
        }
    }
    grid_set_columns(grid, chosen, NULL, width);
    return 0;
}
