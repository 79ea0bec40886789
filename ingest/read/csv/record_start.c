#include "ingest/read/csv/record_start.h"

#include "ingest/read/input/lines.h"

enum { RECORDS_CHECKED = 8, LINES_TRIED = 64 };

static bool is_break(const struct csv_dialect *d, uint8_t byte) {
    return byte == '\n' || byte == '\r' || memchr(d->sep.data, byte, d->sep.len) ||
           (d->line_sep.len && memchr(d->line_sep.data, byte, d->line_sep.len));
}

/* The next run of quotes that opens or closes a field, which is one of odd length; sets `*after` to its end. */
static const uint8_t *find_toggle(const struct csv_dialect *d, const uint8_t *start, const uint8_t **after,
                                  const uint8_t *end) {
    for (const uint8_t *run; (run = memchr(*after, d->quote, (size_t)(end - *after)));) {
        for (*after = run; *after < end && **after == d->quote;)
            ++*after;
        if ((*after - run + (run > start && run[-1] == d->escape)) % 2)
            return run;
    }
    return NULL;
}

/* A quote with text right before it can only close a field, and one with text right after it can only open one. */
static bool starts_inside_quotes(const struct csv_dialect *d, const uint8_t *start, const uint8_t *end) {
    bool flipped = false;
    const uint8_t *after = start;
    for (const uint8_t *run; (run = find_toggle(d, start, &after, end)); flipped = !flipped) {
        bool closes = run > start && !is_break(d, run[-1]), opens = after < end && !is_break(d, *after);
        if (closes != opens)
            return closes != flipped;
    }
    return false;
}

static const uint8_t *next_line(const struct csv_dialect *d, const uint8_t *at, const uint8_t *end) {
    at = line_find_end(d->line_sep, at, end);
    for (size_t len; (len = line_end_at(d->line_sep, at, end));)
        at += len;
    return at;
}

static const uint8_t *start_by_quotes(const struct csv_dialect *d, const uint8_t *start, const uint8_t *end) {
    bool inside = starts_inside_quotes(d, start, end);
    for (const uint8_t *at = start;; inside = !inside) {
        const uint8_t *from = at, *run = find_toggle(d, start, &at, end);
        if (!run)
            return inside ? end : next_line(d, from, end);
        if (!inside && line_find_end(d->line_sep, from, run) < run)
            return next_line(d, from, end);
    }
}

static bool starts_regular_records(const struct csv_dialect *d, size_t width, const uint8_t *at, const uint8_t *end,
                                   bool ends) {
    AUTO_ARENA arena = {0};
    struct csv_record record = {0};
    size_t seen = 0;
    bool regular = true;
    for (; regular && seen < RECORDS_CHECKED && at < end; at += record.next) {
        enum csv_outcome outcome = csv_parse(d, (struct span){at, (size_t)(end - at)}, ends, &arena, &record);
        if (outcome == CSV_UNFINISHED)
            break;
        if (outcome != CSV_EMPTY && outcome != CSV_COMMENT) {
            regular = outcome == CSV_RECORD && record.width == width && record.strays == 0;
            seen++;
        }
    }
    buf_free(&record.storage);
    return regular && seen > 0;
}

size_t csv_guess_start(const struct csv_dialect *dialect, size_t width, struct span text, bool ends) {
    const uint8_t *end = text.data + text.len, *line = next_line(dialect, text.data, end);
    if (dialect->quote == CSV_NONE || !dialect->multi_line)
        return (size_t)(line - text.data);
    const uint8_t *guess = start_by_quotes(dialect, text.data, end);
    if (width == 1)
        return (size_t)(guess - text.data);
    /* A quote in an unquoted field, as in 5", misleads the count; but the lines inside a field seldom look like
     * records, so the first line that does is the better guess. */
    for (int tried = 0; tried < LINES_TRIED && line < guess; tried++, line = next_line(dialect, line, end))
        if (starts_regular_records(dialect, width, line, end, ends))
            return (size_t)(line - text.data);
    return (size_t)(guess - text.data);
}
