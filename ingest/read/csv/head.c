#include "ingest/read/csv/head.h"

#include "base/escape.h"
#include "ingest/read/csv/detect.h"
#include "ingest/read/lines.h"

enum { FIRST_SAMPLE = 32 << 10, LARGE_SAMPLE = 1 << 20, ENOUGH_ROWS = 12 };

int csv_refuse_width(const struct csv_dialect *dialect, struct stream *stream, int64_t position, struct error *err) {
    return stream_fail(stream, position, err, ERR_BAD_DATA,
                       "the row has more than %zu fields; raise maxColumns if that is right", dialect->max_fields);
}

/* Samples more and more until there are rows enough. An append is judged by the `loaded` bytes before it. */
static int sample_stream(struct csv_detection *d, struct stream *stream, int64_t loaded, struct csv_trial *best,
                         struct error *err) {
    for (size_t size = FIRST_SAMPLE;; size *= 2) {
        TRY(stream_fill(stream, size + 1, err));
        size_t all = loaded > 0 ? MIN(stream->len, (size_t)loaded) : stream->len;
        bool whole = all <= size && (stream->ends || all == (size_t)loaded);
        d->text = (struct span){stream->data, MIN(all, size)};
        d->ends = whole && (!d->request->growing || all < stream->len);
        csv_choose_dialect(d, best);
        if (whole || best->top.matches > 0 || best->obstacle == CSV_TOO_WIDE || best->count >= ENOUGH_ROWS ||
            (best->count > 0 && size >= LARGE_SAMPLE))
            return 0;
        if (best->count == 0)
            TRY(stream_check_record(stream, stream->position, size, err));
        arena_reset(d->arena);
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

/* A path's header is remembered as its separator, a line feed and its text. True if the first row is as wide. */
static bool fits_remembered(struct csv_detection *d, const struct csv_trial *best, struct csv_trial *names,
                            struct csv_trial *body) {
    const char *remembered = d->request->remembered_header, *text = remembered ? strchr(remembered, '\n') : NULL;
    if (!text || text == remembered)
        return false;
    struct span copy = arena_copy(d->arena, span_of(remembered));
    size_t sep_len = (size_t)(text - remembered);
    names->dialect = best->dialect;
    names->dialect.sep = (struct span){copy.data, sep_len};
    body->dialect = names->dialect;
    csv_read_sample(d, names, (struct span){copy.data + sep_len + 1, copy.len - sep_len - 1}, true, 1);
    csv_read_sample(d, body, d->text, d->ends, 1);
    return names->count && body->count && names->rows->width == body->rows->width &&
           (body->rows->width > 1 || top_width(best) == 1);
}

/* 1 if the file starts with records that belong under the header that its path had, which is then in `names`. */
static int continues_remembered(struct csv_detection *d, const struct csv_trial *best, struct csv_trial *names,
                                struct error *err) {
    const struct table_top *top = &best->top;
    bool has_header =
        top->matches > 0 || (top->role == ROW_NAMES && (top->contrast || top->row > 0 || d->options->given.header));
    struct csv_trial body;
    if ((has_header && !top->records_above) || says_no_header(d->options) || !fits_remembered(d, best, names, &body))
        return 0;
    if (top->records_above)
        return top->records_above > 1 && d->request->may_resume &&
               rows_count_shared_names(names->rows, &best->rows[top->row]) == names->rows->width;
    if (top->role == ROW_DATA)
        return 1;
    /* Words alone could as well be new names, unless the path's last file was taken away from under its producer. */
    size_t shared = rows_count_shared_names(names->rows, body.rows);
    bool stands_out = top->role == ROW_NAMES && best->count > 1 && !top->blends_in;
    if (!d->request->may_resume || 2 * shared > names->rows->width || (stands_out && d->request->append_offset == 0))
        return 0;
    if (shared == 0)
        return 1;
    g_autofree char *shown = row_describe(body.rows);
    return error_set(err, ERR_BAD_DATA,
                     "the first row (%s) could be a header or data; set header=false if it is data, or header=true if "
                     "it names columns",
                     shown);
}

static int use_header(struct csv_head *head, struct csv_detection *d, const struct csv_trial *trial, struct grid *grid,
                      struct error *err) {
    const struct sample_row *row = &trial->rows[trial->top.row];
    struct span raw = trial->raw[trial->top.row];
    buf_append(&head->remembered, trial->dialect.sep.data, trial->dialect.sep.len);
    buf_append_byte(&head->remembered, '\n');
    buf_append(&head->remembered, raw.data, raw.len);
    while (head->named_width > 1 && trim_end(row->cells[head->named_width - 1]).len == 0)
        head->named_width--;
    return header_apply(grid, row->cells, row->width, 0, &d->known, d->options, err);
}

static void keep_titles(struct csv_head *head, const struct csv_trial *trial) {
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

/* A failed download, or an export under the wrong extension, would otherwise add its first line to the columns. */
static int check_is_csv(const struct options *options, const struct stream *stream, struct error *err) {
    static const struct {
        const char *start, *kind;
    } others[] = {{"<!doctype html", "a web page"},
                  {"<html", "a web page"},
                  {"<?xml", "XML"},
                  {"{\"", "JSON"},
                  {"[{\"", "JSON"},
                  {"%PDF-", "a PDF"},
                  {"PAR1\x15", "Parquet"},
                  {"\xd0\xcf\x11\xe0", "an .xls workbook"}};
    for (size_t i = 0; i < G_N_ELEMENTS(others) && !says_no_header(options); i++) {
        size_t len = strlen(others[i].start);
        if (stream->len >= len && g_ascii_strncasecmp((const char *)stream->data, others[i].start, len) == 0)
            return error_set(err, ERR_BAD_DATA,
                             "it starts like %s, not like CSV; have the right file sent, or set `format`, or "
                             "header=false if that is a record",
                             others[i].kind);
    }
    return 0;
}

static int check_top(const struct csv_trial *best, struct stream *stream, size_t len, struct error *err) {
    TRY(stream_check_utf8(stream, len, err));
    const uint8_t *zero = memchr(stream->data, 0, len);
    if (zero && !csv_splits_at_nul(&best->dialect))
        return stream_fail(stream, stream->position + (zero - stream->data), err, ERR_BAD_DATA,
                           "there is a NUL byte, so this is not CSV in UTF-8; set `encoding` (UTF-16LE, perhaps) or "
                           "`format`");
    return stream_check_record(stream, stream->position, best->raw[best->top.row].len, err);
}

static int check_separator(const struct csv_detection *d, const struct csv_trial *best, struct error *err) {
    if (best->spaced_width)
        return error_set(
            err, ERR_BAD_DATA,
            "spaces split the rows into %zu fields; set sep=\\u0020, or format=fixed and `columns` if they "
            "are aligned, or sep=, or format=text if each is one value",
            best->spaced_width);
    const char *missed =
        known_is_one_column(&d->known) && best->top.role != ROW_NAMES ? NULL : csv_missed_separator(best);
    if (!best->rival && !missed)
        return 0;
    g_autofree char *used = escape_excerpt(best->dialect.sep);
    g_autofree char *other = escape_excerpt(missed ? span_of(missed) : (struct span){(const uint8_t *)&best->rival, 1});
    if (missed)
        return error_set(err, ERR_BAD_DATA,
                         "the rows are split by '%s', not '%s'; set `sep`, or `schema` if there is only one column",
                         other, used);
    return error_set(err, ERR_BAD_DATA, "'%s' and '%s' fit equally well as the separator; set `sep`", used, other);
}

static bool converts_fractions(const struct csv_detection *d) {
    const struct field *fields = d->known.fields;
    for (size_t i = 0; fields && i < fields->child_count; i++) {
        enum type_kind kind = fields->children[i]->type.kind;
        if (kind == TYPE_FLOAT || kind == TYPE_DOUBLE || kind == TYPE_DECIMAL)
            return true;
    }
    return d->request->open_new;
}

/* Semicolons are the mark of a decimal comma, beside which 12.500 is twelve and a half thousand. */
static int check_points(struct csv_detection *d, const struct csv_dialect *dialect, struct error *err) {
    if (d->options->locale || !span_equal(dialect->sep, span_of(";")) || !converts_fractions(d))
        return 0;
    struct csv_trial trial;
    trial.dialect = *dialect;
    csv_read_sample(d, &trial, d->text, d->ends, SAMPLE_ROWS);
    struct span doubtful = sample_doubtful_point(trial.rows, trial.count);
    return doubtful.len == 0 ? 0
                             : error_set(err, ERR_BAD_DATA,
                                         "the point in %.*s could mark thousands or decimals; set locale=de-DE for "
                                         "thousands, or locale=en-US for decimals",
                                         SPAN_PRINTF(doubtful));
}

/* One row that is too long and ends with an empty field has probably been shifted. Only its neighbours excuse it. */
static size_t find_usual_width(struct csv_detection *d, const struct csv_trial *best, size_t width) {
    struct csv_trial trial;
    trial.dialect = best->dialect;
    size_t first = best->top.row + 1, alike = 0;
    csv_read_sample(d, &trial, d->text, d->ends, first + 1);
    if (trial.count <= first || trial.rows[first].width <= width)
        return width;
    csv_read_sample(d, &trial, d->text, d->ends, SAMPLE_ROWS);
    for (size_t r = first; r < trial.count; r++)
        alike += trial.rows[r].width == trial.rows[first].width && !trial.rows[r].cells[trial.rows[r].width - 1].data;
    return alike > 1 && 2 * alike > trial.count - first ? trial.rows[first].width : width;
}

static int settle_columns(struct csv_head *head, struct csv_detection *d, struct stream *stream,
                          const struct csv_trial *best, struct grid *grid, struct error *err) {
    const struct sample_row *row = &best->rows[best->top.row];
    struct span raw = best->raw[best->top.row];
    size_t begin = (size_t)(raw.data - stream->data);
    TRY(check_top(best, stream, begin + raw.len, err));
    head->has_columns = true;
    TRY(check_points(d, &best->dialect, err));
    struct csv_trial names;
    int continues = continues_remembered(d, best, &names, err);
    TRY(continues);
    if (continues) {
        head->dialect = names.dialect;
        head->named_width = head->usual_width = names.rows->width;
        return use_header(head, d, &names, grid, err);
    }
    TRY(check_separator(d, best, err));
    struct header_setting setting = {d->options->given.header, d->options->header, "header=true", "header=false",
                                     "set `skipRows` to the number of title lines, such as 1, or to 0 for none"};
    int named = d->options->enforce_schema && best->top.role == ROW_NAMES && !best->top.records_above &&
                        !says_no_header(d->options)
                    ? 1
                    : header_decide(&best->top, row, &d->known, &setting, err);
    TRY(named);
    head->dialect = best->dialect;
    head->has_header = named;
    if (named && best->count == best->top.row + 1 && d->ends)
        head->remark = header_remark_without_rows(&best->top, row, &d->known, &setting);
    head->named_width = row->width;
    head->usual_width = find_usual_width(d, best, row->width);
    keep_titles(head, best);
    TRY(named ? use_header(head, d, best, grid, err)
              : header_apply(grid, NULL, row->width, 0, &d->known, d->options, err));
    const uint8_t *after = raw.data + raw.len;
    stream_consume(stream,
                   named ? begin + raw.len + line_end_at(head->dialect.line_sep, after, stream->data + stream->len)
                         : begin);
    return 0;
}

static int detect(struct csv_head *head, struct csv_detection *d, struct stream *stream, struct grid *grid,
                  struct error *err) {
    struct csv_trial best;
    TRY(skip_to_rows(head, d->options, stream, err));
    TRY(check_is_csv(d->options, stream, err));
    int64_t loaded = d->request->append_offset - stream->position;
    TRY(sample_stream(d, stream, loaded, &best, err));
    if (best.count == 0 && loaded > 0)
        TRY(sample_stream(d, stream, 0, &best, err));
    if (best.count > 0) {
        csv_detect_spacing(d, &best);
        return settle_columns(head, d, stream, &best, grid, err);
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

static struct csv_detection begin_detection(struct csv_head *head, const struct options *options,
                                            const struct read_request *request) {
    arena_reset(&head->arena);
    return (struct csv_detection){.stated = &head->dialect,
                                  .arena = &head->arena,
                                  .record = &head->record,
                                  .options = options,
                                  .request = request,
                                  .known = known_of(request, options)};
}

int csv_read_head(struct csv_head *head, const struct options *options, const struct read_request *request,
                  struct stream *stream, struct grid *grid, struct error *err) {
    struct csv_detection d = begin_detection(head, options, request);
    head->has_columns = head->has_header = false;
    head->remark = NULL;
    head->title_rows = head->preamble.len = head->remembered.len = 0;
    int rc = detect(head, &d, stream, grid, err);
    known_clear(&d.known);
    return rc;
}

bool csv_is_table(struct csv_head *head, const struct options *options, const struct read_request *request,
                  struct span text, bool ends) {
    if (take_separator_line(head, text) || request->remembered_header)
        return true;
    struct csv_detection d = begin_detection(head, options, request);
    d.text = text;
    d.ends = ends;
    bool is_table = csv_looks_like_table(&d);
    known_clear(&d.known);
    return is_table;
}

void csv_head_free(struct csv_head *head) {
    buf_free(&head->preamble);
    buf_free(&head->remembered);
    buf_free(&head->record.storage);
    arena_free(&head->arena);
}
