#include "ingest/read/csv/detect.h"

#include "ingest/read/lines.h"

#include <math.h>

enum { LONGEST_TYPICAL_NAME = 64 };
static const char SEPARATORS[] = ",;\t|";

void csv_read_sample(struct csv_detection *d, struct csv_trial *trial, struct span text, bool ends, size_t most) {
    struct csv_record *record = d->record;
    struct arena *arena = d->arena;
    trial->count = trial->flawed = 0;
    trial->obstacle = CSV_RECORD;
    trial->top = (struct table_top){0};
    trial->rival = 0;
    trial->spaced_width = 0;
    trial->spaced_plainly = false;
    bool gap = false;
    for (size_t at = 0; at < text.len && trial->count < most; at += record->next) {
        enum csv_outcome outcome =
            csv_parse(&trial->dialect, (struct span){text.data + at, text.len - at}, ends, arena, record);
        struct span raw = {text.data + at, record->len};
        if (outcome == CSV_UNFINISHED || outcome == CSV_OPEN_AT_END || outcome == CSV_TOO_WIDE) {
            trial->obstacle = outcome;
            trial->flawed += outcome != CSV_UNFINISHED;
            return;
        }
        if (outcome == CSV_COMMENT)
            continue;
        if (record->width <= 1 && line_is_empty(raw)) {
            gap = true;
            continue;
        }
        struct span *cells = arena_alloc(arena, record->storage.len);
        memcpy(cells, record->fields, record->storage.len);
        if (outcome == CSV_UNCLOSED)
            cells[record->width - 1] = raw;
        trial->flawed += record->strays > 0 || outcome == CSV_UNCLOSED;
        trial->raw[trial->count] = raw;
        trial->rows[trial->count++] = (struct sample_row){cells, record->width, gap};
        gap = false;
    }
}

/* For a cell of the record `raw`. One that had escapes is a copy, elsewhere. */
static bool is_quoted(struct span cell, struct span raw, int quote) {
    size_t offset = (uintptr_t)cell.data - (uintptr_t)raw.data;
    return offset >= raw.len || (offset > 0 && cell.data[-1] == quote);
}

static bool is_decimal_comma(struct span cell, size_t at) {
    return cell.data[at] == ',' && at > 0 && at + 1 < cell.len && g_ascii_isdigit(cell.data[at - 1]) &&
           g_ascii_isdigit(cell.data[at + 1]);
}

static bool holds_separator(const struct sample_row *row, struct span raw, int quote) {
    for (size_t i = 0; i < row->width; i++) {
        struct span cell = row->cells[i];
        bool quoted = cell.len == 0 || is_quoted(cell, raw, quote);
        for (size_t at = 0; !quoted && at < cell.len; at++)
            if (memchr(SEPARATORS, cell.data[at], sizeof SEPARATORS - 1) && !is_decimal_comma(cell, at))
                return true;
    }
    return false;
}

/* The share of the rows in which a space follows the first separator, as in prose. */
static double spaced_share(const struct csv_trial *trial) {
    size_t spaced = 0;
    for (size_t r = 0; r < trial->count; r++) {
        const struct sample_row *row = &trial->rows[r];
        spaced += row->width > 1 && row->cells[1].len > 0 && row->cells[1].data[0] == ' ';
    }
    return (double)spaced / (double)trial->count;
}

static void judge_trial(struct csv_detection *d, struct csv_trial *trial) {
    trial->agreement = 0;
    if (trial->count == 0)
        return;
    enum title_search search = d->options->skip_rows >= 0 || says_no_header(d->options) ? FIND_NO_TITLES
                               : d->options->given.header                               ? FIND_SPARSE_TITLES
                                                                                        : FIND_ALL_TITLES;
    trial->top = top_locate(trial->rows, trial->count, &d->known, search);
    size_t agreeing = 0;
    for (size_t r = trial->top.row; r < trial->count; r++)
        agreeing += trial->rows[r].width == top_width(trial);
    trial->agreement = (double)agreeing / (double)(trial->count - trial->top.row);
}

static void run_trial(struct csv_detection *d, struct csv_trial *trial) {
    csv_read_sample(d, trial, d->text, d->ends, SAMPLE_ROWS);
    /* Spark writes \" for a quote. Only a file that is valid that way, and not otherwise, is read so. */
    const uint8_t escaped_quote[] = {'\\', (uint8_t)trial->dialect.quote};
    if (trial->flawed && !d->options->escape && memmem(d->text.data, d->text.len, escaped_quote, 2)) {
        struct csv_trial other;
        other.dialect = trial->dialect;
        other.dialect.escape = other.dialect.escape_escape = '\\';
        csv_read_sample(d, &other, d->text, d->ends, SAMPLE_ROWS);
        if (other.flawed == 0)
            *trial = other;
    }
    judge_trial(d, trial);
}

static bool has_extension(const char *path, const char *extension) {
    const char *slash = strrchr(path, '/'), *found = strcasestr(slash ? slash : path, extension);
    return found && !g_ascii_isalpha(found[strlen(extension)]);
}

static bool is_named_tsv(const char *path) {
    return has_extension(path, ".tsv") || has_extension(path, ".tab");
}

/* Valid quoting and rows of one width weigh most; the rest decides between separators that both give those. */
static void score_trial(const struct csv_detection *d, struct csv_trial *trial) {
    const struct table_top *top = &trial->top;
    const struct sample_row *body = trial->rows + top->row;
    size_t count = trial->count - top->row;
    bool clean = !holds_separator(body, trial->raw[top->row], trial->dialect.quote);
    trial->score = trial->agreement - 2 * (double)trial->flawed / (double)trial->count +
                   (clean && top->role == ROW_NAMES ? 0.6 : 0) + (clean ? 0.1 : 0) - (top->row ? 0.05 : 0) +
                   0.2 * sample_value_share(body, count) - 0.1 * spaced_share(trial) +
                   0.1 * log2((double)top_width(trial)) +
                   (trial->dialect.sep.data[0] == '\t' && is_named_tsv(d->request->path) ? 0.3 : 0);
}

/* Leaves the better of the two in `best`. */
static void compare(const struct csv_detection *d, struct csv_trial *best, struct csv_trial *other) {
    int order = (other->top.matches > best->top.matches) - (other->top.matches < best->top.matches);
    if (order == 0)
        order = (top_width(other) > 1) - (top_width(best) > 1);
    if (order == 0 && top_width(best) <= 1)
        order = other->top.doubtful_title && !best->top.doubtful_title ? 1 : -1;
    if (order == 0) {
        score_trial(d, best);
        score_trial(d, other);
        if (fabs(other->score - best->score) < 1e-9)
            best->rival = (char)other->dialect.sep.data[0];
        else
            order = other->score > best->score;
    }
    if (order > 0)
        *best = *other;
}

static struct span separator(char which) {
    return (struct span){(const uint8_t *)strchr(SEPARATORS, which), 1};
}

/* The separators to try, of which the first also stands for a file of one column. */
static size_t list_separators(const struct csv_detection *d, struct span within, struct span *seps) {
    const struct csv_dialect *dialect = d->stated;
    size_t count = 0;
    seps[count++] = dialect->sep.len ? dialect->sep : separator(is_named_tsv(d->request->path) ? '\t' : ',');
    for (const char *sep = SEPARATORS; *sep && dialect->sep.len == 0; sep++)
        if (*sep != (char)seps[0].data[0] && *sep != dialect->quote && *sep != dialect->escape &&
            !span_equal(separator(*sep), dialect->line_sep) && memchr(within.data, *sep, within.len))
            seps[count++] = separator(*sep);
    return count;
}

/* Most files start with the table's own names, and then one line is enough. */
static bool starts_with_known_names(struct csv_detection *d, struct csv_trial *trial) {
    if (!d->known.fields || says_no_header(d->options))
        return false;
    struct span seps[sizeof SEPARATORS], line = d->text;
    line.len = (size_t)(line_find_end(d->stated->line_sep, line.data, line.data + line.len) - line.data);
    for (size_t i = list_separators(d, line, seps); i-- > 0;) {
        trial->dialect = *d->stated;
        trial->dialect.sep = seps[i];
        csv_read_sample(d, trial, d->text, d->ends, 1);
        if (trial->count == 0 || trial->flawed || !known_is_header(&d->known, trial->rows))
            continue;
        if (memchr(d->text.data, '\\', d->text.len))
            run_trial(d, trial);
        trial->top = (struct table_top){.role = ROW_NAMES, .matches = trial->rows->width};
        return true;
    }
    return false;
}

/* Counts a run of separators as one, and a row of them as none. `raw` no longer matches the rows. */
static void drop_empty_cells(struct csv_detection *d, struct csv_trial *trial) {
    size_t kept = 0;
    for (struct sample_row *row = trial->rows; row < trial->rows + trial->count; row++) {
        struct span *cells = arena_alloc(d->arena, row->width * sizeof *cells);
        size_t width = 0;
        for (size_t i = 0; i < row->width; i++)
            if (row->cells[i].data)
                cells[width++] = row->cells[i];
        if (width > 0)
            trial->rows[kept++] = (struct sample_row){cells, width, row->after_gap};
    }
    trial->count = kept;
}

static bool is_date_and_time(const struct sample_row *row) {
    return row->width == 2 && cell_kind(row->cells[0]) == CELL_PERIOD &&
           memchr(row->cells[1].data, ':', row->cells[1].len);
}

/* For a file that no other separator splits. Most single columns hold spaces too, so only the table's names make the
 * space the separator; short of those, a file that looks split by it is marked, for the user to decide. */
static void try_spaces(struct csv_detection *d, struct csv_trial *best) {
    struct csv_trial spaced;
    spaced.dialect = *d->stated;
    spaced.dialect.sep = span_of(" ");
    run_trial(d, &spaced);
    if (spaced.count == 0 || spaced.flawed)
        return;
    if (spaced.top.matches > 1 && spaced.agreement == 1 &&
        row_count_filled(&spaced.rows[spaced.top.row]) == top_width(&spaced)) {
        *best = spaced;
        return;
    }
    drop_empty_cells(d, &spaced);
    if (spaced.count == 0)
        return;
    judge_trial(d, &spaced);
    const struct sample_row *body = spaced.rows + spaced.top.row;
    size_t rows = spaced.count - spaced.top.row, width = body->width;
    bool is_table = spaced.agreement >= 0.75 && rows > 1 && !is_date_and_time(body + 1) &&
                    (spaced.top.contrast || spaced.top.role == ROW_DATA || (width > 2 && rows > 2));
    /* A header of one word above values of several is no title. */
    if (spaced.top.row > 0 && !(spaced.top.contrast && width > 2))
        is_table = false;
    if (width > 1 && (is_table || spaced.top.matches > 1)) {
        best->spaced_width = width;
        best->spaced_plainly = spaced.top.matches > 1 || (spaced.top.contrast && spaced.top.row == 0 &&
                                                          spaced.agreement == 1 && width > 2 && rows > 2);
    }
}

void csv_choose_dialect(struct csv_detection *d, struct csv_trial *best) {
    if (starts_with_known_names(d, best))
        return;
    struct span seps[sizeof SEPARATORS];
    struct csv_trial other;
    for (size_t i = 0, count = list_separators(d, d->text, seps); i < count; i++) {
        struct csv_trial *trial = i == 0 ? best : &other;
        trial->dialect = *d->stated;
        trial->dialect.sep = seps[i];
        run_trial(d, trial);
        if (i > 0)
            compare(d, best, trial);
    }
    if (top_width(best) == 1 && best->top.matches == 0 && d->stated->sep.len == 0 && d->stated->quote != ' ' &&
        !known_is_one_column(&d->known))
        try_spaces(d, best);
}

void csv_detect_spacing(struct csv_detection *d, struct csv_trial *best) {
    const struct sample_row *names = &best->rows[best->top.row];
    bool spaced = !d->options->given.ignore_leading_white_space && best->top.role == ROW_NAMES && names->width > 1;
    for (size_t i = 1; spaced && i < names->width; i++)
        spaced = names->cells[i].len > 0 && names->cells[i].data[0] == ' ' &&
                 !is_quoted(names->cells[i], best->raw[best->top.row], best->dialect.quote);
    if (!spaced)
        return;
    struct csv_trial other;
    other.dialect = best->dialect;
    csv_read_sample(d, &other, d->text, d->ends, SAMPLE_ROWS);
    if (spaced_share(&other) <= 0.5)
        return;
    other.dialect.trim_start = true;
    csv_read_sample(d, &other, d->text, d->ends, SAMPLE_ROWS);
    other.top = best->top;
    other.rival = best->rival;
    if (other.count > other.top.row && other.raw[other.top.row].data == best->raw[best->top.row].data)
        *best = other;
}

static size_t count_in(struct span text, const char *part) {
    size_t count = 0;
    for (const uint8_t *at = text.data, *end = at + text.len; (at = memmem(at, (size_t)(end - at), part, strlen(part)));
         at++)
        count++;
    return count;
}

const char *csv_missed_separator(const struct csv_trial *trial) {
    /* The first three are too common in values to count without a header. */
    static const char *const candidates[] = {",", ":", "þ", ";", "\t", "|", "^", "~", "\1", "\37", "¦"};
    const struct span *raw = trial->raw + trial->top.row;
    size_t rows = trial->count - trial->top.row;
    if (top_width(trial) > 1 || rows < 2 || trial->top.matches > 0)
        return NULL;
    for (size_t i = trial->top.role == ROW_NAMES ? 0 : 3; i < G_N_ELEMENTS(candidates); i++) {
        size_t count = count_in(raw[0], candidates[i]), alike = 0;
        for (size_t r = 0; count > 0 && r < rows; r++)
            alike += count_in(raw[r], candidates[i]) == count;
        if (2 * alike > rows && alike > 1 && !span_equal(span_of(candidates[i]), trial->dialect.sep))
            return candidates[i];
    }
    return NULL;
}

static bool has_short_cells(const struct sample_row *row) {
    for (size_t i = 0; i < row->width; i++)
        if (row->cells[i].len > LONGEST_TYPICAL_NAME)
            return false;
    return true;
}

bool csv_looks_like_table(struct csv_detection *d) {
    struct csv_trial best;
    csv_choose_dialect(d, &best);
    if (best.top.matches > 0 || (best.spaced_plainly && !has_extension(d->request->path, ".log")))
        return true;
    if (top_width(&best) < 2 || best.agreement < 0.75 || best.top.doubtful_title)
        return false;
    const struct sample_row *top = &best.rows[best.top.row];
    bool prose = spaced_share(&best) > 0.5 && best.dialect.sep.data[0] == ',';
    if (best.top.role == ROW_NAMES)
        return best.top.contrast || (!prose && has_short_cells(top));
    /* Log lines are alike too, and a comma often follows their seconds. */
    return !prose && best.agreement == 1 && top->width > 2 && !has_extension(d->request->path, ".log");
}
