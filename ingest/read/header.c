#include "ingest/read/header.h"

#include "ingest/read/likeness.h"

#include <inttypes.h>

enum { MOST_TITLES = 40, MOST_FULL_TITLES = 3, ROWS_COMPARED = 20 };

/* What most cells below rows[0] are, in one column. */
static enum cell_kind kind_below(const struct sample_row *rows, size_t count, size_t column) {
    size_t seen[CELL_KINDS] = {0};
    for (size_t r = 1; r < MIN(count, ROWS_COMPARED); r++)
        if (column < rows[r].width && (rows[r].width > 1 || rows->width == 1)) /* not a comment or a footnote */
            seen[cell_kind(rows[r].cells[column])]++;
    size_t values = seen[CELL_NUMBER] + seen[CELL_PERIOD] + seen[CELL_OTHER_VALUE];
    if (values + seen[CELL_WORDS] == 0)
        return CELL_EMPTY;
    if (values < 3 * seen[CELL_WORDS])
        return CELL_WORDS;
    return seen[CELL_NUMBER] > seen[CELL_PERIOD] ? CELL_NUMBER : CELL_OTHER_VALUE;
}

/* What a data frame without names writes: a blank for its index, then 0, 1 and so on. */
static bool counts_columns(const struct sample_row *row) {
    for (size_t i = 1; i < row->width; i++) {
        char number[24];
        g_snprintf(number, sizeof number, "%zu", i - 1);
        if (!span_equal(row->cells[i], span_of(number)))
            return false;
    }
    return row->width > 2 && row->cells[0].len == 0;
}

/* Judges rows[0] by its cells and those below them. */
static struct table_top judge(const struct sample_row *rows, size_t count) {
    if (count > 1 && counts_columns(rows) && span_equal(row_first_filled(rows + 1), span_of("0")))
        return (struct table_top){.role = ROW_NAMES, .contrast = true};
    size_t contrasts = 0, values = 0, labels = 0, lone_periods = 0, missing_values = 0;
    for (size_t i = 0; i < rows->width; i++) {
        enum cell_kind kind = cell_kind(rows->cells[i]), below = kind_below(rows, count, i);
        missing_values += kind < CELL_WORDS && below >= CELL_NUMBER && i > 0;
        if (kind < CELL_WORDS)
            continue;
        if (kind == CELL_WORDS)
            contrasts += below >= CELL_NUMBER;
        else if (kind == CELL_PERIOD && below == CELL_NUMBER)
            labels++;
        else if (kind == CELL_PERIOD && below == CELL_EMPTY)
            lone_periods++;
        else
            values++;
    }
    /* Several years or dates above numbers label their columns. One alone is as likely a number that looks like one. */
    if (labels == 1 && values + contrasts + lone_periods == 0 && rows->width > 1)
        return (struct table_top){.role = ROW_DOUBTFUL};
    if (labels >= 2 && values == 0)
        contrasts += labels;
    else
        values += labels + (contrasts ? 0 : lone_periods);
    enum row_role role = values == 0 || contrasts > values ? ROW_NAMES : contrasts == 0 ? ROW_DATA : ROW_DOUBTFUL;
    bool only_words = role == ROW_NAMES && contrasts == 0 && count > 1;
    return (struct table_top){.role = role,
                              .contrast = contrasts > 0,
                              .doubtful_names =
                                  only_words && (missing_values > 0 || row_goes_with_records(rows, count)),
                              .blends_in = only_words && !row_stands_out(rows, count)};
}

static bool is_labelled(const struct sample_row *row) {
    struct span first = row_first_filled(row);
    return first.len > 0 && (first.data[0] == '#' || first.data[first.len - 1] == ':');
}

struct sample {
    const struct sample_row *rows;
    size_t count;
    size_t filled[SAMPLE_ROWS];
};

/* Whether an empty row lies between the two, in a file that does not have one after every row. */
static bool is_set_apart(const struct sample *s, size_t above, size_t row) {
    if (row + 1 < s->count && s->rows[row + 1].after_gap && s->rows[row].after_gap &&
        (row + 2 == s->count || s->rows[row + 2].after_gap))
        return false;
    for (size_t r = above + 1; r <= row; r++)
        if (s->rows[r].after_gap || s->filled[r] == 0)
            return true;
    return false;
}

static bool could_be_title(const struct sample *s, size_t above, size_t row, bool contrast) {
    const struct sample_row *title = &s->rows[above];
    size_t filled = s->filled[above], full = s->filled[row];
    bool apart = is_set_apart(s, above, row);
    /* A data frame's header leaves its index unnamed. */
    if (title->width == s->rows[row].width && filled + 1 == title->width && filled > 0 &&
        !cell_is_filled(title->cells[0]))
        return contrast && filled < full;
    if (2 * filled <= full)
        return true;
    if (filled < full || is_labelled(title))
        return apart || contrast;
    return apart && contrast && filled <= 2 && judge(title, 1).role == ROW_DATA;
}

/* Whether the rows below rows[row] have its shape rather than that of the rows above. */
static bool heads_a_table(const struct sample *s, size_t row) {
    size_t widest_title = 0, fitting = 0, below = s->count - row - 1;
    for (size_t r = 0; r < row; r++)
        widest_title = MAX(widest_title, s->filled[r]);
    for (size_t r = row + 1; r < s->count; r++)
        fitting += s->rows[r].width == s->rows[row].width || s->filled[r] > widest_title;
    if (below == 0)
        return widest_title == 0 || is_set_apart(s, 0, row);
    return 2 * fitting >= below;
}

/* Cheap, and false for nearly every row of a table. */
static bool may_follow_titles(const struct sample *s, size_t row) {
    for (size_t r = 0; r < row; r++)
        if (!could_be_title(s, r, row, true))
            return false;
    return s->filled[row] > 0 && heads_a_table(s, row);
}

/* Titles may be pairs of a label and a value, but a row that starts with a value belongs to a table. */
static bool has_record_below(const struct sample *s, size_t row) {
    const struct sample_row *next = &s->rows[row + 1];
    return s->filled[row] > 1 && s->filled[row + 1] > 1 && !next->after_gap &&
           cell_kind(row_first_filled(next)) >= CELL_NUMBER;
}

static struct table_top locate_by_shape(const struct sample *s) {
    struct table_top top = judge(s->rows, s->count);
    for (size_t row = 1; row < MIN(s->count, MOST_TITLES); row++) {
        if (!may_follow_titles(s, row))
            continue;
        struct table_top later = judge(s->rows + row, s->count - row);
        bool only_gaps_above = true, titles_above = true;
        for (size_t r = 0; r < row; r++) {
            only_gaps_above = only_gaps_above && s->filled[r] == 0;
            titles_above = titles_above && could_be_title(s, r, row, later.contrast);
        }
        /* Once a header is found, a sparse first record is no title. */
        bool in_table = s->filled[top.row] > 1 && top.role == ROW_NAMES && top.contrast;
        if (titles_above && (!in_table || later.contrast) && (later.role == ROW_NAMES || only_gaps_above)) {
            later.doubtful_title =
                top.doubtful_title || (top.role == ROW_NAMES && top.row + 1 < row && has_record_below(s, top.row));
            top = later;
            top.row = row;
        }
    }
    return top;
}

static bool is_all_words(const struct sample_row *row) {
    for (size_t i = 0; i < row->width; i++)
        if (cell_kind(row->cells[i]) != CELL_WORDS)
            return false;
    return true;
}

static bool is_prose(const struct sample_row *row) {
    return row->width > 1 && row->cells[1].len > 0 && row->cells[1].data[0] == ' ';
}

/* One cell above wider rows is a title, or the header of a column whose values hold the separator. */
static bool is_title_doubtful(const struct sample *s, const struct table_top *top) {
    const struct sample_row *row = &s->rows[top->row];
    if (top->row == 1 && s->rows[0].width == 1 && !top->contrast && !row->after_gap && !is_labelled(s->rows)) {
        struct span title = row_first_filled(s->rows);
        return title.len > 0 && (is_prose(row) || !memchr(title.data, ' ', title.len));
    }
    size_t wider = 0, below = s->count - top->row - 1;
    for (size_t r = top->row + 1; r < s->count; r++)
        wider += s->filled[r] > (row->width == 1 ? 1 : 2);
    if (s->filled[top->row] == 1 && top->role == ROW_NAMES && 2 * wider > below)
        return true;
    /* Two rows of names: with an empty line between them, or both full and above several records. */
    const struct sample_row *next = row + 1;
    if (below < 2 || top->role != ROW_NAMES)
        return false;
    if (!is_set_apart(s, top->row, top->row + 1) && (below < 3 || row->width < 2 || !is_all_words(next)))
        return false;
    struct table_top second = judge(next, below);
    bool sentence = is_prose(row) && !is_prose(next) && is_set_apart(s, top->row, top->row + 1);
    return second.role == ROW_NAMES && (second.contrast || sentence);
}

/* Whether it has the table's width, and words and values where the rows below the header have them. */
static bool is_like_record(const struct sample *s, size_t above, size_t header) {
    const struct sample_row *row = &s->rows[above], *names = &s->rows[header];
    if (row->width != names->width || s->filled[above] == 0 || is_labelled(row))
        return false;
    size_t values = 0;
    for (size_t i = 0; i < row->width; i++) {
        enum cell_kind kind = cell_kind(row->cells[i]), below = kind_below(names, s->count - header, i);
        if (kind >= CELL_WORDS && below >= CELL_WORDS && (kind == CELL_WORDS) != (below == CELL_WORDS))
            return false;
        values += kind >= CELL_NUMBER;
    }
    /* One cell of words is how a title of one column, or a padded one, looks; a date may stand under it. */
    if (s->filled[above] == 1)
        return cell_kind(row_first_filled(row)) == CELL_NUMBER;
    return values > 0 ? 2 * s->filled[above] > s->filled[header] || cell_kind(row->cells[0]) == CELL_NUMBER
                      : s->filled[above] >= s->filled[header];
}

static bool has_records_above(const struct sample *s, size_t header) {
    for (size_t r = 0; r < header; r++)
        if (is_like_record(s, r, header))
            return true;
    return false;
}

/* A title as wide as the table looks like data, until a row of names turns up under it. 0 if none does. */
static size_t header_under_full_titles(const struct sample *s, size_t top) {
    for (size_t row = top + 1, full_rows = 1; row + 1 < MIN(s->count, MOST_TITLES) && full_rows <= MOST_FULL_TITLES;
         row++) {
        if (s->rows[row].width > 1 && s->rows[row].width == s->rows[row + 1].width && is_all_words(&s->rows[row]) &&
            judge(s->rows + row, s->count - row).contrast)
            return row;
        full_rows += s->filled[row] > 0;
    }
    return 0;
}

/* The row that has the most of the table's names, if they are most of what it has or of what the table has. */
static struct table_top locate_by_names(const struct sample *s, size_t rows, struct known *known) {
    struct table_top top = {.role = ROW_NAMES};
    for (size_t row = 0, full_rows = 0; known->fields && row < rows && full_rows < MOST_FULL_TITLES; row++) {
        size_t matches = known_matches(known, &s->rows[row]), columns = known->fields->child_count;
        bool convincing = matches >= 2 ? 2 * matches >= MIN(s->filled[row], columns)
                                       : columns == 1 && s->filled[row] == 1 && full_rows < 2;
        if (convincing && matches > top.matches) {
            top.row = row;
            top.matches = matches;
        }
        full_rows += s->filled[row] >= columns && !is_labelled(&s->rows[row]) && row + 1 < s->count &&
                     !is_set_apart(s, row, MIN(s->count, MOST_TITLES) - 1);
    }
    return top;
}

struct table_top header_locate(const struct sample_row *rows, size_t count, struct known *known, bool find_titles) {
    struct sample s = {.rows = rows, .count = count};
    for (size_t row = 0; row < count; row++)
        s.filled[row] = row_count_filled(&rows[row]);
    struct table_top top = locate_by_names(&s, find_titles ? MIN(count, MOST_TITLES) : 1, known);
    top.records_above = has_records_above(&s, top.row);
    if (top.matches > 0)
        return top;
    if (!find_titles)
        return judge(rows, count);
    top = locate_by_shape(&s);
    size_t lower = top.role == ROW_NAMES ? 0 : header_under_full_titles(&s, top.row);
    if (lower)
        return (struct table_top){
            .row = lower, .role = ROW_NAMES, .contrast = true, .records_above = has_records_above(&s, lower)};
    top.doubtful_title = top.doubtful_title || is_title_doubtful(&s, &top);
    return top;
}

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
    if (setting->stated || known_matches(known, row) == row_count_filled(row))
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
