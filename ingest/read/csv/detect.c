#include "ingest/read/csv/detect.h"

#include "ingest/read/lines.h"

#include <math.h>

enum { FIRST_SAMPLE = 32 << 10, LARGE_SAMPLE = 1 << 20, ENOUGH_ROWS = 12, LONGEST_TYPICAL_NAME = 64 };
static const char SEPARATORS[] = ",;\t|";

/* The first rows, as one dialect reads them. */
struct trial {
    struct csv_dialect dialect;
    struct sample_row rows[SAMPLE_ROWS];
    struct span raw[SAMPLE_ROWS];
    size_t count, flawed;
    enum csv_outcome obstacle; /* what ended the sample early, if anything did */
    struct table_top top;
    double agreement, score;
    char rival; /* a separator that fits as well, or 0 */
};

struct detection {
    struct csv_head *head;
    const struct options *options;
    const struct read_request *request;
    struct known known;
    struct span text;
    bool ends;
};

static bool says_no_header(const struct options *options) {
    return options->given.header && !options->header;
}

static void read_sample(struct detection *d, struct trial *trial, struct span text, bool ends, size_t most) {
    struct csv_record *record = &d->head->record;
    struct arena *arena = &d->head->arena;
    trial->count = trial->flawed = 0;
    trial->obstacle = CSV_RECORD;
    trial->top = (struct table_top){0};
    trial->rival = 0;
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

static size_t top_width(const struct trial *trial) {
    return trial->count ? trial->rows[trial->top.row].width : 0;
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
static double spaced_share(const struct trial *trial) {
    size_t spaced = 0;
    for (size_t r = 0; r < trial->count; r++) {
        const struct sample_row *row = &trial->rows[r];
        spaced += row->width > 1 && row->cells[1].len > 0 && row->cells[1].data[0] == ' ';
    }
    return (double)spaced / (double)trial->count;
}

static void run_trial(struct detection *d, struct trial *trial) {
    read_sample(d, trial, d->text, d->ends, SAMPLE_ROWS);
    /* Spark writes \" for a quote. Only a file that is valid that way, and not otherwise, is read so. */
    const uint8_t escaped_quote[] = {'\\', (uint8_t)trial->dialect.quote};
    if (trial->flawed && !d->options->escape && memmem(d->text.data, d->text.len, escaped_quote, 2)) {
        struct trial other;
        other.dialect = trial->dialect;
        other.dialect.escape = other.dialect.escape_escape = '\\';
        read_sample(d, &other, d->text, d->ends, SAMPLE_ROWS);
        if (other.flawed == 0)
            *trial = other;
    }
    trial->agreement = 0;
    if (trial->count == 0)
        return;
    bool find_titles = d->options->skip_rows < 0 && !says_no_header(d->options);
    trial->top = header_locate(trial->rows, trial->count, &d->known, find_titles);
    size_t agreeing = 0;
    for (size_t r = trial->top.row; r < trial->count; r++)
        agreeing += trial->rows[r].width == top_width(trial);
    trial->agreement = (double)agreeing / (double)(trial->count - trial->top.row);
}

static bool is_named_tsv(const char *path) {
    return strcasestr(path, ".tsv") || strcasestr(path, ".tab");
}

/* Valid quoting and rows of one width weigh most; the rest decides between separators that both give those. */
static void score_trial(const struct detection *d, struct trial *trial) {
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
static void compare(const struct detection *d, struct trial *best, struct trial *other) {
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
static size_t list_separators(const struct detection *d, struct span within, struct span *seps) {
    const struct csv_dialect *dialect = &d->head->dialect;
    size_t count = 0;
    seps[count++] = dialect->sep.len ? dialect->sep : separator(is_named_tsv(d->request->path) ? '\t' : ',');
    for (const char *sep = SEPARATORS; *sep && dialect->sep.len == 0; sep++)
        if (*sep != (char)seps[0].data[0] && *sep != dialect->quote && *sep != dialect->escape &&
            !span_equal(separator(*sep), dialect->line_sep) && memchr(within.data, *sep, within.len))
            seps[count++] = separator(*sep);
    return count;
}

/* Most files start with the table's own names, and then one line is enough. */
static bool starts_with_known_names(struct detection *d, struct trial *trial) {
    if (!d->known.fields || says_no_header(d->options))
        return false;
    struct span seps[sizeof SEPARATORS], line = d->text;
    line.len = (size_t)(line_find_end(d->head->dialect.line_sep, line.data, line.data + line.len) - line.data);
    for (size_t i = list_separators(d, line, seps); i-- > 0;) {
        trial->dialect = d->head->dialect;
        trial->dialect.sep = seps[i];
        read_sample(d, trial, d->text, d->ends, 1);
        if (trial->count == 0 || trial->flawed || !known_is_header(&d->known, trial->rows))
            continue;
        if (memchr(d->text.data, '\\', d->text.len))
            run_trial(d, trial);
        trial->top = (struct table_top){.role = ROW_NAMES, .matches = trial->rows->width};
        return true;
    }
    return false;
}

static void choose_dialect(struct detection *d, struct trial *best) {
    if (starts_with_known_names(d, best))
        return;
    struct span seps[sizeof SEPARATORS];
    struct trial other;
    for (size_t i = 0, count = list_separators(d, d->text, seps); i < count; i++) {
        struct trial *trial = i == 0 ? best : &other;
        trial->dialect = d->head->dialect;
        trial->dialect.sep = seps[i];
        run_trial(d, trial);
        if (i > 0)
            compare(d, best, trial);
    }
}

int csv_refuse_width(const struct csv_dialect *dialect, struct stream *stream, int64_t position, struct error *err) {
    return stream_fail(stream, position, err, ERR_BAD_DATA,
                       "the row has more than %zu fields; raise maxColumns if that is right", dialect->max_fields);
}

/* Samples more and more until there are rows enough. An append is judged by the `loaded` bytes before it. */
static int sample_stream(struct detection *d, struct stream *stream, int64_t loaded, struct trial *best,
                         struct error *err) {
    for (size_t size = FIRST_SAMPLE;; size *= 2) {
        TRY(stream_fill(stream, size + 1, err));
        size_t all = loaded > 0 ? MIN(stream->len, (size_t)loaded) : stream->len;
        bool whole = all <= size && (stream->ends || all == (size_t)loaded);
        d->text = (struct span){stream->data, MIN(all, size)};
        d->ends = whole && (!d->request->growing || all < stream->len);
        choose_dialect(d, best);
        if (whole || best->top.matches > 0 || best->obstacle == CSV_TOO_WIDE || best->count >= ENOUGH_ROWS ||
            (best->count > 0 && size >= LARGE_SAMPLE))
            return 0;
        if (best->count == 0)
            TRY(stream_check_record(stream, stream->position, size, err));
        arena_reset(&d->head->arena);
    }
}

/* Excel reads, and some programs write, a first line such as `sep=;`. Returns its length, or 0. */
static size_t take_separator_line(struct csv_head *head, struct span text) {
    const uint8_t *end = text.data + text.len, *at = text.data + (text.len > 0 && text.data[0] == '"');
    if (end - at < 5 || g_ascii_strncasecmp((const char *)at, "sep=", 4) != 0)
        return 0;
    uint8_t sep = at[4];
    const uint8_t *after = at + 5 + (at > text.data && at + 5 < end && at[5] == '"');
    while (after < end && *after == sep)
        after++;
    size_t line_end = line_end_at(head->dialect.line_sep, after, end);
    if (!line_end || !(g_ascii_ispunct(sep) || is_blank(sep)) || sep == head->dialect.quote)
        return 0;
    head->announced_sep = sep;
    if (head->dialect.sep.len == 0)
        head->dialect.sep = (struct span){&head->announced_sep, 1};
    return (size_t)(after - text.data) + line_end;
}

/* Leaves the stream at the first line that could be a title, the header or a record. */
static int skip_to_rows(struct csv_head *head, const struct options *options, struct stream *stream,
                        struct error *err) {
    TRY(stream_fill(stream, FIRST_SAMPLE, err));
    size_t announced = take_separator_line(head, (struct span){stream->data, stream->len});
    stream_consume(stream, announced);
    TRY(lines_skip(stream, head->dialect.line_sep, options->skip_rows - (announced > 0), &head->preamble, err));
    for (;;) {
        TRY(stream_fill(stream, head->dialect.line_sep.len + 1, err));
        size_t len = line_end_at(head->dialect.line_sep, stream->data, stream->data + stream->len);
        if (len == 0)
            return 0;
        stream_consume(stream, len);
    }
}

/* A path's header is remembered as its separator, a line feed and its text. A file without one then loads under it. */
static bool continues_remembered(struct detection *d, const struct trial *best, struct trial *names,
                                 struct trial *body) {
    const char *remembered = d->request->remembered_header, *text = remembered ? strchr(remembered, '\n') : NULL;
    if (!text || text == remembered || best->top.matches > 0 || says_no_header(d->options) ||
        (best->top.role == ROW_NAMES && (best->top.contrast || best->top.row > 0 || d->options->given.header)))
        return false;
    struct span copy = arena_copy(&d->head->arena, span_of(remembered));
    size_t sep_len = (size_t)(text - remembered);
    names->dialect = best->dialect;
    names->dialect.sep = (struct span){copy.data, sep_len};
    body->dialect = names->dialect;
    read_sample(d, names, (struct span){copy.data + sep_len + 1, copy.len - sep_len - 1}, true, 1);
    read_sample(d, body, d->text, d->ends, 1);
    return names->count && body->count && names->rows->width == body->rows->width &&
           (body->rows->width > 1 || top_width(best) == 1) &&
           (best->top.role == ROW_DATA || !rows_share_a_name(names->rows, body->rows));
}

static int use_header(struct detection *d, const struct trial *trial, struct grid *grid, struct error *err) {
    struct csv_head *head = d->head;
    const struct sample_row *row = &trial->rows[trial->top.row];
    struct span raw = trial->raw[trial->top.row];
    buf_append(&head->remembered, trial->dialect.sep.data, trial->dialect.sep.len);
    buf_append_byte(&head->remembered, '\n');
    buf_append(&head->remembered, raw.data, raw.len);
    while (head->named_width > 1 && trim_end(row->cells[head->named_width - 1]).len == 0)
        head->named_width--;
    return header_apply(grid, row->cells, row->width, 0, &d->known, d->options, err);
}

static void keep_titles(struct csv_head *head, const struct trial *trial) {
    struct span sep = trial->dialect.sep;
    head->title_rows = trial->top.row;
    for (size_t r = 0; r < trial->top.row; r++) {
        struct span line = trial->raw[r];
        /* A spreadsheet pads a title to the table's width. */
        while (line.len >= sep.len && memcmp(line.data + line.len - sep.len, sep.data, sep.len) == 0)
            line.len -= sep.len;
        preamble_add(&head->preamble, line);
    }
}

static int check_top(const struct trial *best, struct stream *stream, size_t len, struct error *err) {
    TRY(stream_check_utf8(stream, len, err));
    const uint8_t *zero = memchr(stream->data, 0, len);
    if (zero && !memchr(best->dialect.sep.data, 0, best->dialect.sep.len) &&
        !span_equal(best->dialect.line_sep, (struct span){zero, 1}))
        return stream_fail(stream, stream->position + (zero - stream->data), err, ERR_BAD_DATA,
                           "there is a NUL byte, so this is not CSV in UTF-8; set `encoding` (UTF-16LE, perhaps) or "
                           "`format`");
    return stream_check_record(stream, stream->position, best->raw[best->top.row].len, err);
}

static int settle_columns(struct detection *d, struct stream *stream, const struct trial *best, struct grid *grid,
                          struct error *err) {
    struct csv_head *head = d->head;
    const struct sample_row *row = &best->rows[best->top.row];
    struct span raw = best->raw[best->top.row];
    size_t begin = (size_t)(raw.data - stream->data);
    TRY(check_top(best, stream, begin + raw.len, err));
    head->has_columns = true;
    struct trial names, body;
    if (continues_remembered(d, best, &names, &body)) {
        head->dialect = names.dialect;
        head->named_width = names.rows->width;
        return use_header(d, &names, grid, err);
    }
    if (best->rival)
        return error_set(err, ERR_BAD_DATA, "'%c' and '%c' fit equally well as the separator; set `sep`",
                         best->dialect.sep.data[0], best->rival);
    struct header_setting setting = {
        d->options->given.header, d->options->header, "header=true", "header=false",
        "set skipRows to the number of title lines (0 for none), with header=false if no header follows"};
    int named = d->options->enforce_schema && best->top.role == ROW_NAMES && !says_no_header(d->options)
                    ? 1
                    : header_decide(&best->top, row, &d->known, &setting, err);
    TRY(named);
    head->dialect = best->dialect;
    head->has_header = named;
    head->named_width = row->width;
    keep_titles(head, best);
    TRY(named ? use_header(d, best, grid, err) : header_apply(grid, NULL, row->width, 0, &d->known, d->options, err));
    const uint8_t *after = raw.data + raw.len;
    stream_consume(stream,
                   named ? begin + raw.len + line_end_at(head->dialect.line_sep, after, stream->data + stream->len)
                         : begin);
    return 0;
}

/* People type a space after each separator. Where the header and most rows have one, it is part of no value. */
static void detect_spacing(struct detection *d, struct trial *best) {
    const struct sample_row *names = &best->rows[best->top.row];
    bool spaced = !d->options->given.ignore_leading_white_space && best->top.role == ROW_NAMES && names->width > 1;
    for (size_t i = 1; spaced && i < names->width; i++)
        spaced = names->cells[i].len > 0 && names->cells[i].data[0] == ' ' &&
                 !is_quoted(names->cells[i], best->raw[best->top.row], best->dialect.quote);
    if (!spaced)
        return;
    struct trial other;
    other.dialect = best->dialect;
    read_sample(d, &other, d->text, d->ends, SAMPLE_ROWS);
    if (spaced_share(&other) <= 0.5)
        return;
    other.dialect.trim_start = true;
    read_sample(d, &other, d->text, d->ends, SAMPLE_ROWS);
    other.top = best->top;
    other.rival = best->rival;
    if (other.count > other.top.row && other.raw[other.top.row].data == best->raw[best->top.row].data)
        *best = other;
}

static int detect(struct detection *d, struct stream *stream, struct grid *grid, struct error *err) {
    struct trial best;
    TRY(skip_to_rows(d->head, d->options, stream, err));
    int64_t loaded = d->request->append_offset - stream->position;
    TRY(sample_stream(d, stream, loaded, &best, err));
    if (best.count == 0 && loaded > 0)
        TRY(sample_stream(d, stream, 0, &best, err));
    if (best.count > 0) {
        detect_spacing(d, &best);
        return settle_columns(d, stream, &best, grid, err);
    }
    if (best.obstacle == CSV_TOO_WIDE)
        return csv_refuse_width(&best.dialect, stream, stream->position, err);
    if (best.obstacle == CSV_OPEN_AT_END)
        return stream_fail(stream, stream->position, err, d->request->as_is ? ERR_BAD_DATA : ERR_CUT,
                           "the file ends inside the quotes of its first row");
    if (d->ends)
        stream_consume(stream, stream->len);
    return 0;
}

int csv_read_head(struct csv_head *head, const struct options *options, const struct read_request *request,
                  struct stream *stream, struct grid *grid, struct error *err) {
    struct detection d = {.head = head, .options = options, .request = request, .known = known_of(request, options)};
    head->has_columns = head->has_header = false;
    head->title_rows = head->preamble.len = head->remembered.len = 0;
    arena_reset(&head->arena);
    int rc = detect(&d, stream, grid, err);
    known_clear(&d.known);
    return rc;
}

static bool has_short_cells(const struct sample_row *row) {
    for (size_t i = 0; i < row->width; i++)
        if (row->cells[i].len > LONGEST_TYPICAL_NAME)
            return false;
    return true;
}

bool csv_is_table(struct csv_head *head, const struct options *options, const struct read_request *request,
                  struct span text, bool ends) {
    if (take_separator_line(head, text) || request->remembered_header)
        return true;
    struct detection d = {head, options, request, known_of(request, options), text, ends};
    struct trial best;
    arena_reset(&head->arena);
    choose_dialect(&d, &best);
    known_clear(&d.known);
    if (best.top.matches > 0)
        return true;
    if (top_width(&best) < 2 || best.agreement < 0.75 || best.top.doubtful_title)
        return false;
    const struct sample_row *top = &best.rows[best.top.row];
    bool prose = spaced_share(&best) > 0.5 && best.dialect.sep.data[0] == ',';
    if (best.top.role == ROW_NAMES)
        return best.top.contrast || (!prose && has_short_cells(top));
    /* Log lines are alike too, and a comma often follows their seconds. */
    return !prose && best.agreement == 1 && top->width > 2 && !strcasestr(request->path, ".log");
}

void csv_head_free(struct csv_head *head) {
    buf_free(&head->preamble);
    buf_free(&head->remembered);
    buf_free(&head->record.storage);
    arena_free(&head->arena);
}
