#include "ingest/read/csv/preamble.h"

#include "ingest/read/csv/checks.h"
#include "ingest/read/csv/late_evidence.h"
#include "ingest/read/input/lines.h"

enum { FIRST_SAMPLE = 64 << 10, LARGE_SAMPLE = 1 << 20, ENOUGH_ROWS = 12, MAX_TYPICAL_NAME = 64 };

/* Samples more and more until there are rows enough. An append is judged by the `loaded` bytes before it. */
static int sample_stream(struct csv_detection *d, struct stream *stream, int64_t loaded, struct error *err) {
    for (size_t size = FIRST_SAMPLE;; size *= 2) {
        TRY(stream_fill(stream, size + 1, err));
        size_t all = loaded > 0 ? MIN(stream->len, (size_t)loaded) : stream->len;
        bool whole = all <= size && (stream->ends || all == (size_t)loaded);
        d->text = (struct span){stream->data, MIN(all, size)};
        d->ends = d->rules.has_all_rows = whole && (!d->rules.request->growing || all < stream->len);
        d->rules.is_append = loaded > 0;
        csv_rank_dialects(d);
        const struct table_layout *best = d->ranking.best;
        size_t count = best ? best->sample->count : 0;
        if (whole || (best ? csv_reading_of(best) : d->first)->obstacle == CSV_TOO_WIDE || count >= ENOUGH_ROWS ||
            (best && (best->matches >= MIN(best->record_width, 2) || size >= LARGE_SAMPLE)))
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

/* The names are written so that the stated dialect reads them, whatever was detected beside the separator. */
static void remember_header(struct buf *out, const struct table_layout *layout, const struct csv_dialect *stated) {
    const struct csv_reading *reading = csv_reading_of(layout);
    const struct csv_dialect *dialect = &reading->dialect;
    struct span sep = csv_separator_text(dialect), line = reading->lines[layout->titles];
    buf_append(out, sep.data, strnlen((const char *)sep.data, sep.len));
    buf_append_byte(out, '\n');
    if (layout->names.cells == reading->sample.rows[layout->titles].cells && dialect->quote == stated->quote &&
        dialect->escape == stated->escape && !dialect->quoted_lines && !dialect->trim_start) {
        buf_append(out, line.data, line.len);
        return;
    }
    uint8_t quote = (uint8_t)stated->quote;
    for (const struct span *name = layout->names.cells; name < layout->names.cells + layout->names.width; name++) {
        buf_append(out, dialect->sep.data, name > layout->names.cells ? dialect->sep.len : 0);
        buf_append(out, &quote, stated->quote != CSV_NONE);
        for (size_t i = 0; i < name->len; i++) {
            buf_append(out, &quote, name->data[i] == stated->quote);
            buf_append_byte(out, name->data[i]);
        }
        buf_append(out, &quote, stated->quote != CSV_NONE);
    }
}

static void keep_titles(struct buf *preamble, const struct table_layout *layout) {
    struct span sep = csv_reading_of(layout)->dialect.sep;
    for (size_t r = 0; r < layout->first_record; r++) {
        struct span line = csv_reading_of(layout)->lines[r];
        /* A spreadsheet pads a title to the table's width. */
        while (line.len >= sep.len && memcmp(line.data + line.len - sep.len, sep.data, sep.len) == 0)
            line.len -= sep.len;
        if (r < layout->titles || r >= layout->titles + layout->header_rows)
            preamble_add(preamble, line);
    }
}

static void find_options(struct table_layout *layout, const struct table_layout *rival, struct stream *stream,
                         struct arena *arena) {
    const struct csv_reading *own = csv_reading_of(layout), *other = csv_reading_of(rival);
    layout->skip_rows = stream_line(stream, stream->position + (own->lines[layout->titles].data - stream->data)) - 1;
    layout->dialect = own != other ? csv_dialect_options(&own->dialect, &other->dialect, arena) : NULL;
}

static int settle_columns(struct csv_head *head, struct csv_detection *d, struct stream *stream,
                          struct row_builder *builder, struct error *err) {
    const struct read_request *request = d->rules.request;
    const struct table_layout *layout = d->ranking.best;
    const struct csv_reading *best = csv_reading_of(layout);
    struct span last = best->lines[MAX(layout->first_record, layout->titles + 1) - 1];
    const uint8_t *after = last.data + last.len;
    TRY(csv_check_text(&best->dialect, stream, (size_t)(after - stream->data), err));
    if (d->stated->sep.len && !span_equal(d->stated->sep, best->dialect.sep))
        return error_set(
            err, ERR_BAD_DATA,
            "`sep` splits no row, but another character does; set %s, or `schema` if there is only one column",
            csv_dialect_options(&best->dialect, d->stated, &head->arena));
    TRY(csv_check_points(d, err));
    if (ranking_is_close(d->ranking)) {
        find_options(d->ranking.best, d->ranking.runner_up, stream, &head->arena);
        find_options(d->ranking.runner_up, d->ranking.best, stream, &head->arena);
    }
    TRY(header_settle(&d->rules, d->ranking, builder, &head->table, err));
    head->has_columns = true;
    head->uses_quotes = best->uses_quotes;
    head->layout = *layout;
    keep_titles(&head->preamble, layout);
    if (layout->is_remembered)
        buf_append_text(&head->remembered, request->remembered_header);
    else if (layout->header_rows)
        remember_header(&head->remembered, layout, d->stated);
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

static void end_detection(struct csv_detection *d) {
    known_columns_clear(&d->rules.known);
}

#define AUTO_DETECTION __attribute__((cleanup(end_detection))) struct csv_detection

static struct csv_detection begin_detection(struct csv_head *head, const struct options *options,
                                            const struct read_request *request) {
    arena_reset(&head->arena);
    return (struct csv_detection){layout_rules_of(request, options, &head->arena), .stated = &head->dialect,
                                  .record = &head->record, .first = &head->reading};
}

int csv_read_head(struct csv_head *head, const struct options *options, const struct read_request *request,
                  struct stream *stream, struct row_builder *builder, struct error *err) {
    AUTO_DETECTION d = begin_detection(head, options, request);
    head->has_columns = false;
    head->table.remark = NULL;
    head->preamble.len = head->remembered.len = head->table.runner_up.len = 0;
    TRY(skip_to_rows(head, options, stream, err));
    if (d.rules.header_rows != 0)
        TRY(csv_check_format(stream, err));
    int64_t loaded = request->append_offset - stream->position;
    TRY(sample_stream(&d, stream, loaded, err));
    if (!d.ranking.best && loaded > 0)
        TRY(sample_stream(&d, stream, 0, err));
    if (d.ranking.best)
        return settle_columns(head, &d, stream, builder, err);
    if (d.first->obstacle == CSV_TOO_WIDE)
        return csv_refuse_width(&d.first->dialect, stream, stream->position, err);
    if (d.first->obstacle == CSV_OPEN_AT_END)
        return stream_fail(stream, stream->position, err, request->as_is ? ERR_BAD_DATA : ERR_CUT,
                           "the file ends inside the quotes of its first row");
    if (d.ends)
        stream_consume(stream, stream->len);
    return 0;
}

static bool is_plainly_a_table(const struct table_layout *layout, bool is_log) {
    const struct csv_reading *reading = csv_reading_of(layout);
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
    AUTO_DETECTION d = begin_detection(head, options, request);
    d.text = text;
    d.ends = ends;
    d.only_common_separators = true;
    csv_rank_dialects(&d);
    return d.ranking.best && is_plainly_a_table(d.ranking.best, path_has_extension(request->path, ".log"));
}

void csv_head_free(struct csv_head *head) {
    buf_free(&head->preamble);
    buf_free(&head->remembered);
    buf_free(&head->table.runner_up);
    buf_free(&head->record.storage);
    arena_free(&head->arena);
}
