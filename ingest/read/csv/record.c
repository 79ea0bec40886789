#include "ingest/read/csv/record.h"

#include "ingest/codec/bits.h"
#include "ingest/read/input/lines.h"

enum { BLOCK = 16 }; /* of equal_mask */

struct csv_parser {
    const struct csv_dialect *dialect;
    const uint8_t *at, *end;
    struct arena *arena;
    size_t strays;
};

static struct span between(const uint8_t *from, const uint8_t *to) {
    return (struct span){from, (size_t)(to - from)};
}

static inline bool is_field_end(const struct csv_parser *p, const uint8_t *at) {
    return at == p->end || starts_with(at, p->end, p->dialect->sep) || line_end_at(p->dialect->line_sep, at, p->end);
}

static inline uint64_t places_of(const uint8_t *block, uint8_t byte) {
    uint8_t copies[BLOCK];
    return equal_mask(block, memset(copies, byte, sizeof copies));
}

static inline const uint8_t *find_field_end(const struct csv_parser *p, const uint8_t *at) {
    struct span line_sep = p->dialect->line_sep;
    uint8_t sep = p->dialect->sep.data[0];
    uint8_t feed = line_sep.len ? line_sep.data[0] : '\n', back = line_sep.len ? feed : '\r';
    for (;; at++) {
        if (p->end - at >= BLOCK)
            at += __builtin_ctzll(places_of(at, sep) | places_of(at, feed) | places_of(at, back) | 1U << (BLOCK - 1));
        if (is_field_end(p, at))
            return at;
    }
}

static const uint8_t *skip_blanks(const struct csv_parser *p, const uint8_t *at) {
    while (at < p->end && is_blank(*at) && !is_field_end(p, at))
        at++;
    return at;
}

/* Whether the byte at `at` makes the next one literal. */
static bool escapes_next(const struct csv_dialect *d, const uint8_t *at, const uint8_t *end) {
    if (at + 1 >= end)
        return false;
    return (at[1] == d->quote && (*at == d->quote || *at == d->escape)) ||
           (at[1] == d->escape && *at == d->escape_escape);
}

struct span csv_unescape(const struct csv_dialect *dialect, struct span text, struct arena *arena) {
    uint8_t *start = arena_bytes(arena, text.len), *out = start;
    for (const uint8_t *at = text.data, *end = at + text.len; at < end;) {
        if (dialect->escape == CSV_NONE) {
            const uint8_t *quote = memchr(at, dialect->quote, (size_t)(end - at));
            size_t len = (size_t)((quote ? quote : end) - at);
            memcpy(out, at, len);
            out += len;
            at += len;
            if (!quote)
                break;
        }
        at += escapes_next(dialect, at, end);
        *out++ = *at++;
    }
    return between(start, out);
}

/* The next quote that is not escaped, or `end`. */
static const uint8_t *find_quote(const struct csv_dialect *d, const uint8_t *at, const uint8_t *end, bool *escaped) {
    for (; at < end; at++) {
        if (d->escape == CSV_NONE && !(at = memchr(at, d->quote, (size_t)(end - at))))
            return end;
        if (escapes_next(d, at, end)) {
            *escaped = true;
            at++;
        } else if (*at == d->quote) {
            return at;
        }
    }
    return end;
}

/* A stray quote leaves the field as it was written, unless that would swallow the lines of other records. */
static enum csv_outcome take_stray(struct csv_parser *p, const uint8_t *stray, struct span *field) {
    const uint8_t *open = p->at, *line_end = line_find_end(p->dialect->line_sep, open, stray);
    bool go_back = p->dialect->stray_quotes == STRAY_BACK_TO_DELIMITER;
    if (line_end < stray && !go_back) {
        p->at = line_end;
        return CSV_UNCLOSED;
    }
    p->at = find_field_end(p, go_back ? open : stray);
    *field = p->dialect->stray_quotes == STRAY_SKIP_VALUE ? (struct span){0} : between(open, p->at);
    return CSV_RECORD;
}

static enum csv_outcome parse_quoted(struct csv_parser *p, struct span *field) {
    const struct csv_dialect *d = p->dialect;
    const uint8_t *open = p->at, *limit = d->multi_line ? p->end : line_find_end(d->line_sep, open, p->end);
    bool escaped = false;
    for (const uint8_t *quote = open;;) {
        quote = find_quote(d, quote + 1, limit, &escaped);
        if (quote == limit) {
            p->at = limit;
            return limit == p->end ? CSV_OPEN_AT_END : CSV_UNCLOSED;
        }
        const uint8_t *after = skip_blanks(p, quote + 1);
        if (is_field_end(p, after)) {
            *field = escaped ? csv_unescape(d, between(open + 1, quote), p->arena) : between(open + 1, quote);
            p->at = after;
            return CSV_RECORD;
        }
        p->strays++;
        if (d->stray_quotes != STRAY_STOP_AT_CLOSING_QUOTE)
            return take_stray(p, quote, field);
    }
}

/* An escape makes a separator, a quote, a line end or itself literal. Before anything else, as in \N, it is text. */
static struct span parse_escaped(struct csv_parser *p) {
    const struct csv_dialect *d = p->dialect;
    AUTO_BUF text = {0};
    while (!is_field_end(p, p->at)) {
        const uint8_t *next = p->at + 1;
        p->at +=
            *p->at == d->escape && next < p->end && (*next == d->escape || *next == d->quote || is_field_end(p, next));
        buf_append_byte(&text, *p->at++);
    }
    return arena_copy(p->arena, buf_span(&text));
}

static enum csv_outcome parse_field(struct csv_parser *p, struct span *field) {
    if (p->dialect->trim_start)
        p->at = skip_blanks(p, p->at);
    if (p->at < p->end && *p->at == p->dialect->quote)
        return parse_quoted(p, field);
    const uint8_t *start = p->at;
    p->at = find_field_end(p, start);
    *field = between(start, p->at);
    if (p->dialect->escapes_unquoted && memchr(start, p->dialect->escape, field->len)) {
        p->at = start;
        *field = parse_escaped(p);
    }
    *field = p->dialect->trim_end ? trim_end(*field) : *field;
    if (field->len == 0)
        field->data = NULL;
    return CSV_RECORD;
}

/* A shortcut for the usual dialect. It takes a run of fields that have no quotes and end in the separator. */
static void take_plain_fields(struct csv_parser *p, struct csv_record *record) {
    const uint8_t *at = p->at, *end = p->end, sep = p->dialect->sep.data[0];
    const int quote = p->dialect->quote;
    size_t count = 0, room = MIN(p->dialect->max_fields - record->width, BLOCK);
    struct span *fields = (struct span *)buf_reserve(&record->storage, room * sizeof *fields);
    while (count < room && end - at >= BLOCK && *at != quote) {
        size_t len = 0;
        uint64_t ends = 0;
        for (; !ends && (size_t)(end - at) >= len + BLOCK; len += ends ? (size_t)__builtin_ctzll(ends) : BLOCK)
            ends = places_of(at + len, sep) | places_of(at + len, '\n') | places_of(at + len, '\r');
        if (!ends || at[len] != sep)
            break;
        fields[count++] = (struct span){len ? at : NULL, len};
        at += len + 1;
    }
    p->at = at;
    record->width += count;
    record->storage.len += count * sizeof *fields;
}

static enum csv_outcome parse_fields(struct csv_parser *p, struct csv_record *record) {
    const struct csv_dialect *d = p->dialect;
    bool is_usual = d->sep.len == 1 &&
                    !(d->line_sep.len || d->merges_spaces || d->trim_start || d->trim_end || d->escapes_unquoted);
    for (;; p->at += d->sep.len) {
        if (is_usual)
            take_plain_fields(p, record);
        while (d->merges_spaces && p->at < p->end && *p->at == ' ')
            p->at++;
        if (d->merges_spaces && record->width > 0 && is_field_end(p, p->at))
            return CSV_RECORD;
        if (record->width++ == d->max_fields)
            return CSV_TOO_WIDE;
        struct span *field = (struct span *)buf_reserve(&record->storage, sizeof *field);
        record->storage.len += sizeof *field;
        *field = (struct span){0};
        enum csv_outcome outcome = parse_field(p, field);
        if (outcome != CSV_RECORD || !starts_with(p->at, p->end, d->sep))
            return outcome;
    }
}

/* A spreadsheet that has opened a file with the wrong separator saves each line as one field. */
static enum csv_outcome parse_quoted_line(struct csv_parser *p, struct csv_record *record) {
    struct span line = *(const struct span *)record->storage.data;
    struct csv_parser inner = {.dialect = p->dialect, .at = line.data, .end = line.data + line.len, .arena = p->arena};
    record->storage.len = record->width = 0;
    enum csv_outcome outcome = parse_fields(&inner, record);
    p->strays += inner.strays;
    return outcome == CSV_TOO_WIDE || (outcome == CSV_RECORD && inner.at == inner.end) ? outcome : CSV_UNCLOSED;
}

bool csv_record_is_blank(const struct csv_record *record) {
    for (size_t i = 0; i < record->width; i++)
        if (record->fields[i].data &&
            (record->width > 1 || record->fields->len == 0 || !line_is_empty(*record->fields)))
            return false;
    return record->is_whole;
}

enum csv_outcome csv_parse(const struct csv_dialect *dialect, struct span text, bool ends, struct arena *arena,
                           struct csv_record *record) {
    struct csv_parser p = {.dialect = dialect, .at = text.data, .end = text.data + text.len, .arena = arena};
    record->storage.len = record->width = 0;
    enum csv_outcome outcome = CSV_EMPTY;
    /* DOS programs end a file with Ctrl-Z. */
    bool has_end_mark = ends && p.end[-1] == 0x1a;
    p.end -= has_end_mark;
    if (p.at < p.end && *p.at == dialect->comment) {
        p.at = line_find_end(dialect->line_sep, p.at, p.end);
        outcome = CSV_COMMENT;
    } else if (p.at < p.end && !line_end_at(dialect->line_sep, p.at, p.end)) {
        outcome = parse_fields(&p, record);
        if (dialect->quoted_lines && outcome == CSV_RECORD && record->width == 1 && *text.data == dialect->quote &&
            p.strays == 0)
            outcome = parse_quoted_line(&p, record);
    }
    record->fields = (const struct span *)record->storage.data;
    record->strays = p.strays;
    record->is_whole = outcome == CSV_RECORD || outcome == CSV_EMPTY;
    record->len = (size_t)(p.at - text.data);
    record->next = record->len + line_end_at(dialect->line_sep, p.at, p.end) + (has_end_mark && p.at == p.end);
    return p.at == p.end && !ends && outcome != CSV_TOO_WIDE ? CSV_UNFINISHED : outcome;
}
