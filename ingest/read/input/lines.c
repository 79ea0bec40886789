#include "ingest/read/input/lines.h"

#include "ingest/read/input/encoding.h"
#include "ingest/simd/simd.h"

enum { STEP = 64 << 10 };

static bool is_unicode_escape(const char *at) {
    return at[0] == '\\' && at[1] == 'u' && strspn(at + 2, "0123456789abcdefABCDEF") >= 4;
}

void unescape_option(const char *text, struct buf *out) {
    static const char letters[] = "tnr0\\", meanings[] = "\t\n\r\0\\";
    for (const char *at = text; at && *at; at++) {
        const char *letter = at[0] == '\\' && at[1] ? strchr(letters, at[1]) : NULL;
        if (is_unicode_escape(at)) {
            gunichar code = 0;
            for (int i = 2; i < 6; i++)
                code = code << 4 | (gunichar)g_ascii_xdigit_value(at[i]);
            out->len += (size_t)g_unichar_to_utf8(code, (char *)buf_reserve(out, 6));
            at += 5;
        } else {
            buf_append_byte(out, letter ? meanings[letter - letters] : *at);
            at += letter != NULL;
        }
    }
}

SIMD_INLINE const uint8_t *line_find_end_at(enum simd_level level, struct span sep, const uint8_t *at,
                                            const uint8_t *end) {
    if (sep.len) {
        const uint8_t *found = memmem(at, (size_t)(end - at), sep.data, sep.len);
        return found ? found : end;
    }
    for (; at < end; at += SIMD_BLOCK) {
        uint64_t ends = simd_equal(level, at, '\n') | simd_equal(level, at, '\r');
        if (ends)
            return MIN(at + simd_first(ends), end);
    }
    return end;
}
SIMD_DISPATCH_WIDE(, const uint8_t *, line_find_end, (struct span sep, const uint8_t *at, const uint8_t *end),
                   (sep, at, end))

/* Makes the window hold the whole of its first line, and gives its length without and with its end. */
static int hold_line(struct stream *stream, struct span sep, size_t *len, size_t *next, struct error *err) {
    for (;;) {
        const uint8_t *end = stream->data + stream->len, *stop = line_find_end(sep, stream->data, end);
        *len = (size_t)(stop - stream->data);
        *next = *len + line_end_at(sep, stop, end);
        if (stream->ends || line_is_terminated(stream, sep, stop))
            return 0;
        TRY(stream_grow(stream, err));
    }
}

int lines_notice_next_line(struct stream *stream, const char *encoding, struct span *sep, struct error *err) {
    struct span next_line = span_of("\xc2\x85");
    if (sep->len > 0 || !encoding)
        return 0;
    TRY(stream_fill(stream, STEP, err));
    if (memmem(stream->data, MIN(stream->len, STEP), next_line.data, next_line.len) &&
        encoding_is_ebcdic(encoding_for_iconv(encoding)))
        *sep = next_line;
    return 0;
}

void preamble_add(struct buf *preamble, struct span line) {
    if (line_is_empty(line))
        return;
    if (preamble->len)
        buf_append_byte(preamble, '\n');
    buf_append(preamble, line.data, trim_end(line).len);
}

int lines_skip(struct stream *stream, struct span sep, int64_t count, struct buf *preamble, struct error *err) {
    for (size_t len, next = 1; count > 0 && next > 0; count--) {
        TRY(hold_line(stream, sep, &len, &next, err));
        TRY(stream_check_utf8(stream, len, err));
        TRY(stream_check_record(stream, stream->position, preamble->len + len, err));
        preamble_add(preamble, (struct span){stream->data, len});
        stream_consume(stream, next);
    }
    return 0;
}

int lines_select(struct lines *lines, int64_t begin, int64_t end, bool exact, struct error *err) {
    struct stream *stream = lines->stream;
    lines->stop = end;
    if (begin <= stream->position)
        return 0;
    if (exact)
        return stream_seek(stream, begin, err);
    size_t len, next;
    TRY(stream_seek(stream, MAX(begin - (int64_t)MAX(lines->sep.len, 1), stream->position), err));
    TRY(hold_line(stream, lines->sep, &len, &next, err));
    stream_consume(stream, next);
    return 0;
}

int lines_take(struct lines *lines, size_t most, struct error *err) {
    struct stream *stream = lines->stream;
    size_t len, next;
    lines->count = 0;
    lines->unterminated = false;
    if (stream->position >= lines->stop)
        return 0;
    TRY(stream_fill(stream, STEP, err));
    TRY(hold_line(stream, lines->sep, &len, &next, err));
    const uint8_t *at = stream->data, *end = at + stream->len;
    const uint8_t *enough = at + MIN(MIN(stream->len, STEP), (size_t)(lines->stop - stream->position));
    struct span *spans = (struct span *)buf_reserve(&lines->spans, most * sizeof *spans);
    size_t count = 0, longest = 0;
    while (at < enough && count < most) {
        const uint8_t *stop = line_find_end(lines->sep, at, end);
        if (!line_is_terminated(stream, lines->sep, stop) && (!stream->ends || lines->growing))
            break;
        spans[count++] = (struct span){at, (size_t)(stop - at)};
        lines->unterminated = stop == end;
        if ((size_t)(stop - at) > longest) {
            longest = (size_t)(stop - at);
            TRY(stream_check_record(stream, stream->position + (at - stream->data), longest, err));
        }
        at = stop + line_end_at(lines->sep, stop, end);
    }
    TRY(stream_check_utf8(stream, (size_t)(at - stream->data), err));
    lines->count = count;
    lines->origin = stream->data;
    lines->position = stream->position;
    stream_consume(stream, (size_t)(at - stream->data));
    return 0;
}
