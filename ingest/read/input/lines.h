/* Line ends, and the lines of a stream. An empty separator stands for LF, CRLF or CR. */
#pragma once

#include "ingest/read/input/stream.h"

/* An option's text with \t, \n, \r, \0, \\ and \uXXXX decoded. NULL gives nothing. */
void unescape_option(const char *text, struct buf *out);

static inline bool starts_with(const uint8_t *at, const uint8_t *end, struct span text) {
    return at < end && *at == text.data[0] &&
           (text.len == 1 || ((size_t)(end - at) >= text.len && memcmp(at, text.data, text.len) == 0));
}

/* The length of the line end at `at`, or 0. */
static inline size_t line_end_at(struct span sep, const uint8_t *at, const uint8_t *end) {
    if (sep.len)
        return starts_with(at, end, sep) ? sep.len : 0;
    if (at == end || (*at != '\n' && *at != '\r'))
        return 0;
    return *at == '\r' && at + 1 < end && at[1] == '\n' ? 2 : 1;
}

/* The next line end, or `end`. Reads into the padding. */
const uint8_t *line_find_end(struct span sep, const uint8_t *at, const uint8_t *end);

/* Whether a line that stops at `stop`, in the window, is certain to: a last CR may be half of a CRLF. */
static inline bool line_is_terminated(const struct stream *stream, struct span sep, const uint8_t *stop) {
    const uint8_t *end = stream->data + stream->len;
    return stop < end && (stream->ends || sep.len || *stop != '\r' || stop + 1 < end);
}

static inline bool is_one_of(uint8_t byte, const char *characters) {
    return byte && strchr(characters, byte);
}

static inline bool is_blank(uint8_t byte) {
    return byte == ' ' || byte == '\t';
}

static inline struct span trim_start(struct span text) {
    while (text.len && is_blank(text.data[0]))
        text = (struct span){text.data + 1, text.len - 1};
    return text;
}

static inline struct span trim_end(struct span text) {
    while (text.len && is_blank(text.data[text.len - 1]))
        text.len--;
    return text;
}

/* Only blanks, or the Ctrl-Z with which DOS programs end a file. */
static inline bool line_is_empty(struct span line) {
    return trim_end(line).len == 0 || (line.len == 1 && line.data[0] == 0x1a);
}

/* `*sep` is the stated one, and becomes EBCDIC's own line end if there is none and the text has that.
 * `encoding` is the option, since the records of one type were converted when they were split off. */
MUST_CHECK int lines_notice_next_line(struct stream *stream, const char *encoding, struct span *sep, struct error *err);
/* Consumes up to `count` lines, and adds those that hold something to `preamble`. */
MUST_CHECK int lines_skip(struct stream *stream, struct span sep, int64_t count, struct buf *preamble,
                          struct error *err);
void preamble_add(struct buf *preamble, struct span line);

struct lines {
    struct stream *stream;
    struct span sep;
    bool growing;
    int64_t stop; /* no line that starts here or later is read */

    /* The last lines taken, which are valid UTF-8. They start at `origin`, which is at `position`. */
    struct buf spans;
    size_t count;
    const uint8_t *origin;
    int64_t position;
    bool unterminated; /* the last of them has no line end */
};

static inline void lines_open(struct lines *lines, struct stream *stream, bool growing) {
    lines->stream = stream;
    lines->growing = growing;
    lines->stop = INT64_MAX;
}

static inline struct span lines_get(const struct lines *lines, size_t index) {
    return ((const struct span *)lines->spans.data)[index];
}

static inline int64_t lines_position(const struct lines *lines, size_t index) {
    return lines->position + (lines_get(lines, index).data - lines->origin);
}

/* As reader_select. */
MUST_CHECK int lines_select(struct lines *lines, int64_t begin, int64_t end, bool exact, struct error *err);
/* Consumes a cache-sized run of at most `most` lines: none at the end. */
MUST_CHECK int lines_take(struct lines *lines, size_t most, struct error *err);
