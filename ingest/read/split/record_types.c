#include "ingest/read/split/record_types.h"

#include "base/escape.h"
#include "ingest/read/fixed/cells.h"
#include "ingest/read/fixed/records_reader.h"
#include "ingest/read/input/encoding.h"
#include "ingest/read/input/lines.h"

enum { STEP = 128 << 10, MAX_TYPES = 256, LONGEST_TYPE = 64, SAMPLED_RECORDS = 200, DESCRIPTOR = 4 };

/* How a type is spelt in the file. Padding may give one type several. */
struct spelling {
    uint8_t bytes[LONGEST_TYPE];
    size_t len;
    struct part *part;
};

struct sorter {
    struct record_source source;
    struct parts *parts;
    struct arena arena;
    struct csv_record record;
    struct charset charset;
    char detected_sep;
    struct buf prologue, last_record;
    int64_t prologue_left, records; /* the first counts records */
    size_t spelling_count;
    struct spelling spellings[MAX_TYPES];
    struct part *last;
};

int type_place_parse(const struct options *options, struct type_place *place, struct error *err) {
    *place = (struct type_place){0};
    if (!options->record_type)
        return 0;
    char *rest;
    uint64_t first = g_ascii_strtoull(options->record_type, &rest, 10);
    bool is_range = *rest == '-';
    uint64_t last = is_range ? g_ascii_strtoull(rest + 1, &rest, 10) : first;
    if (*rest || first < 1 || last < first || last - first >= LONGEST_TYPE || last > FIXED_MAX_POSITION)
        return error_set(err, ERR_SETTING,
                         "recordType: give up to %d positions, such as 1-2, or the number of a CSV field, from 1",
                         LONGEST_TYPE);
    *place = (struct type_place){first - 1, last - first + 1, !is_range};
    return 0;
}

/* Any type gives a name that is one step of a path. */
static void name_type(struct sorter *sorter, struct span type, struct buf *name) {
    struct span text;
    if (sorter->source.kind == PART_BYTE_RECORDS && charset_convert(&sorter->charset, type, &sorter->arena, &text) &&
        text.len > 0)
        type = text;
    type = trim_end(trim_start(type));
    bool is_text = g_utf8_validate_len((const char *)type.data, type.len, NULL);
    for (size_t i = 0; i < type.len; i++) {
        uint8_t byte = type.data[i];
        if (byte < ' ' || byte == 0x7f || byte == '/' || byte == '%' || (byte > 0x7f && !is_text))
            buf_printf(name, "%%%02X", byte);
        else
            buf_append_byte(name, byte);
    }
    if (type.len == 0)
        buf_append_text(name, "%20");
}

static int learn_type(struct sorter *sorter, struct span type, struct error *err) {
    if (type.len > LONGEST_TYPE || sorter->spelling_count == MAX_TYPES) {
        g_autofree char *shown = escape_excerpt(type);
        return error_set(err, ERR_BAD_DATA,
                         "record %" G_GINT64_FORMAT
                         ": its type \"%s\" is longer than %d bytes, or one of more than %d; "
                         "check recordType, and `sep` or recordLength",
                         sorter->records + 1, shown, LONGEST_TYPE, MAX_TYPES);
    }
    AUTO_BUF name = {0};
    name_type(sorter, type, &name);
    struct spelling *spelling = &sorter->spellings[sorter->spelling_count++];
    *spelling = (struct spelling){.len = type.len, .part = parts_find(sorter->parts, buf_text(&name))};
    memcpy(spelling->bytes, type.data, type.len);
    if (spelling->part)
        return 0;
    TRY(parts_add(sorter->parts, buf_text(&name), sorter->source.kind, &spelling->part, err));
    spelling->part->sep = sorter->detected_sep;
    return part_append(sorter->parts, spelling->part, buf_span(&sorter->prologue), err);
}

static bool is_spelt(const struct spelling *spelling, struct span type) {
    return spelling->len == type.len &&
           (type.len == 0 || (spelling->bytes[0] == type.data[0] && memcmp(spelling->bytes, type.data, type.len) == 0));
}

/* Sets `last` to the part of a record's type. */
static int count_record(struct sorter *sorter, struct span type, struct error *err) {
    size_t at = 0;
    while (at < sorter->spelling_count && !is_spelt(&sorter->spellings[at], type))
        at++;
    if (at == sorter->spelling_count)
        TRY(learn_type(sorter, type, err));
    sorter->last = sorter->spellings[at].part;
    sorter->last->records++;
    sorter->records++;
    return 0;
}

static int put(struct sorter *sorter, struct span bytes, struct error *err) {
    if (sorter->prologue_left == 0)
        return part_append(sorter->parts, sorter->last, bytes, err);
    buf_append(&sorter->prologue, bytes.data, bytes.len);
    return stream_check_record(sorter->source.stream, 0, sorter->prologue.len, err);
}

static void keep_as_last(struct sorter *sorter, struct span record) {
    if (!sorter->source.trailer || !record.data)
        return;
    sorter->last_record.len = 0;
    buf_append(&sorter->last_record, record.data, record.len);
}

static struct span span_within(struct span bytes, size_t start, size_t len) {
    start = MIN(start, bytes.len);
    return (struct span){bytes.data + start, MIN(len, bytes.len - start)};
}

/* The records of a block may be of several types, so each gets a block to itself. */
static int take_bytes(void *context, struct span record, struct span stored, struct error *err) {
    struct sorter *sorter = context;
    struct type_place place = sorter->source.place;
    if (sorter->prologue_left == 0)
        TRY(count_record(sorter, span_within(record, place.start, place.len), err));
    keep_as_last(sorter, record);
    uint32_t block = GUINT32_TO_BE((uint32_t)(stored.len + DESCRIPTOR) | UINT32_C(1) << 31);
    if (sorter->source.options->record_format == RECORDS_VB)
        TRY(put(sorter, (struct span){(const uint8_t *)&block, DESCRIPTOR}, err));
    TRY(put(sorter, stored, err));
    sorter->prologue_left -= sorter->prologue_left > 0;
    return 0;
}

static size_t after_characters(struct span text, size_t at, size_t count) {
    for (; at < text.len && count > 0; count--)
        for (at++; at < text.len && (text.data[at] & 0xc0) == 0x80;)
            at++;
    return at;
}

static struct span type_of_line(struct span line, struct type_place place) {
    size_t start = after_characters(line, 0, place.start);
    return (struct span){line.data + start, after_characters(line, start, place.len) - start};
}

/* Of a line in which nothing is quoted or escaped. */
static struct span plain_field(struct span line, uint8_t sep, size_t number) {
    const uint8_t *at = line.data, *end = at + line.len, *start = at;
    for (; at < end; at++) {
        if (*at != sep)
            continue;
        if (number-- == 0)
            return (struct span){start, (size_t)(at - start)};
        start = at + 1;
    }
    return (struct span){start, number == 0 ? (size_t)(end - start) : 0};
}

/* Whether each quote from `open` on encloses a whole field of the line, or is doubled in one. */
static bool quotes_are_plain(struct span line, const uint8_t *open, uint8_t sep) {
    const uint8_t *end = line.data + line.len;
    while (open && open < end) {
        if (open == line.data || (open[-1] != sep && open[-1] != *open))
            return false;
        const uint8_t *close = memchr(open + 1, *open, (size_t)(end - open - 1));
        if (!close || (close + 1 < end && close[1] != sep && close[1] != *close))
            return false;
        open = memchr(close + 1, *close, (size_t)(end - close - 1));
    }
    return true;
}

struct line_record {
    struct span type;
    size_t len, next; /* without and with the line end */
    bool is_blank;
};

/* 0 if `text` does not hold all of it. */
static int parse_csv(struct sorter *sorter, struct span text, bool ends, struct line_record *found, struct error *err) {
    const struct record_source *source = &sorter->source;
    const struct csv_record *record = &sorter->record;
    int64_t position = source->stream->position + (text.data - source->stream->data);
    enum csv_outcome outcome = csv_parse(&source->dialect, text, ends, &sorter->arena, &sorter->record);
    if (outcome == CSV_UNFINISHED)
        return 0;
    if (outcome == CSV_TOO_WIDE)
        return stream_fail(source->stream, position, err, ERR_BAD_DATA,
                           "the row has too many fields; raise maxColumns");
    if (outcome == CSV_OPEN_AT_END && !source->request->as_is)
        return stream_fail(source->stream, position, err, ERR_CUT,
                           "the file ends inside a quoted field; send the whole file");
    bool has_type = source->place.start < record->width && record->fields[source->place.start].data;
    *found = (struct line_record){has_type ? record->fields[source->place.start] : span_of(""), record->len,
                                  record->next, outcome == CSV_COMMENT || csv_record_is_blank(record)};
    return 1;
}

/* `quote` is the next one at or after the start of `text`. 0 if that does not hold all of the record. */
static int find_record(struct sorter *sorter, struct span text, bool ends, const uint8_t *quote,
                       struct line_record *found, struct error *err) {
    const struct csv_dialect *dialect = &sorter->source.dialect;
    const uint8_t *end = text.data + text.len, *stop = line_find_end(dialect->line_sep, text.data, end);
    struct span line = {text.data, (size_t)(stop - text.data)};
    *found = (struct line_record){.len = line.len, .next = line.len + line_end_at(dialect->line_sep, stop, end)};
    if (!ends && found->next == text.len)
        return 0;
    found->is_blank = line_is_empty(line) || *line.data == dialect->comment;
    if (found->is_blank || sorter->source.kind == PART_LINES) {
        found->type = type_of_line(line, sorter->source.place);
        return 1;
    }
    struct span unquoted = {line.data, (size_t)(MIN(quote, stop) - line.data)};
    if (dialect->sep.len == 1 && dialect->escape == CSV_NONE && !dialect->merges_spaces &&
        (found->type = plain_field(unquoted, dialect->sep.data[0], sorter->source.place.start)).len > 0 &&
        quotes_are_plain(line, quote, dialect->sep.data[0]))
        return 1;
    int rc = parse_csv(sorter, text, ends, found, err);
    return rc > 0 && !ends && found->next == text.len ? 0 : rc;
}

static const uint8_t *find_quote(const struct sorter *sorter, const uint8_t *at, const uint8_t *end) {
    const struct record_source *source = &sorter->source;
    const uint8_t *quote = source->kind == PART_CSV_RECORDS && source->dialect.quote != CSV_NONE
                               ? memchr(at, source->dialect.quote, (size_t)(end - at))
                               : NULL;
    return quote ? quote : end;
}

static int take_last_line(struct sorter *sorter, struct line_record found, struct error *err) {
    const struct record_source *source = &sorter->source;
    struct span line_end = source->dialect.line_sep.len ? source->dialect.line_sep : span_of("\n");
    /* The trailer shows that it is whole, which its part alone would not. */
    if (source->trailer)
        return put(sorter, line_end, err);
    if (source->kind == PART_LINES && found.type.len < source->place.len && !source->request->as_is)
        return error_set(err, ERR_CUT, "the last line has no end, and stops inside its type; send the whole file");
    return 0;
}

/* Records of one type mostly come in runs, which are copied at once. */
static int take_window(struct sorter *sorter, struct error *err) {
    struct stream *stream = sorter->source.stream;
    const uint8_t *at = stream->data, *end = at + stream->len, *run = at, *quote = NULL;
    struct line_record found = {0};
    struct span last = {0};
    for (; at < end; at += found.next) {
        quote = quote && quote >= at ? quote : find_quote(sorter, at, end);
        int rc = find_record(sorter, (struct span){at, (size_t)(end - at)}, stream->ends, quote, &found, err);
        TRY(rc);
        if (rc == 0)
            break;
        struct part *before = sorter->last;
        last = found.is_blank ? last : (struct span){at, found.len};
        if (!found.is_blank && sorter->prologue_left == 0)
            TRY(count_record(sorter, found.type, err));
        if (!found.is_blank && before && before == sorter->last)
            continue;
        if (before)
            TRY(part_append(sorter->parts, before, (struct span){run, (size_t)(at - run)}, err));
        run = found.is_blank || sorter->prologue_left > 0 ? at + found.next : at;
        if (!found.is_blank && sorter->prologue_left > 0) {
            TRY(put(sorter, (struct span){at, found.next}, err));
            sorter->prologue_left--;
        }
    }
    keep_as_last(sorter, last);
    if (sorter->last)
        TRY(put(sorter, (struct span){run, (size_t)(at - run)}, err));
    if (stream->ends && sorter->last && run < at && found.next == found.len)
        TRY(take_last_line(sorter, found, err));
    bool has_moved = at > stream->data;
    stream_consume(stream, (size_t)(at - stream->data));
    arena_reset(&sorter->arena);
    return has_moved || stream->ends ? stream_fill(stream, STEP, err) : stream_grow(stream, err);
}

/* How many types the first records have under the dialect; SIZE_MAX if its separator splits none of them. */
static size_t count_types(struct sorter *sorter, struct span text) {
    g_autoptr(GHashTable) types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const struct csv_record *record = &sorter->record;
    size_t field = sorter->source.place.start, lacking = 0;
    bool splits = false;
    for (int i = 0; i < SAMPLED_RECORDS && text.len > 0; i++) {
        enum csv_outcome outcome = csv_parse(&sorter->source.dialect, text, true, &sorter->arena, &sorter->record);
        if (outcome == CSV_TOO_WIDE)
            break;
        splits |= outcome == CSV_RECORD && record->width > 1;
        if (outcome == CSV_RECORD && field < record->width && record->fields[field].len)
            g_hash_table_add(types, g_strndup((const char *)record->fields[field].data, record->fields[field].len));
        /* A record that is not split at all speaks against the separator, even where it gives no new type. */
        lacking += outcome == CSV_RECORD && record->width < MAX(field + 1, 2);
        text = (struct span){text.data + record->next, text.len - record->next};
    }
    return splits ? g_hash_table_size(types) + lacking : SIZE_MAX;
}

/* Records of several shapes fit no one table, so the separator is the one that gives the fewest types. */
static void detect_separator(struct sorter *sorter) {
    struct csv_dialect *dialect = &sorter->source.dialect;
    const struct stream *stream = sorter->source.stream;
    const char *best = ",";
    size_t fewest = SIZE_MAX;
    for (const char *sep = ",;\t|"; *sep; sep++) {
        dialect->sep = (struct span){(const uint8_t *)sep, 1};
        size_t types = count_types(sorter, (struct span){stream->data, MIN(stream->len, STEP)});
        best = types < fewest ? sep : best;
        fewest = MIN(fewest, types);
    }
    dialect->sep = (struct span){(const uint8_t *)best, 1};
    sorter->detected_sep = *best;
}

/* As they are, blank ones too, so that the part's reader skips the same. */
static int take_skipped_lines(struct sorter *sorter, int64_t count, struct error *err) {
    struct stream *stream = sorter->source.stream;
    struct span sep = sorter->source.dialect.line_sep;
    while (count > 0 && stream->len > 0) {
        const uint8_t *end = stream->data + stream->len, *stop = line_find_end(sep, stream->data, end);
        size_t next = (size_t)(stop - stream->data) + line_end_at(sep, stop, end);
        if (next == stream->len && !stream->ends) {
            TRY(stream_grow(stream, err));
            continue;
        }
        buf_append(&sorter->prologue, stream->data, next);
        TRY(stream_check_record(stream, 0, sorter->prologue.len, err));
        stream_consume(stream, next);
        count--;
    }
    return stream_fill(stream, STEP, err);
}

static int sort_lines(struct sorter *sorter, struct error *err) {
    struct record_source *source = &sorter->source;
    const struct options *options = source->options;
    struct stream *stream = source->stream;
    TRY(stream_fill(stream, STEP, err));
    /* A byte-order mark overrules `encoding`, which the part's section has too. */
    if (stream_knows_encoding(stream) && (stream_encoding(stream) || options->encoding))
        buf_append_text(&sorter->prologue, "\xef\xbb\xbf");
    TRY(lines_notice_next_line(stream, options->encoding, &source->dialect.line_sep, err));
    bool is_csv = source->kind == PART_CSV_RECORDS;
    TRY(take_skipped_lines(sorter, is_csv ? options->skip_rows : fixed_rows_to_skip(options), err));
    if (is_csv)
        sorter->prologue_left =
            options->header_rows >= 0 ? options->header_rows : options->given.header && options->header;
    if (is_csv && source->dialect.sep.len == 0)
        detect_separator(sorter);
    for (; stream->len > 0; request_count_step(source->request))
        TRY(take_window(sorter, err));
    return 0;
}

static int sort_bytes(struct sorter *sorter, struct error *err) {
    const struct record_source *source = &sorter->source;
    charset_init(&sorter->charset, encoding_for_iconv(source->options->encoding));
    sorter->prologue_left = fixed_rows_to_skip(source->options);
    int rc = fixed_walk_records(source->fixed, source->request, source->stream, take_bytes, sorter, err);
    charset_free(&sorter->charset);
    return rc;
}

static int check_trailer(struct sorter *sorter, struct error *err) {
    const struct record_source *source = &sorter->source;
    int64_t stated;
    TRY(trailer_check(source->trailer, buf_span(&sorter->last_record), source->kind != PART_BYTE_RECORDS, &stated,
                      err));
    int64_t extra = MAX(source->options->trailer_extra_lines, 0);
    return stated < 0 ? 0 : record_types_check_count(sorter->parts, stated - extra, "trailer", err);
}

int record_types_split(const struct record_source *source, struct parts *parts, struct error *err) {
    g_autofree struct sorter *sorter = g_new0(struct sorter, 1);
    sorter->source = *source;
    sorter->parts = parts;
    parts->is_sequential = true;
    int rc = source->kind == PART_BYTE_RECORDS ? sort_bytes(sorter, err) : sort_lines(sorter, err);
    if (rc == 0 && source->trailer)
        rc = check_trailer(sorter, err);
    for (size_t i = 0; rc == 0 && i < parts->all->len; i++)
        rc = part_finish(parts, parts->all->pdata[i], err);
    arena_free(&sorter->arena);
    buf_free(&sorter->record.storage);
    buf_free(&sorter->prologue);
    buf_free(&sorter->last_record);
    return rc;
}

int record_types_check_count(const struct parts *parts, int64_t stated, const char *where, struct error *err) {
    int64_t all = 0, commonest = 0;
    for (size_t i = 0; i < parts->all->len; i++) {
        const struct part *part = parts->all->pdata[i];
        all += part->records;
        commonest = MAX(commonest, part->records);
    }
    if (stated == commonest || stated == all - 2)
        return 0;
    return error_set(err, ERR_CUT,
                     "its %s states %" G_GINT64_FORMAT " records, but it has %" G_GINT64_FORMAT
                     " of its commonest type, and %" G_GINT64_FORMAT " between the first and the last; have it sent "
                     "again, or set trailerExtraLines if the sender counts those two as well",
                     where, stated, commonest, MAX(all - 2, 0));
}
