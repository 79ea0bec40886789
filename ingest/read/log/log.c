/* Text under `pattern` or `recordStart`. A record is a line and, with `recordStart`, the lines after it that start
 * none. So the last record of a log that is still open is not whole until the next one begins. */
#include "ingest/json/shred.h"
#include "ingest/read/format.h"
#include "ingest/read/input/lines.h"
#include "ingest/read/log/logfmt.h"
#include "ingest/read/log/pattern.h"
#include "ingest/simd/utf8.h"

enum { STEP = 128 << 10 };

struct log {
    const struct options *options;
    struct buf line_sep, preamble, json;
    struct regex record_start;
    struct log_pattern pattern;
    struct shredder *shredder; /* for logfmt, whose records name their own columns */
    struct row_builder builder;

    const struct read_request *request;
    struct read_facts *facts;
    struct lines lines;
    size_t rows;
};

static void log_destroy(void *state) {
    struct log *log = state;
    regex_free(&log->record_start);
    log_pattern_free(&log->pattern);
    g_clear_pointer(&log->shredder, shredder_free);
    row_builder_clear(&log->builder);
    buf_free(&log->line_sep);
    buf_free(&log->preamble);
    buf_free(&log->json);
    g_free(log);
}

static int parse_options(struct log *log, struct error *err) {
    const struct options *options = log->options;
    unescape_option(options->line_sep, &log->line_sep);
    log->lines.sep = buf_span(&log->line_sep);
    if (options->whole_text && (options->pattern || options->record_start))
        return error_set(err, ERR_SETTING, "wholeText makes one row of a file; unset it, or `pattern` and recordStart");
    if (options->record_start)
        TRY(regex_compile(&log->record_start, "recordStart", options->record_start, true, err));
    if (options->pattern && g_ascii_strcasecmp(options->pattern, "logfmt") == 0)
        log->shredder = shredder_new(options, NAMING_XML);
    else if (options->pattern && g_ascii_strcasecmp(options->pattern, "w3c") != 0)
        return log_pattern_compile(&log->pattern, options, &log->builder, err);
    row_builder_set_columns(&log->builder, (struct span[]){span_of("value")}, &(struct type){.kind = TYPE_STRING}, 1);
    return 0;
}

static int log_create(const struct options *options, void **state, struct error *err) {
    struct log *log = g_new0(struct log, 1);
    log->options = options;
    int rc = parse_options(log, err);
    if (rc < 0)
        log_destroy(log);
    else
        *state = log;
    return rc;
}

static int log_open(void *state, const struct read_request *request, struct stream *stream, struct read_facts *facts,
                    struct error *err) {
    struct log *log = state;
    log->request = request;
    log->facts = facts;
    log->preamble.len = 0;
    lines_open(&log->lines, stream, request->growing);
    log_clock_set(&log->pattern.clock, request->modified);
    if (log->shredder)
        shredder_begin_file(log->shredder, request->known, request->open_new);
    TRY(lines_skip(stream, log->lines.sep, log->options->skip_rows, &log->preamble, err));
    facts->preamble = log->preamble.len ? buf_text(&log->preamble) : NULL;
    facts->appendable = facts->splittable = true;
    facts->begin = facts->end = stream->position;
    return 0;
}

/* The line at `at`, which is in the window. False if more text could change it. */
static bool find_line(const struct log *log, const uint8_t *at, struct span *line, const uint8_t **next) {
    const struct stream *stream = log->lines.stream;
    const uint8_t *end = stream->data + stream->len, *stop = line_find_end(log->lines.sep, at, end);
    *line = (struct span){at, (size_t)(stop - at)};
    *next = stop + line_end_at(log->lines.sep, stop, end);
    return line_is_terminated(stream, log->lines.sep, stop) || (stream->ends && !log->lines.growing);
}

/* 1 if the line starts a record. A regular expression must not see text that is not UTF-8. */
static int starts_record(struct log *log, struct span line, struct error *err) {
    struct stream *stream = log->lines.stream;
    if (!utf8_is_valid(line))
        return stream_check_utf8(stream, (size_t)(line.data - stream->data) + line.len, err);
    enum regex_outcome outcome = regex_match(&log->record_start, line);
    if (outcome == REGEX_GAVE_UP)
        request_count_step(log->request);
    return outcome != REGEX_NO_MATCH;
}

/* 1 and the record that starts the window, with its length up to the next; 0 if more text could change it. */
static int find_record(struct log *log, struct span *record, size_t *len, struct error *err) {
    struct stream *stream = log->lines.stream;
    const uint8_t *next, *after, *end = stream->data + stream->len;
    if (stream->len == 0 || !find_line(log, stream->data, record, &next))
        return 0;
    for (struct span line; log->record_start.code && (next < end || !stream->ends || log->lines.growing);
         next = after) {
        if (next == end || !find_line(log, next, &line, &after))
            return 0;
        int starts = starts_record(log, line, err);
        TRY(starts);
        if (starts)
            break;
        if (!line_is_empty(line))
            record->len = (size_t)(line.data - record->data) + line.len;
    }
    *len = (size_t)(next - stream->data);
    TRY(stream_check_record(stream, stream->position, record->len, err));
    TRY(stream_check_utf8(stream, record->len, err));
    return 1;
}

/* Like find_record, with as large a window as that takes. 0 at the end. */
static int hold_record(struct log *log, struct span *record, size_t *len, struct error *err) {
    struct stream *stream = log->lines.stream;
    TRY(stream_fill(stream, STEP, err));
    for (;;) {
        int rc = find_record(log, record, len, err);
        if (rc != 0 || stream->ends)
            return rc;
        TRY(stream_grow(stream, err));
    }
}

static int log_select(void *state, int64_t begin, int64_t end, bool exact, struct error *err) {
    struct log *log = state;
    struct stream *stream = log->lines.stream;
    bool may_be_within = !exact && begin > stream->position && log->record_start.code;
    TRY(lines_select(&log->lines, begin, end, exact, err));
    struct span record, line;
    const uint8_t *next;
    size_t len;
    int found = may_be_within ? hold_record(log, &record, &len, err) : 0;
    TRY(found);
    if (found && find_line(log, record.data, &line, &next) && starts_record(log, line, err) == 0)
        stream_consume(stream, len);
    log->facts->begin = log->facts->end = stream->position;
    return 0;
}

static int add_logfmt(struct log *log, struct span record, int64_t position, struct error *err) {
    int outcome = logfmt_to_json(record, &log->json)
                      ? shredder_add_copy(log->shredder, buf_span(&log->json), position, err)
                      : SHRED_NOT_STRICT;
    if (outcome < 0)
        return error_prefix(err, outcome, "line %" G_GINT64_FORMAT, stream_line(log->lines.stream, position));
    if (outcome == SHRED_NOT_STRICT)
        outcome = shredder_add_corrupt(log->shredder, record, position, "the record is not logfmt");
    return outcome == SHRED_ADDED;
}

/* 1, or 0 if the batch is full. */
static int add_record(struct log *log, struct span record, struct error *err) {
    struct row_builder *builder = &log->builder;
    int64_t position = log->lines.stream->position;
    if (log->shredder)
        return add_logfmt(log, record, position, err);
    row_builder_reserve(builder, 1);
    if (!log->pattern.columns) {
        row_builder_set_text(builder, 0, record);
        row_builder_end_row(builder, position);
    } else if (log_pattern_add(&log->pattern, record, position, builder) == REGEX_GAVE_UP) {
        request_count_step(log->request);
    }
    return 1;
}

/* Only the batch's first record may move the window, since the others point into it. */
static int take_records(struct log *log, struct error *err) {
    struct stream *stream = log->lines.stream;
    size_t most = row_builder_row_limit(&log->builder), len;
    for (size_t taken = 0; log->rows < most && (taken < STEP || !log->rows) && stream->position < log->lines.stop;
         taken += len) {
        struct span record;
        int rc = log->rows ? find_record(log, &record, &len, err) : hold_record(log, &record, &len, err);
        if (rc > 0 && !line_is_empty(record) && (rc = add_record(log, record, err)) > 0)
            log->rows++;
        if (rc <= 0)
            return rc;
        stream_consume(stream, len);
    }
    return 0;
}

static int log_next(void *state, const struct column_batch **batch, struct error *err) {
    struct log *log = state;
    log->rows = 0;
    row_builder_begin(&log->builder);
    if (log->shredder)
        shredder_begin_batch(log->shredder);
    TRY(take_records(log, err));
    log->facts->end = log->lines.stream->position;
    if (log->rows == 0)
        return 0;
    if (log->options->null_value)
        row_builder_apply_null_value(&log->builder, log->options->null_value);
    *batch = log->shredder ? shredder_end_batch(log->shredder) : row_builder_finish(&log->builder);
    return 1;
}

const struct format_reader log_reader = {
    .name = "log",
    .input = INPUT_TEXT,
    .create = log_create,
    .destroy = log_destroy,
    .open = log_open,
    .select = log_select,
    .next = log_next,
};
