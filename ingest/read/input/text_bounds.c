#include "ingest/read/input/text_bounds.h"

#include "base/escape.h"
#include "ingest/read/input/encoding.h"
#include "ingest/read/input/lines.h"

#include <pcre2.h>

enum { TRAILER_REACH = 128 << 10, LINES_AT_ONCE = 1024, SEARCH_STEP = 64 << 10, DOS_END_OF_FILE = 0x1a };

struct trailer {
    const char *encoding;
    pcre2_code *pattern;
    pcre2_match_data *match;
    struct buf last;
};

int trailer_new(const struct options *options, struct trailer **trailer, struct error *err) {
    *trailer = NULL;
    if (!options->trailer || !*options->trailer)
        return 0;
    int problem;
    PCRE2_SIZE place;
    pcre2_code *pattern = pcre2_compile((PCRE2_SPTR)options->trailer, PCRE2_ZERO_TERMINATED,
                                        PCRE2_ANCHORED | PCRE2_MATCH_INVALID_UTF, &problem, &place, NULL);
    if (!pattern) {
        PCRE2_UCHAR why[128];
        pcre2_get_error_message(problem, why, sizeof why);
        return error_set(err, ERR_SETTING, "trailer: not a regular expression: %s, at character %zu", why, place);
    }
    *trailer = g_new(struct trailer, 1);
    **trailer = (struct trailer){
        encoding_for_iconv(options->encoding), pattern, pcre2_match_data_create_from_pattern(pattern, NULL), {0}};
    return 0;
}

void trailer_free(struct trailer *trailer) {
    if (!trailer)
        return;
    pcre2_match_data_free(trailer->match);
    pcre2_code_free(trailer->pattern);
    buf_free(&trailer->last);
    g_free(trailer);
}

static int find_last_line(struct lines *lines, int64_t size, struct buf *last, int64_t *position, struct error *err) {
    TRY(lines_select(lines, size - TRAILER_REACH, INT64_MAX, false, err));
    do {
        TRY(lines_take(lines, LINES_AT_ONCE, err));
        size_t count = lines->count;
        while (count > 0 && line_is_empty(lines_get(lines, count - 1)))
            count--;
        if (count > 0) {
            last->len = 0;
            buf_append(last, lines_get(lines, count - 1).data, lines_get(lines, count - 1).len);
            *position = lines_position(lines, count - 1);
        }
    } while (lines->count > 0);
    return 0;
}

static void keep_record(struct trailer *trailer, struct span record, const char *encoding) {
    gsize len;
    g_autofree char *text = encoding && record.len ? g_convert((const char *)record.data, (gssize)record.len, "UTF-8",
                                                               encoding, NULL, &len, NULL)
                                                   : NULL;
    trailer->last.len = 0;
    buf_append(&trailer->last, text ? (const void *)text : record.data, text ? len : record.len);
}

static int find_last_record(struct trailer *trailer, struct stream *stream, int64_t length, int64_t *position,
                            struct error *err) {
    TRY(stream_seek(stream, INT64_MAX, err));
    if (stream->position < length || stream->position % length != 0)
        return 0;
    *position = stream->position - length;
    TRY(stream_seek(stream, *position, err));
    TRY(stream_fill(stream, (size_t)length, err));
    keep_record(trailer, (struct span){stream->data, (size_t)length}, trailer->encoding);
    return 0;
}

static int64_t captured_count(struct trailer *trailer, int groups) {
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(trailer->match);
    for (int group = 1; group < groups; group++) {
        if (bounds[2 * group] == PCRE2_UNSET)
            continue;
        g_autofree char *text =
            g_strndup((const char *)trailer->last.data + bounds[2 * group], bounds[2 * group + 1] - bounds[2 * group]);
        g_strstrip(text);
        if (*text && strspn(text, "0123456789") == strlen(text))
            return g_ascii_strtoll(text, NULL, 10);
    }
    return -1;
}

static int match_last(struct trailer *trailer, bool exists, int64_t *rows, struct error *err) {
    int groups = !exists ? 0
                         : pcre2_match(trailer->pattern, (PCRE2_SPTR)buf_text(&trailer->last), trailer->last.len, 0, 0,
                                       trailer->match, NULL);
    if (groups > 0) {
        *rows = captured_count(trailer, groups);
        return 0;
    }
    g_autofree char *shown = escape_excerpt(buf_span(&trailer->last));
    return error_set(err, ERR_CUT, "the last line (%s) does not match `trailer`, so the file may be unfinished", shown);
}

int trailer_remove(struct trailer *trailer, struct stream *stream, struct span line_sep, int64_t record_length,
                   bool optional, int64_t *rows, struct error *err) {
    int64_t start = stream->position, position = -1;
    trailer->last.len = 0;
    if (record_length > 0) {
        TRY(find_last_record(trailer, stream, record_length, &position, err));
    } else {
        struct lines lines = {.stream = stream, .sep = line_sep};
        int rc = find_last_line(&lines, stream_plain_size(stream), &trailer->last, &position, err);
        buf_free(&lines.spans);
        if (rc != ERR_CUT || !optional)
            TRY(rc);
    }
    TRY(stream_seek(stream, start, err));
    int rc = match_last(trailer, position >= 0, rows, err);
    if (rc == 0)
        stream_limit(stream, position);
    return optional ? 0 : rc;
}

int trailer_check(struct trailer *trailer, struct span record, bool is_converted, int64_t *rows, struct error *err) {
    keep_record(trailer, record, is_converted ? NULL : trailer->encoding);
    return match_last(trailer, record.len > 0, rows, err);
}

int last_line_is_open(struct stream *stream, struct span line_sep, struct error *err) {
    struct span tail;
    TRY(stream_tail(stream, &tail, err));
    if (tail.len == 0 || tail.data[tail.len - 1] == DOS_END_OF_FILE)
        return 0;
    const uint8_t *end = tail.data + tail.len;
    size_t len = MIN(line_sep.len, tail.len);
    return len ? memcmp(end - len, line_sep.data + line_sep.len - len, len) != 0 : !line_end_at(line_sep, end - 1, end);
}

int require_last_line_end(struct stream *stream, struct span line_sep, const char *sign, struct error *err) {
    int64_t start = stream->position;
    if (!stream->plain)
        TRY(stream_seek(stream, INT64_MAX, err));
    int is_open = last_line_is_open(stream, line_sep, err);
    TRY(is_open);
    return is_open ? error_set(err, ERR_OPEN_LINE, "its last line has no end, and %s", sign)
                   : stream_seek(stream, start, err);
}

int line_end_follows(struct stream *stream, struct span line_sep, int64_t position, struct error *err) {
    TRY(stream_seek(stream, position, err));
    for (;;) {
        TRY(stream_fill(stream, SEARCH_STEP + line_sep.len, err));
        const uint8_t *end = stream->data + stream->len;
        bool found = line_find_end(line_sep, stream->data, end) < end;
        if (found || stream->ends)
            return found;
        stream_consume(stream, stream->len - line_sep.len);
    }
}

int append_find_start(struct stream *stream, struct span line_sep, const char *closers, int64_t *position,
                      bool *continues, struct error *err) {
    int64_t start = stream->position;
    size_t back = (size_t)CLAMP(*position - start, 0, (int64_t)MAX(line_sep.len, 1));
    if (back == 0)
        return 0;
    TRY(stream_seek(stream, *position - (int64_t)back, err));
    TRY(stream_fill(stream, 2 * back + 2, err));
    if (stream->len > back) {
        const uint8_t *old = stream->data, *new = old + back, *end = old + stream->len;
        size_t ended = line_end_at(line_sep, old, end), ends_now = line_end_at(line_sep, new, end);
        *position += (int64_t)(ended ? ended - back : ends_now);
        *continues = !ended && !ends_now && !(new[-1] && strchr(closers, new[-1]));
    }
    return stream_seek(stream, start, err);
}
