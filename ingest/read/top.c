#include "ingest/read/top.h"

#include "ingest/read/likeness.h"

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

static bool are_of_a_kind(enum cell_kind a, enum cell_kind b) {
    return a < CELL_WORDS || b < CELL_WORDS || (a == CELL_WORDS) == (b == CELL_WORDS);
}

/* Whether it has the table's width, and words and values where the rows below the header have them. With no rows there,
 * it is compared with the one above the header. */
static bool fits_columns(const struct sample *s, size_t above, size_t header) {
    const struct sample_row *row = &s->rows[above], *names = &s->rows[header], *last = names - 1;
    if (row->width != names->width || is_labelled(row))
        return false;
    for (size_t i = 0; i < row->width; i++) {
        enum cell_kind other = header + 1 < s->count ? kind_below(names, s->count - header, i)
                               : i < last->width     ? cell_kind(last->cells[i])
                                                     : CELL_EMPTY;
        if (!are_of_a_kind(cell_kind(row->cells[i]), other))
            return false;
    }
    return true;
}

/* By its kinds of cell, or by how it is spelled beside the records. */
static bool is_unlike_records(const struct sample *s, size_t above, size_t header) {
    struct sample_row rows[SAMPLE_ROWS] = {s->rows[above]};
    size_t count = s->count - header;
    memcpy(rows + 1, s->rows + header + 1, (count - 1) * sizeof *rows);
    return s->filled[above] == 0 || !fits_columns(s, above, header) || (count > 1 && row_stands_out(rows, count));
}

/* How many rows above the header there are, if every one is like a record; else 0. A title may be, by chance: so it
 * takes more of them where they are sparse or set apart, or where no record below the header shows what one is like. */
static size_t count_records_above(const struct sample *s, size_t header) {
    size_t records = 0;
    bool are_sparse = true;
    for (size_t r = 0; r < header; r++) {
        if (s->filled[r] == 0)
            continue;
        bool is_full = s->filled[r] > 1 && s->filled[r] >= s->filled[header];
        bool has_value = sample_value_share(&s->rows[r], 1) > 0;
        if (!fits_columns(s, r, header) || !(is_full || has_value))
            return 0;
        records++;
        are_sparse = are_sparse && 2 * s->filled[r] <= s->filled[header];
    }
    size_t needed = are_sparse || is_set_apart(s, 0, header) ? 3 : header + 1 == s->count ? 2 : 1;
    return records >= needed && !(header == 1 && is_unlike_records(s, 0, header)) ? records : 0;
}

/* Whether each column below it has only words or only values. */
static bool heads_pure_columns(const struct sample *s, size_t header) {
    const struct sample_row *names = &s->rows[header];
    for (size_t i = 0; i < names->width; i++) {
        enum cell_kind kind = kind_below(names, s->count - header, i);
        for (size_t r = header + 1; r < MIN(s->count, header + ROWS_COMPARED); r++)
            if (s->rows[r].width == names->width && !are_of_a_kind(cell_kind(s->rows[r].cells[i]), kind))
                return false;
    }
    return true;
}

static bool repeats_a_cell(const struct sample_row *row) {
    for (size_t i = 1; i < row->width; i++)
        if (span_equal(row->cells[i], row->cells[i - 1]))
            return true;
    return false;
}

/* A title as wide as the table looks like data, until a row of names turns up under it. 0 if none does. */
static size_t header_under_full_titles(const struct sample *s, const struct table_top *top) {
    for (size_t row = top->row + 1, full_rows = 1;
         row + 1 < MIN(s->count, MOST_TITLES) && full_rows <= MOST_FULL_TITLES; full_rows += s->filled[row++] > 0) {
        const struct sample_row *names = &s->rows[row];
        if (names->width < 2 || names->width != names[1].width || !is_all_words(names) || repeats_a_cell(names) ||
            !heads_pure_columns(s, row))
            continue;
        bool titles_above =
            is_set_apart(s, top->row, row) || (top->role == ROW_DATA && judge(names, s->count - row).contrast);
        for (size_t r = 0; r < row; r++)
            titles_above = titles_above && is_unlike_records(s, r, row);
        if (titles_above)
            return row;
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

struct table_top top_locate(const struct sample_row *rows, size_t count, struct known *known,
                            enum title_search search) {
    bool find_titles = search != FIND_NO_TITLES;
    struct sample s = {.rows = rows, .count = count};
    for (size_t row = 0; row < count; row++)
        s.filled[row] = row_count_filled(&rows[row]);
    struct table_top top = locate_by_names(&s, find_titles ? MIN(count, MOST_TITLES) : 1, known);
    top.records_above = count_records_above(&s, top.row);
    if (top.matches > 0)
        return top;
    if (!find_titles)
        return judge(rows, count);
    top = locate_by_shape(&s);
    size_t lower = top.role == ROW_NAMES || search == FIND_SPARSE_TITLES ? 0 : header_under_full_titles(&s, &top);
    if (lower)
        return (struct table_top){.row = lower, .role = ROW_NAMES, .contrast = true};
    top.doubtful_title = top.doubtful_title || is_title_doubtful(&s, &top);
    return top;
}
