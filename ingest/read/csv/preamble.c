#include "ingest/read/csv/preamble.h"

#include "ingest/read/csv/checks.h"
#include "ingest/read/csv/late_evidence.h"
#include "ingest/read/input/lines.h"

enum { FIRST_SAMPLE = 64 << 10, LARGE_SAMPLE = 1 << 20, ENOUGH_ROWS = 12, MAX_TYPICAL_NAME = 64 };

/* Samples more and more until there are rows enough. An append is judged by the `loaded` bytes before it. */
static int sample_stream(struct csv_detection *d, struct stream *stream, int64_t loaded, bool growing,
                         struct error *err) {
    for (size_t size = FIRST_SAMPLE;; size *= 2) {
        TRY(stream_fill(stream, size + 1, err));
        size_t all = loaded > 0 ? MIN(stream->len, (size_t)loaded) : stream->len;
        bool whole = all <= size && (stream->ends || all == (size_t)loaded);
        d->text = (struct span){stream->data, MIN(all, size)};
        d->ends = whole && (!growing || all < stream->len);
        d->rules.is_append = loaded > 0;
        csv_rank_dialects(d);
        size_t count = d->best->sample.count;
        if (whole || d->best->ranking.best.matches > 1 || d->best->obstacle == CSV_TOO_WIDE || count >= ENOUGH_ROWS ||
            (count > 0 && size >= LARGE_SAMPLE))
            return 0;
        if (count == 0)
            TRY(stream_check_record(stream, stream->position, size, err));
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

static void recall_header(struct csv_detection *d, const char *remembered) {
    const char *names = remembered ? strchr(remembered, '\n') : NULL;
    if (!names || names == remembered)
        return;
    struct span copy = arena_copy(d->arena, span_of(remembered));
    struct span sep = {copy.data, (size_t)(names - remembered)};
    struct csv_reading reading;
    reading.dialect = *d->stated;
    csv_set_separator(&reading.dialect, sep);
    csv_read_rows(d, &reading, (struct span){copy.data + sep.len + 1, copy.len - sep.len - 1}, true, 1);
    if (reading.sample.count > 0) {
        d->remembered_sep = sep;
        d->remembered = reading.sample.rows[0];
    }
}

/* The names are written so that the stated dialect reads them, whatever was detected beside the separator. */
static void remember_header(struct csv_head *head, struct csv_detection *d) {
    struct buf *out = &head->remembered;
    const struct csv_dialect *dialect = &d->best->dialect;
    struct span sep = csv_separator_text(dialect), line = d->best->lines[head->layout.titles];
    buf_append(out, sep.data, strnlen((const char *)sep.data, sep.len));
    buf_append_byte(out, '\n');
    if (head->layout.header_rows == 1 && !head->layout.lacks_first_name && dialect->quote == d->stated->quote &&
        dialect->escape == d->stated->escape && !dialect->quoted_lines && !dialect->trim_start) {
        buf_append(out, line.data, line.len);
        return;
    }
    struct cell_row names = layout_names(&d->best->sample, &head->layout, d->arena);
    uint8_t quote = (uint8_t)d->stated->quote;
    for (size_t i = 0; i < names.width; i++) {
        buf_append(out, dialect->sep.data, i ? dialect->sep.len : 0);
        buf_append(out, &quote, d->stated->quote != CSV_NONE);
        for (const uint8_t *at = names.cells[i].data; at && at < names.cells[i].data + names.cells[i].len; at++) {
            buf_append(out, at, *at == d->stated->quote);
            buf_append_byte(out, *at);
        }
        buf_append(out, &quote, d->stated->quote != CSV_NONE);
    }
}

static void keep_titles(struct csv_head *head, const struct csv_reading *reading) {
    struct span sep = reading->dialect.sep;
    for (size_t r = 0; r < head->layout.first_record; r++) {
        struct span line = reading->lines[r];
        /* A spreadsheet pads a title to the table's width. */
        while (line.len >= sep.len && memcmp(line.data + line.len - sep.len, sep.data, sep.len) == 0)
            line.len -= sep.len;
        if (r < head->layout.titles || r >= head->layout.titles + head->layout.header_rows)
            preamble_add(&head->preamble, line);
    }
}

/* The cheapest reading that gives other records than the best: in the same dialect, or in another. */
static void find_rivals(struct csv_detection *d, struct stream *stream, struct table_reading rivals[static 2]) {
    const struct csv_reading *best = d->best, *second = best;
    const struct table_layout *layout = &best->ranking.runner_up;
    for (const struct csv_reading *other = d->readings; other; other = other->next) {
        bool same_sep = span_equal(other->dialect.sep, best->dialect.sep);
        if (other->ranking.best.cost < layout->cost &&
            other->ranking.best.fingerprint != best->ranking.best.fingerprint &&
            (other->ranking.best.record_width > 1 || best->ranking.best.record_width > 1) &&
            !(same_sep && other->dialect.trim_start != best->dialect.trim_start)) {
            second = other;
            layout = &other->ranking.best;
        }
    }
    rivals[0] = (struct table_reading){.sample = &best->sample, .layout = &best->ranking.best};
    rivals[1] = (struct table_reading){.sample = &second->sample, .layout = layout};
    for (size_t i = 0; i < 2 && layout_is_close(rivals[0].layout, layout); i++) {
        const struct csv_reading *own = i ? second : best, *rival = i ? best : second;
        rivals[i].skip_rows =
            stream_line(stream, stream->position + (own->lines[rivals[i].layout->titles].data - stream->data)) - 1;
        rivals[i].dialect = second != best ? csv_dialect_options(&own->dialect, &rival->dialect, d->arena) : NULL;
    }
}

static int settle_columns(struct csv_head *head, struct csv_detection *d, const struct read_request *request,
                          struct stream *stream, struct row_builder *builder, struct error *err) {
    const struct csv_reading *best = d->best;
    const struct table_layout *layout = &best->ranking.best;
    struct span last = best->lines[MAX(layout->first_record, layout->titles + 1) - 1];
    const uint8_t *after = last.data + last.len;
    TRY(csv_check_text(&best->dialect, stream, (size_t)(after - stream->data), err));
    if (d->stated->sep.len && !span_equal(d->stated->sep, best->dialect.sep))
        return error_set(
            err, ERR_BAD_DATA,
            "`sep` splits no row, but another character does; set %s, or `schema` if there is only one column",
            csv_dialect_options(&best->dialect, d->stated, d->arena));
    TRY(csv_check_points(d, request->open_new, err));
    struct table_reading rivals[2];
    find_rivals(d, stream, rivals);
    struct header_request how = {.request = request,
                                 .options = d->options,
                                 .rules = &d->rules,
                                 .arena = d->arena,
                                 .remembered = &d->remembered,
                                 .has_all_rows = d->ends};
    TRY(header_settle(&how, rivals[0], rivals[1], builder, &head->table, err));
    head->has_columns = true;
    head->uses_quotes = best->uses_quotes;
    head->layout = *layout;
    keep_titles(head, best);
    if (layout->is_remembered)
        buf_append_text(&head->remembered, request->remembered_header);
    else if (layout->header_rows)
        remember_header(head, d);
    head->detected = best->dialect;
    head->dialect = csv_revised_dialect(best->dialect, request->late_evidence ? *request->late_evidence : LATE_NONE);
    head->sampled = stream->position + (int64_t)csv_sampled_length(d, best);
    head->examined = stream->position + (int64_t)d->text.len;
    after = layout->header_rows ? after + line_end_at(head->dialect.line_sep, after, stream->data + stream->len)
                                : last.data;
    stream_consume(stream, (size_t)(after - stream->data));
    head->first_record = stream->position;
    return 0;
}

static int detect(struct csv_head *head, struct csv_detection *d, const struct read_request *request,
                  struct stream *stream, struct row_builder *builder, struct error *err) {
    TRY(skip_to_rows(head, d->options, stream, err));
    if (d->rules.header_rows != 0)
        TRY(csv_check_format(stream, err));
    recall_header(d, request->remembered_header);
    int64_t loaded = request->append_offset - stream->position;
    TRY(sample_stream(d, stream, loaded, request->growing, err));
    if (d->best->sample.count == 0 && loaded > 0)
        TRY(sample_stream(d, stream, 0, request->growing, err));
    if (d->best->sample.count > 0)
        return settle_columns(head, d, request, stream, builder, err);
    if (d->best->obstacle == CSV_TOO_WIDE)
        return csv_refuse_width(&d->best->dialect, stream, stream->position, err);
    if (d->best->obstacle == CSV_OPEN_AT_END)
        return stream_fail(stream, stream->position, err, request->as_is ? ERR_BAD_DATA : ERR_CUT,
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
                                  .path = request->path,
                                  .rules = layout_rules_of(request, options)};
}

int csv_read_head(struct csv_head *head, const struct options *options, const struct read_request *request,
                  struct stream *stream, struct row_builder *builder, struct error *err) {
    struct csv_detection d = begin_detection(head, options, request);
    head->has_columns = false;
    head->table.remark = NULL;
    head->preamble.len = head->remembered.len = head->table.runner_up.len = 0;
    int rc = detect(head, &d, request, stream, builder, err);
    known_columns_clear(&d.rules.known);
    return rc;
}

static bool is_plainly_a_table(const struct csv_reading *reading, bool is_log) {
    const struct table_layout *layout = &reading->ranking.best;
    const struct cell_row *top = &reading->sample.rows[layout->titles];
    size_t records = reading->sample.count - layout->first_record, longest = 0;
    if (layout->matches > 0 || layout->record_width < 2 || 4 * layout->ragged > records || top->width < 2)
        return layout->matches > 0;
    if (reading->dialect.sep.data[0] == ' ')
        return layout->has_contrast && top->width > 2 && records > 1 && layout->ragged == 0 &&
               (!is_log || top->is_announced);
    for (size_t i = 0; i < top->width; i++)
        longest = MAX(longest, top->cells[i].len);
    bool is_prose = reading->dialect.sep.data[0] == ',' &&
                    (reading->dialect.trim_start || trim_start(top->cells[1]).len < top->cells[1].len);
    if (layout->header_rows)
        return layout->has_contrast || (!is_prose && longest <= MAX_TYPICAL_NAME && top->width == layout->record_width);
    /* Log lines are alike too, and a comma often follows their seconds. */
    return !is_prose && layout->ragged + layout->titles == 0 && top->width > 2 && !is_log;
}

bool csv_is_table(struct csv_head *head, const struct options *options, const struct read_request *request,
                  struct span text, bool ends) {
    if (take_separator_line(head, text) || request->remembered_header)
        return true;
    struct csv_detection d = begin_detection(head, options, request);
    d.text = text;
    d.ends = ends;
    d.only_common_separators = true;
    csv_rank_dialects(&d);
    known_columns_clear(&d.rules.known);
    return d.best->sample.count > 0 && is_plainly_a_table(d.best, path_has_extension(request->path, ".log"));
}

void csv_head_free(struct csv_head *head) {
    buf_free(&head->preamble);
    buf_free(&head->remembered);
    buf_free(&head->table.runner_up);
    buf_free(&head->record.storage);
    arena_free(&head->arena);
}
