#include "ingest/read/csv/csv.h"

#include "base/escape.h"
#include "base/job.h"
#include "ingest/read/csv/checks.h"
#include "ingest/read/csv/ends.h"
#include "ingest/read/csv/late_evidence.h"
#include "ingest/read/csv/preamble.h"
#include "ingest/read/csv/record_start.h"
#include "ingest/read/csv/scan.h"
#include "ingest/read/csv/sections.h"
#include "ingest/read/input/encoding.h"
#include "ingest/read/input/lines.h"
#include "ingest/read/output/parts.h"
#include "ingest/read/tabular/closing_rows.h"
#include "ingest/read/tabular/repeated_header.h"
#include "ingest/simd/utf8.h"

#include <inttypes.h>

enum {
    MIN_STEP = 64 << 10,
    MAX_STEP = 1 << 20,
    FEW_ROWS = 128,  /* the step grows until a batch has this many, since each column of a batch has a fixed cost */
    TILE_ROWS = 128, /* rows whose text and index stay in the first cache while their columns are filled */
    GUESS_REACH = 256 << 10,
    UTF16_RUN = 7, /* changes between a NUL and another byte, one after the other */
};

struct csv {
    const struct options *options;
    struct csv_dialect stated;
    struct buf sep, line_sep, empty_value;

    struct stream *stream;
    struct read_facts *facts;
    bool as_is, growing;
    enum late_evidence *late_evidence;
    struct csv_head head;
    struct buf description;
    int64_t stop, append_offset;
    bool starts_append; /* the next row is the first that was appended */
    size_t step;
    bool finished, gave_batch;
    bool in_second_table; /* which secondTable=flag lets a file have */

    struct row_builder builder;
    struct header_search header_search;
    struct csv_index index;
    struct csv_record record;
    size_t at;          /* in the window: where the next record starts */
    size_t nul;         /* in the window: no NUL byte is between `at` and this */
    size_t closing;     /* in the window: where the totals and footnotes start, or SIZE_MAX */
    struct span window; /* that the row builder's rows came from */
    int64_t window_position;
};

static int parse_character(const char *name, const char *text, int *byte, struct error *err) {
    AUTO_BUF value = {0};
    unescape_option(text, &value);
    if (value.len > 1 ||
        (value.len == 1 && (value.data[0] >= 0x80 || line_end_at(span_of(""), value.data, value.data + 1))))
        return error_set(err, ERR_SETTING, "%s: give one ASCII character, or nothing to turn it off", name);
    *byte = value.len && value.data[0] ? value.data[0] : CSV_NONE;
    return 0;
}

static bool holds(struct span text, int byte) {
    return byte != CSV_NONE && text.len && memchr(text.data, byte, text.len);
}

static int parse_options(struct csv *csv, struct error *err) {
    const struct options *options = csv->options;
    struct csv_dialect *d = &csv->stated;
    unescape_option(options->sep, &csv->sep);
    unescape_option(options->line_sep, &csv->line_sep);
    buf_append_text(&csv->empty_value, options->empty_value ? options->empty_value : "");
    *d = (struct csv_dialect){.quoted_lines = options->quoted_lines,
                              .line_sep = buf_span(&csv->line_sep),
                              .multi_line = options->multi_line,
                              .trim_start = options->ignore_leading_white_space,
                              .trim_end = options->ignore_trailing_white_space,
                              .stray_quotes = options->stray_quotes,
                              .max_fields = (size_t)options->max_columns};
    csv_set_separator(d, buf_span(&csv->sep));
    TRY(parse_character("quote", options->quote, &d->quote, err));
    TRY(parse_character("escape", options->escape, &d->escape, err));
    TRY(parse_character("charToEscapeQuoteEscaping", options->escape_escape, &d->escape_escape, err));
    TRY(parse_character("comment", options->comment, &d->comment, err));
    if (d->escape == d->quote)
        d->escape = CSV_NONE;
    if (d->escape_escape == CSV_NONE || d->escape_escape == d->quote)
        d->escape_escape = d->escape;
    if (!utf8_is_valid(d->sep) || !utf8_is_valid(d->line_sep) || !utf8_is_valid(buf_span(&csv->empty_value)))
        return error_set(err, ERR_SETTING, "sep, lineSep and emptyValue must be UTF-8, whatever `encoding` is");
    if (options->sep && d->sep.len == 0)
        return error_set(err, ERR_SETTING, "sep is empty; write a tab as \\t and a space as \\u0020");
    bool ends_line = d->line_sep.len ? holds(d->sep, d->line_sep.data[0]) &&
                                           (d->line_sep.len == 1 || span_equal(d->sep, d->line_sep))
                                     : holds(d->sep, '\n') || holds(d->sep, '\r');
    if (ends_line || holds(d->sep, d->quote) || holds(d->line_sep, d->quote))
        return error_set(err, ERR_SETTING, "sep, lineSep and quote must differ from one another");
    return 0;
}

static void csv_destroy(void *state) {
    struct csv *csv = state;
    buf_free(&csv->sep);
    buf_free(&csv->line_sep);
    buf_free(&csv->empty_value);
    buf_free(&csv->description);
    buf_free(&csv->record.storage);
    buf_free(&csv->header_search.names);
    csv_head_free(&csv->head);
    csv_index_free(&csv->index);
    row_builder_clear(&csv->builder);
    g_free(csv);
}

static bool row_follows_gap(void *state, size_t row) {
    const struct csv *csv = state;
    return csv_follows_gap(&csv->head.dialect, csv->window,
                           (size_t)(csv->builder.positions[row] - csv->window_position));
}

static void close_section(void *state, size_t row) {
    struct csv *csv = state;
    if (csv->options->closing_rows == CLOSING_FLAG)
        csv_close_section((struct csv_rows){&csv->head, &csv->builder, csv->window, csv->window_position}, row);
}

static int csv_create(const struct options *options, void **state, struct error *err) {
    struct csv *csv = g_new0(struct csv, 1);
    csv->options = options;
    csv->header_search = (struct header_search){
        .head = &csv->head.table, .follows_gap = row_follows_gap, .starts_section = close_section, .reader = csv};
    int rc = parse_options(csv, err);
    if (rc < 0)
        csv_destroy(csv);
    else
        *state = csv;
    return rc;
}

struct csv_dialect csv_stated_dialect(const void *state) {
    return ((const struct csv *)state)->stated;
}

bool csv_recognises(void *state, const struct read_request *request, struct span text, bool ends) {
    struct csv *csv = state;
    csv->head.dialect = csv->stated;
    return csv_is_table(&csv->head, csv->options, request, text, ends);
}

static const char *describe(struct csv *csv) {
    const struct csv_head *head = &csv->head;
    struct buf *text = &csv->description;
    text->len = 0;
    buf_append_text(text, "csv");
    if (!head->has_columns)
        return buf_text(text);
    buf_append_text(text, " sep=");
    escape_printable(text, csv_separator_text(&head->dialect));
    buf_append_text(text, head->layout.header_rows     ? " header=true"
                          : head->layout.is_remembered ? DIALECT_REMEMBERED
                                                       : " header=false");
    if (head->layout.header_rows > 1)
        buf_printf(text, " headerRows=%zu", head->layout.header_rows);
    if (head->dialect.quote != '"')
        buf_printf(text, " quote=%.*s", head->dialect.quote != CSV_NONE, &(char){(char)head->dialect.quote});
    if (head->dialect.escape != CSV_NONE)
        buf_printf(text, " escape=%c", head->dialect.escape);
    if (head->dialect.trim_start)
        buf_append_text(text, " ignoreLeadingWhiteSpace=true");
    if (head->dialect.quoted_lines)
        buf_append_text(text, " quotedLines=true");
    if (head->layout.titles)
        buf_printf(text, " titles=%zu", head->layout.titles);
    return buf_text(text);
}

static int csv_open(void *state, const struct read_request *request, struct stream *stream, struct read_facts *facts,
                    struct error *err) {
    struct csv *csv = state;
    csv->stream = stream;
    csv->facts = facts;
    csv->as_is = request->as_is;
    csv->growing = request->growing;
    csv->late_evidence = request->late_evidence;
    csv->stop = INT64_MAX;
    csv->append_offset = request->append_offset;
    csv->starts_append = csv->in_second_table = false;
    csv->step = MIN_STEP;
    csv->head.dialect = csv->stated;
    if (request->part && request->part->sep && csv->stated.sep.len == 0)
        csv->head.dialect.sep = (struct span){(const uint8_t *)&request->part->sep, 1};
    int64_t start = stream->position;
    TRY(csv_read_head(&csv->head, csv->options, request, stream, &csv->builder, err));
    csv->finished = csv->gave_batch = !csv->head.has_columns;
    facts->dialect = describe(csv);
    facts->header = csv->head.remembered.len ? buf_text(&csv->head.remembered) : NULL;
    facts->preamble = csv->head.preamble.len ? buf_text(&csv->head.preamble) : NULL;
    facts->runner_up = csv->head.table.runner_up.len ? buf_text(&csv->head.table.runner_up) : NULL;
    facts->remark = csv->head.table.remark;
    facts->keep_source = facts->remark != NULL;
    facts->appendable = true;
    facts->splittable = csv->head.has_columns && csv->options->second_table == SECOND_TABLE_FAIL;
    facts->begin = facts->end = csv->finished && csv->growing ? start : stream->position;
    return 0;
}

/* Parts meet at a record's first byte, never among the line ends before it. */
static int skip_line_ends(struct csv *csv, struct error *err) {
    struct stream *stream = csv->stream;
    struct span line_sep = csv->head.dialect.line_sep;
    for (size_t len = 1; len > 0; stream_consume(stream, len)) {
        TRY(stream_fill(stream, line_sep.len + 1, err));
        len = line_end_at(line_sep, stream->data, stream->data + stream->len);
    }
    return 0;
}

static int guess_start(struct csv *csv, int64_t begin, struct error *err) {
    struct stream *stream = csv->stream;
    const struct csv_dialect *dialect = &csv->head.dialect;
    TRY(stream_seek(stream, MAX(begin - (int64_t)MAX(dialect->line_sep.len, 1), stream->position), err));
    for (size_t reach = GUESS_REACH;; reach *= 2) {
        TRY(stream_fill(stream, reach, err));
        struct span text = {stream->data, MIN(stream->len, reach)};
        bool ends = stream->ends && text.len == stream->len;
        size_t start = csv_guess_start(dialect, csv->builder.width, text, ends);
        if (start < text.len || ends || reach > (size_t)csv->options->max_record_size) {
            stream_consume(stream, start);
            return 0;
        }
    }
}

static int read_rows(struct csv *csv, struct error *err);

/* Only the rows that were loaded before tell which table an append belongs to. */
static int look_for_second_table(struct csv *csv, int64_t end, struct error *err) {
    for (csv->stop = end; !csv->finished && !csv->in_second_table;)
        TRY(read_rows(csv, err));
    csv->finished = false;
    csv->facts->blank_rows = 0;
    return 0;
}

static int csv_select(void *state, int64_t begin, int64_t end, bool exact, struct error *err) {
    struct csv *csv = state;
    if (csv->head.has_columns && csv->options->second_table == SECOND_TABLE_FLAG && begin > csv->stream->position)
        TRY(look_for_second_table(csv, begin, err));
    csv->stop = end;
    csv->starts_append = begin > 0 && begin == csv->append_offset;
    if (!csv->head.has_columns)
        return 0;
    if (begin > csv->stream->position)
        TRY(exact ? stream_seek(csv->stream, begin, err) : guess_start(csv, begin, err));
    TRY(skip_line_ends(csv, err));
    csv->facts->begin = csv->facts->end = csv->stream->position;
    return 0;
}

static void add_row(struct csv *csv, const struct csv_record *record, size_t width) {
    struct row_builder *builder = &csv->builder;
    row_builder_reserve(builder, 1);
    row_builder_set_texts(builder, record->fields, width);
    const struct table_head *table = &csv->head.table;
    bool is_usual = width == table->record_width || (width <= table->header_width && width >= table->record_width);
    for (size_t i = builder->width; i < width; i++)
        if (record->fields[i].len > 0 ||
            (!is_usual && width > table->record_width && i + 1 == width && !builder->pending_rescue.len))
            row_builder_rescue_unnamed(builder, i, record->fields[i]);
}

static int refuse_record(struct csv *csv, struct span raw, int code, const char *why, const char *advice,
                         struct error *err) {
    g_autofree char *shown = escape_excerpt(raw);
    return stream_fail(csv->stream, csv->stream->position + (int64_t)csv->at, err, code, "%s: \"%s\"; %s", why, shown,
                       advice);
}

/* UTF-16 has a NUL beside each letter of ASCII. */
static bool looks_like_utf16(struct span raw) {
    for (size_t at = 0, run = 0; at + 1 < raw.len; at++)
        if ((run = !raw.data[at] != !raw.data[at + 1] ? run + 1 : 0) == UTF16_RUN)
            return true;
    return false;
}

static int ask_to_read_again(struct csv *csv, enum late_evidence evidence, struct error *err) {
    *csv->late_evidence = evidence;
    return stream_fail(csv->stream, csv->stream->position + (int64_t)csv->at, err, ERR_BAD_DATA,
                       "the quoting is not that of the first rows; set `quote` and `escape`");
}

/* For a record that is not sound. A file that cannot be read another way is refused if it needs backslashes, since
 * they would stay in its other values with no flag. */
static int weigh_record(struct csv *csv, struct span raw, struct error *err) {
    struct stream *stream = csv->stream;
    enum late_evidence so_far = csv->late_evidence ? *csv->late_evidence : LATE_CONTRADICTED;
    struct csv_witness witness = {
        {raw.data, stream->len - csv->at}, raw.len, stream->position + (int64_t)csv->at, stream->ends && !csv->growing};
    enum late_evidence shown = csv_weigh_record(&csv->head, csv->options, so_far, witness, &csv->builder.arena);
    if (shown > so_far)
        return ask_to_read_again(csv, shown, err);
    if (shown == LATE_BACKSLASHES && so_far == LATE_CONTRADICTED && csv->record.strays && !csv->as_is)
        return refuse_record(csv, raw, ERR_BAD_DATA, "a backslash escapes a quote", "set `escape=\\`", err);
    return 0;
}

static int check_record(struct csv *csv, enum csv_outcome outcome, struct span raw, bool has_nul, struct error *err) {
    const struct csv_record *record = &csv->record;
    const struct table_head *table = &csv->head.table;
    /* A short line shows it only with its end, of which the parser has seen one byte. */
    if (has_nul && looks_like_utf16((struct span){raw.data, MIN(raw.len + 4, csv->stream->len - csv->at)}))
        return refuse_record(csv, raw, ERR_BAD_DATA, "the encoding changes to UTF-16 here",
                             "set encoding=" MIXED_ENCODING ", or have all of the file written in one encoding", err);
    if (outcome != CSV_RECORD || record->strays || record->width != table->record_width)
        TRY(weigh_record(csv, raw, err));
    if (record->strays && csv->options->stray_quotes == STRAY_RAISE_ERROR)
        return refuse_record(csv, raw, ERR_BAD_DATA, "a quoted field holds a stray quote",
                             "double it, or set `escape` or unescapedQuoteHandling", err);
    if (outcome == CSV_OPEN_AT_END && !csv->as_is)
        return refuse_record(csv, raw, ERR_CUT, "the file ends inside a quoted field", "send the whole file", err);
    if (outcome == CSV_RECORD && record->width < MIN(table->record_width, table->named_width) &&
        record->next == record->len && !csv->as_is)
        return refuse_record(csv, raw, ERR_CUT, "the last row is short and has no line end",
                             "send the whole file, or set `trailer` if that line is a footer", err);
    return 0;
}

/* Why a record whose fields fill the columns is corrupt all the same; or NULL. */
static const char *find_flaw(struct csv *csv) {
    const struct csv_record *record = &csv->record;
    const struct table_head *table = &csv->head.table;
    const struct options *options = csv->options;
    if (record->strays && !options->given.stray_quotes)
        return "a quoted field holds a stray quote";
    if (record->width < table->named_width ||
        (record->width < table->record_width && table->record_width > table->header_width))
        return "the row has too few fields";
    if (csv->builder.pending_rescue.len && (options->mode != MODE_PERMISSIVE || options->bad_records_path))
        return "the row has too many fields";
    if (csv_is_seldom_quoted(&csv->head.dialect) && !options->given.quote && !csv->head.uses_quotes &&
        csv_swallows_records(&csv->head.dialect, record))
        return "its quotes hold whole records; set `quote=` if they are only text";
    return NULL;
}

static int add_record(struct csv *csv, enum csv_outcome outcome, struct span raw, struct error *err) {
    bool has_nul =
        csv->at + raw.len > csv->nul && !csv_splits_at_nul(&csv->head.dialect) && memchr(raw.data, 0, raw.len);
    TRY(check_record(csv, outcome, raw, has_nul, err));
    const char *unreadable = has_nul                   ? "the row holds NUL bytes"
                             : outcome != CSV_RECORD   ? "a quote is not closed"
                             : csv->at >= csv->closing ? CLOSING_ROW
                                                       : NULL;
    add_row(csv, &csv->record, unreadable ? 0 : csv->record.width);
    const char *flaw = unreadable ? unreadable : find_flaw(csv);
    if (flaw)
        row_builder_mark_corrupt(&csv->builder, raw, flaw);
    row_builder_end_row(&csv->builder, csv->stream->position + (int64_t)csv->at);
    return 0;
}

static bool is_at_stop(const struct csv *csv) {
    return csv->stream->position + (int64_t)csv->at >= csv->stop;
}

/* Takes one record with the full parser. 0 if the window does not hold it all. */
static int take_one(struct csv *csv, struct error *err) {
    struct stream *stream = csv->stream;
    struct span text = {stream->data + csv->at, stream->len - csv->at};
    const struct csv_record *record = &csv->record;
    int64_t position = stream->position + (int64_t)csv->at;
    enum csv_outcome outcome =
        csv_parse(&csv->head.dialect, text, stream->ends && !csv->growing, &csv->builder.arena, &csv->record);
    if (outcome == CSV_UNFINISHED)
        return 0;
    if (outcome == CSV_TOO_WIDE)
        return csv_refuse_width(&csv->head.dialect, stream, position, err);
    TRY(stream_check_record(stream, position, record->len, err));
    struct span raw = {text.data, record->len};
    bool blank = csv_record_is_blank(record) && (csv->builder.width > 1 || record->width != 1 || !record->fields->len);
    csv->facts->blank_rows += blank && record->width > 1;
    if (outcome != CSV_COMMENT && !blank)
        TRY(add_record(csv, outcome, raw, err));
    csv->at += record->next;
    return 1;
}

/* Takes the scanned lines, in tiles, until one stands out. Returns the number of the first line not taken. */
static size_t take_regular(struct csv *csv, size_t origin, size_t line, size_t most_rows) {
    struct csv_index *index = &csv->index;
    const uint8_t *text = csv->stream->data + origin;
    const int64_t position = csv->stream->position + (int64_t)origin;
    const uint32_t *starts = index->starts, *lines = index->lines;
    const size_t width = csv->builder.width, usual = MAX(csv->head.table.record_width, width),
                 stop = (size_t)(csv->stop - position);
    const int comment = csv->head.dialect.comment;
    /* Trimming may leave nothing of a line that starts with an empty field. The full parser tells. */
    const bool trims = csv->head.dialect.trim_start || csv->head.dialect.trim_end;
    uint32_t firsts[TILE_ROWS], first = line ? lines[line - 1] : 0;
    size_t count = 0, room = most_rows - csv->builder.rows;
    for (; line < index->line_count && room > 0; first = lines[line++]) {
        uint32_t next = lines[line], start = starts[first];
        if (starts[next] - start == 1)
            continue;
        bool fits = next - first == usual && starts[next] - starts[first + width] == usual - width &&
                    starts[next] - start > usual &&
                    !(trims && (is_blank(text[start]) || starts[first + 1] - start == 1));
        if (!fits || start >= stop || (comment != CSV_NONE && text[start] == comment))
            break;
        firsts[count++] = first;
        room--;
        if (count == TILE_ROWS) {
            csv_fill(&csv->head.dialect, text, position, index, firsts, count, &csv->builder);
            count = 0;
        }
    }
    csv_fill(&csv->head.dialect, text, position, index, firsts, count, &csv->builder);
    csv->at = origin + starts[first];
    /* The scan takes CRLF for two line ends, and the parser may not. */
    if (first > 0 && csv->head.dialect.line_sep.len == 2 && csv->stream->data[csv->at - 1] == '\r')
        csv->at++;
    return line;
}

/* Takes what one scan finds. 1 if the record at `at` needs the full parser, 0 if it may only run past `view`. */
static int take_scanned(struct csv *csv, size_t view, size_t most_rows, struct error *err) {
    struct csv_index *index = &csv->index;
    size_t origin = csv->at;
    csv_scan(&csv->head.dialect, (struct span){csv->stream->data + origin, view - origin}, index);
    for (size_t line = 0;; line++) {
        line = take_regular(csv, origin, line, most_rows);
        if (line == index->line_count || csv->builder.rows == most_rows || is_at_stop(csv))
            return line == index->line_count && index->stopped;
        TRY(take_one(csv, err));
        /* Only a comment can make the two disagree on where a line ends. */
        if (csv->at < origin + index->starts[index->lines[line]])
            return 1;
    }
}

/* Fills the row builder from the window. 0 if that needs a larger window. */
static int take_window(struct csv *csv, struct error *err) {
    struct stream *stream = csv->stream;
    size_t most_rows = row_builder_row_limit(&csv->builder);
    size_t view = MIN(MIN(stream->len, csv->step), (size_t)csv->options->max_record_size + 1);
    bool scans = csv_can_scan(&csv->head.dialect), is_last = stream->ends && view == stream->len;
    while (csv->at < view && csv->builder.rows < most_rows && !is_at_stop(csv)) {
        if (csv->nul <= csv->at) {
            const uint8_t *nul = memchr(stream->data + csv->at, 0, view - csv->at);
            csv->nul = nul ? (size_t)(nul - stream->data) : view;
        }
        /* Only the full parser sees NULs and closing rows. */
        size_t plain = MIN(csv->nul, csv->closing);
        int odd = scans && plain > csv->at ? take_scanned(csv, plain, most_rows, err) : 1;
        TRY(odd);
        odd |= plain < view;
        if (csv->at >= view || csv->builder.rows == most_rows || is_at_stop(csv) || (!odd && !is_last && csv->at > 0))
            break;
        int taken = take_one(csv, err);
        TRY(taken);
        if (!taken)
            return csv->at > 0;
    }
    return 1;
}

static int check_field_lengths(struct csv *csv, const struct column *column, struct error *err) {
    int64_t most = csv->options->max_chars_per_column;
    for (size_t row = 0; row < csv->builder.rows; row++) {
        struct span text = column->spans[row];
        if (column->tags[row] == TAG_NULL || text.len <= (size_t)most)
            continue;
        int64_t characters = 0;
        for (size_t i = 0; i < text.len; i++)
            characters += (text.data[i] & 0xc0) != 0x80;
        if (characters > most)
            return stream_fail(csv->stream, csv->builder.positions[row], err, ERR_BAD_DATA,
                               "a field has more than %" PRId64 " characters; raise maxCharsPerColumn", most);
    }
    return 0;
}

static int apply_value_options(struct csv *csv, struct error *err) {
    struct row_builder *builder = &csv->builder;
    if (csv->options->null_value)
        row_builder_apply_null_value(builder, csv->options->null_value);
    for (size_t i = 0; csv->options->max_chars_per_column >= 0 && i < builder->width; i++)
        TRY(check_field_lengths(csv, builder->columns[i], err));
    for (size_t i = 0; csv->empty_value.len && i < builder->width; i++)
        for (size_t row = 0; row < builder->rows; row++)
            if (builder->columns[i]->tags[row] != TAG_NULL && builder->columns[i]->spans[row].len == 0)
                builder->columns[i]->spans[row] = buf_span(&csv->empty_value);
    return 0;
}

static void flag_second_table(struct csv *csv, size_t first) {
    csv->in_second_table = true;
    for (size_t row = first; row < csv->builder.rows; row++) {
        size_t offset = (size_t)(csv->builder.positions[row] - csv->window_position);
        struct span rest = {csv->window.data + offset, csv->window.len - offset};
        csv_parse(&csv->head.dialect, rest, true, &csv->builder.arena, &csv->record);
        row_builder_make_corrupt(&csv->builder, row, (struct span){rest.data, csv->record.len},
                                 "it belongs to a second table");
    }
}

static int sift_headers(struct csv *csv, struct error *err) {
    if (!csv->head.remembered.len || csv->options->enforce_schema || csv->builder.rows == 0)
        return 0;
    if (csv->in_second_table) {
        flag_second_table(csv, 0);
        return 0;
    }
    if (csv->at < csv->window.len)
        close_section(csv, csv->builder.rows);
    for (ssize_t row; (row = repeated_headers_remove(&csv->header_search, &csv->builder, csv->starts_append)) >= 0;) {
        if (csv->options->second_table == SECOND_TABLE_FAIL)
            return stream_fail(csv->stream, csv->builder.positions[row], err, ERR_BAD_DATA,
                               SECOND_HEADER "; set secondTable=flag to keep the lines from here on as corrupt "
                                             "records, or enforceSchema=true if it is data");
        flag_second_table(csv, (size_t)row);
    }
    csv->starts_append = false;
    return 0;
}

/* One step through the stream, which may find no row. */
static int step(struct csv *csv, struct error *err) {
    struct stream *stream = csv->stream;
    TRY(stream_fill(stream, csv->step + CSV_CLOSING_REACH, err));
    csv->at = csv->nul = 0;
    csv->window = (struct span){stream->data, stream->len};
    csv->window_position = stream->position;
    csv->closing = SIZE_MAX;
    if (stream->ends && stream->len < csv->step + CSV_CLOSING_REACH && !csv->growing &&
        csv->options->closing_rows == CLOSING_FLAG)
        csv->closing = csv_find_closing_rows(&csv->head, csv->window, stream->position == csv->head.first_record);
    int progress = is_at_stop(csv) ? 1 : take_window(csv, err);
    /* Text in another encoding misleads the parser, so that is the first thing to report. */
    if (progress == ERR_CUT)
        TRY(stream_check_utf8(stream, stream->len, err));
    TRY(progress);
    if (csv->late_evidence && *csv->late_evidence == LATE_APOSTROPHES &&
        csv_opens_field(&csv->head.dialect, (struct span){stream->data, csv->at}, '"'))
        return ask_to_read_again(csv, LATE_CONTRADICTED, err);
    if (!progress && !stream->ends)
        return stream_grow(stream, err);
    TRY(stream_check_utf8(stream, csv->at, err));
    stream_consume(stream, csv->at);
    if (csv->builder.rows == 0 && stream->position >= csv->stop)
        TRY(skip_line_ends(csv, err));
    csv->finished = !progress || (stream->ends && stream->len == 0) || (csv->builder.rows == 0 && csv->at == 0);
    csv->facts->end = stream->position;
    return 0;
}

static int read_rows(struct csv *csv, struct error *err) {
    row_builder_begin(&csv->builder);
    TRY(step(csv, err));
    return sift_headers(csv, err);
}

static int csv_next(void *state, const struct column_batch **batch, struct error *err) {
    struct csv *csv = state;
    if (csv->finished && csv->gave_batch)
        return 0;
    do
        TRY(read_rows(csv, err));
    while (csv->builder.rows == 0 && !csv->finished);
    if (csv->builder.rows == 0 && csv->gave_batch)
        return 0;
    if (csv->builder.rows < MIN(FEW_ROWS, row_builder_row_limit(&csv->builder)))
        csv->step = MIN(2 * csv->step, MAX_STEP);
    TRY(apply_value_options(csv, err));
    csv->gave_batch = true;
    *batch = row_builder_finish(&csv->builder);
    return 1;
}

const struct format_reader csv_reader = {
    .name = "csv",
    .input = INPUT_TEXT,
    .create = csv_create,
    .destroy = csv_destroy,
    .open = csv_open,
    .select = csv_select,
    .next = csv_next,
};
