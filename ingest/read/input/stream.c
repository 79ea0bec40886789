#include "ingest/read/input/stream.h"

#include "base/escape.h"
#include "ingest/read/input/content.h"
#include "ingest/read/input/decompress.h"
#include "ingest/read/input/encoding.h"
#include "ingest/simd/utf8.h"

#include <iconv.h>
#include <inttypes.h>
#include <stdarg.h>

enum {
    MIN_READ = 16 << 10,
    STEP = 64 << 10,
    EXCERPT_REACH = 24,
    GAP = 512,
    KEPT_BUFFER = 8 << 20, /* a buffer that one long record has stretched past this is given back */
};
#define FREE_EXPANSION (INT64_C(1) << 30)

struct source {
    struct stream window; /* first, so that a stream is its source */
    const struct options *options;
    const struct blob *blob;
    enum stream_mode mode;
    int64_t limit, allowance, most_unpacked;
    struct buf buffer; /* holds the window, unless the blob does */
    bool counts_lines; /* this one serves stream_line, so its own errors name no line */

    struct content *content;
    const struct stream_codec *codec;
    struct decompressor *decompressor;
    int64_t bytes_read; /* before conversion */
    bool bytes_end;

    const char *stated;   /* iconv's name for the option's encoding, or NULL for UTF-8 */
    const char *encoding; /* of this file, as the user or its mark names it, or NULL */
    bool has_mark, is_mixed;
    const char *converter_encoding;
    iconv_t converter;
    struct buf unconverted;

    int64_t gaps_from;   /* INT64_MAX while they are not looked for */
    int64_t searched_to; /* the last `nul_run` bytes before this position are NULs */
    size_t nul_run;
    int gap_code;
    uint8_t tail[STREAM_TAIL_SIZE]; /* the last bytes that came into the window, unless it is plain */
    size_t tail_len;
};

static struct source *source_of(const struct stream *stream) {
    return (struct source *)stream;
}

static int use_converter(struct source *s, const char *encoding, struct error *err) {
    if (s->converter_encoding != encoding) {
        /* A suffix such as //IGNORE would drop characters. */
        bool is_name = g_ascii_isalnum(*encoding) && !strchr(encoding, '/');
        iconv_t converter =
            is_name ? iconv_open("UTF-8", encoding == s->options->encoding ? s->stated : encoding) : NULL;
        if (!is_name || (intptr_t)converter == -1)
            return error_set(err, ERR_SETTING, "encoding: \"%s\" is not known; `iconv -l` lists the names", encoding);
        if (s->converter_encoding)
            iconv_close(s->converter);
        s->converter = converter;
        s->converter_encoding = encoding;
    }
    iconv(s->converter, NULL, NULL, NULL, NULL);
    return 0;
}

int stream_new(const struct options *options, struct stream **stream, struct error *err) {
    struct source *s = g_new0(struct source, 1);
    s->options = options;
    s->stated = encoding_for_iconv(options->encoding);
    s->is_mixed = s->stated && g_ascii_strcasecmp(options->encoding, MIXED_ENCODING) == 0;
    int rc = s->stated ? use_converter(s, options->encoding, err) : 0;
    if (rc < 0)
        g_free(s);
    else
        *stream = &s->window;
    return rc;
}

void stream_free(struct stream *stream) {
    if (!stream)
        return;
    struct source *s = source_of(stream);
    if (s->converter_encoding)
        iconv_close(s->converter);
    decompressor_free(s->decompressor);
    buf_free(&s->unconverted);
    buf_free(&s->buffer);
    g_free(s);
}

int64_t expansion_allowance(const struct options *options, int64_t size) {
    int64_t allowance;
    if (options->max_expansion < 0 || __builtin_mul_overflow(size, options->max_expansion, &allowance))
        return INT64_MAX;
    return MAX(allowance, FREE_EXPANSION);
}

int expansion_refuse(struct error *err) {
    return error_set(err, ERR_BAD_DATA,
                     "it expands to more than 1 GiB and more than maxExpansion times its size; raise maxExpansion if "
                     "that is expected");
}

void stream_tap(struct stream *stream, struct content *content) {
    source_of(stream)->content = content;
}

static void offer(const struct source *s, struct span bytes, bool are_last) {
    if (!s->content || s->content->blob != s->blob || !(s->codec || s->content->derived))
        return;
    content_offer(s->content, s->bytes_read, bytes);
    s->content->ended |= are_last && s->content->given == s->bytes_read + (int64_t)bytes.len;
}

/* Appends up to `len` of the bytes that conversion starts from. */
static int read_bytes(struct source *s, struct buf *to, size_t len, struct error *err) {
    size_t got = 0;
    int rc;
    if (s->codec) {
        len = MIN(len, (size_t)(s->most_unpacked - s->bytes_read));
        rc = decompressor_read(s->decompressor, buf_reserve(to, len), len, &got, err);
        s->bytes_end = rc == 0 && (got < len || s->bytes_read + (int64_t)got == s->most_unpacked);
    } else {
        len = MIN(len, (size_t)(s->blob->size - s->bytes_read));
        rc = blob_read(s->blob, s->bytes_read, buf_reserve(to, len), len, err);
        got = rc < 0 ? 0 : len;
        s->bytes_end = s->bytes_read + (int64_t)got == s->blob->size;
    }
    offer(s, (struct span){to->data + to->len, got}, s->bytes_end && (!s->codec || got < len));
    to->len += got;
    s->bytes_read += (int64_t)got;
    return s->codec && s->bytes_read > s->allowance ? expansion_refuse(err) : rc;
}

static void drop_front(struct buf *buf, size_t len) {
    buf->len -= len;
    memmove(buf->data, buf->data + len, buf->len);
}

static int convert_more(struct source *s, struct error *err) {
    if (!s->bytes_end && s->unconverted.len < STEP)
        TRY(read_bytes(s, &s->unconverted, STEP, err));
    size_t in_left = s->unconverted.len, room = 4 * in_left + 16, out_left = room;
    char *in = (char *)s->unconverted.data, *out = (char *)buf_reserve(&s->buffer, room);
    int problem = iconv(s->converter, &in, &in_left, &out, &out_left) == (size_t)-1 ? errno : 0;
    /* Some encodings hold a letter back in case an accent follows. */
    if (s->bytes_end && in_left == 0)
        iconv(s->converter, NULL, NULL, &out, &out_left);
    s->buffer.len += room - out_left;
    drop_front(&s->unconverted, s->unconverted.len - in_left);
    int64_t place = s->window.position + (int64_t)s->buffer.len;
    if (problem == EILSEQ)
        return stream_fail(&s->window, place, err, ERR_BAD_DATA,
                           "byte 0x%02x is not %s; set `encoding` to the file's character set", s->unconverted.data[0],
                           s->encoding);
    if (problem == EINVAL && s->bytes_end)
        return stream_fail(&s->window, place, err, ERR_CUT, "the file ends inside a %s character", s->encoding);
    return 0;
}

/* The length of the line that starts the text, with its end; or 0 if more is needed. */
static size_t measure_mixed_line(struct span text, bool ends, bool *is_utf16) {
    const uint8_t *end = memchr(text.data, '\n', text.len);
    *is_utf16 = text.data[0] == 0xff || memchr(text.data, 0, end ? (size_t)(end - text.data) : text.len);
    end = *is_utf16 ? memmem(text.data, text.len, "\n\0", 2) : end;
    return end ? (size_t)(end - text.data) + 1 + *is_utf16 : ends ? text.len : 0;
}

static int convert_mixed(struct source *s, struct error *err) {
    TRY(stream_check_record(&s->window, s->window.position + (int64_t)s->buffer.len, s->unconverted.len / 2, err));
    if (!s->bytes_end)
        TRY(read_bytes(s, &s->unconverted, MAX(STEP, s->unconverted.len), err));
    struct span rest = buf_span(&s->unconverted);
    bool is_utf16;
    for (size_t len; rest.len > 0 && (len = measure_mixed_line(rest, s->bytes_end, &is_utf16));
         rest = (struct span){rest.data + len, rest.len - len}) {
        if (!is_utf16) {
            buf_append(&s->buffer, rest.data, len);
            continue;
        }
        size_t mark = len > 1 && memcmp(rest.data, "\xff\xfe", 2) == 0 ? 2 : 0, in_left = len - mark, room = 2 * len;
        char *in = (char *)rest.data + mark, *out = (char *)buf_reserve(&s->buffer, room);
        if (iconv(s->converter, &in, &in_left, &out, &room) == (size_t)-1)
            return stream_fail(&s->window, s->window.position + (int64_t)s->buffer.len, err, ERR_BAD_DATA,
                               "the line is neither UTF-8 nor whole UTF-16LE; have the file written in one encoding");
        s->buffer.len += 2 * len - room;
    }
    drop_front(&s->unconverted, s->unconverted.len - rest.len);
    return 0;
}

static bool is_drained(const struct source *s) {
    return s->bytes_end && s->unconverted.len == 0;
}

static void set_window(struct source *s, const uint8_t *data, size_t len, bool ends) {
    size_t allowed = (size_t)MAX(s->limit - s->window.position, 0);
    s->window.data = data;
    s->window.len = MIN(len, allowed);
    s->window.ends = ends || len >= allowed;
}

static size_t count_nuls(const uint8_t *at, ptrdiff_t step, size_t most) {
    size_t count = 0;
    while (count < MIN(most, GAP) && at[step * (ptrdiff_t)count] == 0)
        count++;
    return count;
}

static int refuse_gap(const struct source *s, int64_t position, struct error *err) {
    return error_set(err, s->gap_code,
                     "it has a run of NULs at byte %" PRId64 "%s, as a file does that was sized first and is filled "
                     "in passes; finish the transfer",
                     position, s->window.plain ? "" : " of its text");
}

/* Any run that counts holds one of every GAP-th byte, so only those are looked at. */
static int search_for_gap(struct source *s, size_t from, struct error *err) {
    const struct stream *window = &s->window;
    if (s->gaps_from >= window->position + (int64_t)window->len)
        return 0;
    from = MAX(from, (size_t)MAX(s->gaps_from - window->position, 0));
    if (from >= window->len)
        return 0;
    const uint8_t *text = window->data + from;
    size_t len = window->len - from;
    int64_t position = window->position + (int64_t)from;
    size_t carried = s->searched_to == position ? s->nul_run : 0, leading = count_nuls(text, 1, len);
    if (carried + leading >= GAP)
        return refuse_gap(s, position - (int64_t)carried, err);
    for (size_t at = GAP; at < len; at += GAP) {
        if (G_LIKELY(text[at]))
            continue;
        size_t before = count_nuls(text + at - 1, -1, at);
        if (before + count_nuls(text + at, 1, len - at) >= GAP)
            return refuse_gap(s, position + (int64_t)(at - before), err);
    }
    s->nul_run = leading == len ? carried + len : count_nuls(text + len - 1, -1, len);
    s->searched_to = position + (int64_t)len;
    return 0;
}

static void keep_tail(struct source *s, size_t from) {
    size_t fresh = s->window.plain || from >= s->window.len ? 0 : MIN(s->window.len - from, sizeof s->tail);
    size_t kept = MIN(s->tail_len, sizeof s->tail - fresh);
    memmove(s->tail, s->tail + s->tail_len - kept, kept);
    memcpy(s->tail + kept, s->window.data + s->window.len - fresh, fresh);
    s->tail_len = kept + fresh;
}

static void seek_plain(struct source *s, int64_t position) {
    s->window.position = s->bytes_read = MIN(position, MIN(s->limit, s->blob->size));
    s->bytes_end = s->bytes_read == s->blob->size;
    s->buffer.len = 0;
    if (s->blob->memory)
        set_window(s, s->blob->memory + s->bytes_read, (size_t)(s->blob->size - s->bytes_read), true);
    else
        set_window(s, buf_reserve(&s->buffer, 0), 0, s->bytes_end);
}

/* Returns the length of the byte-order mark, which overrules an option that names one encoding. */
static size_t choose_encoding(struct source *s, struct span start) {
    static const struct {
        const char *mark, *encoding;
        size_t len;
    } marks[] = {{"\xef\xbb\xbf", NULL, 3},
                 {"\xff\xfe\0\0", "UTF-32LE", 4},
                 {"\0\0\xfe\xff", "UTF-32BE", 4},
                 {"\xff\xfe", "UTF-16LE", 2},
                 {"\xfe\xff", "UTF-16BE", 2}};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (start.len >= marks[i].len && memcmp(start.data, marks[i].mark, marks[i].len) == 0) {
            s->encoding = s->is_mixed ? s->options->encoding : marks[i].encoding;
            return marks[i].len;
        }
    s->encoding = s->stated ? s->options->encoding : NULL;
    return 0;
}

/* After copytruncate, a program that does not append goes on at its old offset, and leaves zeros before that. */
static int skip_hole(struct source *s, struct error *err) {
    for (struct stream *window = &s->window;;) {
        TRY(stream_fill(window, 1, err));
        size_t zeros = 0;
        while (zeros < window->len && window->data[zeros] == 0)
            zeros++;
        stream_consume(window, zeros);
        if (window->len > 0 || window->ends)
            return 0;
    }
}

static int restart(struct source *s, struct error *err) {
    uint8_t magic[CODEC_MAGIC_SIZE];
    struct span start = {magic, MIN((size_t)s->blob->size, sizeof magic)};
    s->buffer.len = s->unconverted.len = s->tail_len = s->nul_run = 0;
    s->window = (struct stream){.data = buf_reserve(&s->buffer, 0)};
    s->bytes_read = 0;
    s->bytes_end = false;
    s->encoding = NULL;
    TRY(blob_read(s->blob, 0, magic, start.len, err));
    s->codec = codec_of_content(start);
    if (s->codec) {
        if (!s->decompressor)
            s->decompressor = decompressor_new();
        decompressor_start(s->decompressor, s->codec, s->blob, s->allowance);
        TRY(read_bytes(s, &s->buffer, MIN_READ, err));
        start = buf_span(&s->buffer);
    } else {
        offer(s, start, false); /* a byte-order mark is not read again */
    }
    size_t mark = s->mode == STREAM_TEXT ? choose_encoding(s, start) : 0;
    s->has_mark = mark > 0;
    s->window.plain = !s->codec && !s->encoding;
    if (s->window.plain) {
        seek_plain(s, (int64_t)mark);
        return s->mode == STREAM_TEXT && s->options->tail > 0 ? skip_hole(s, err) : 0;
    }
    if (s->codec)
        drop_front(&s->buffer, mark);
    else
        s->bytes_read = (int64_t)mark;
    if (s->encoding) {
        TRY(use_converter(s, s->encoding, err));
        buf_reserve(&s->unconverted, 0);
        buf_append(&s->unconverted, s->buffer.data, s->buffer.len);
        s->buffer.len = 0;
    }
    set_window(s, s->buffer.data, s->buffer.len, is_drained(s));
    keep_tail(s, 0);
    return search_for_gap(s, 0, err);
}

int stream_open(struct stream *stream, const struct blob *blob, enum stream_mode mode, int64_t allowance,
                struct error *err) {
    struct source *s = source_of(stream);
    s->blob = blob;
    s->mode = mode;
    s->allowance = allowance;
    s->limit = s->most_unpacked = s->gaps_from = INT64_MAX;
    if (s->buffer.cap > KEPT_BUFFER)
        buf_free(&s->buffer);
    return restart(s, err);
}

int stream_unpack_only(struct stream *stream, int64_t size, struct error *err) {
    source_of(stream)->most_unpacked = size;
    return restart(source_of(stream), err);
}

int stream_refuse_gaps(struct stream *stream, int64_t position, int code, struct error *err) {
    source_of(stream)->gap_code = code;
    source_of(stream)->gaps_from = MAX(position, stream->position);
    return search_for_gap(source_of(stream), 0, err);
}

int stream_tail(struct stream *stream, struct span *tail, struct error *err) {
    struct source *s = source_of(stream);
    if (stream->plain) {
        s->tail_len = (size_t)MIN(s->blob->size, STREAM_TAIL_SIZE);
        TRY(blob_read(s->blob, s->blob->size - (int64_t)s->tail_len, s->tail, s->tail_len, err));
    }
    *tail = (struct span){s->tail, s->tail_len};
    return 0;
}

void stream_limit(struct stream *stream, int64_t position) {
    source_of(stream)->limit = position;
    set_window(source_of(stream), stream->data, stream->len, stream->ends);
}

int64_t stream_plain_size(const struct stream *stream) {
    return stream->plain ? source_of(stream)->blob->size : 0;
}

const char *stream_compression(const struct stream *stream) {
    return source_of(stream)->codec ? codec_name(source_of(stream)->codec) : NULL;
}

const char *stream_encoding(const struct stream *stream) {
    return source_of(stream)->encoding;
}

bool stream_knows_encoding(const struct stream *stream) {
    return source_of(stream)->options->encoding || source_of(stream)->has_mark;
}

int stream_fill(struct stream *stream, size_t want, struct error *err) {
    struct source *s = source_of(stream);
    if (stream->len >= want || stream->ends)
        return 0;
    size_t had = stream->len;
    drop_front(&s->buffer, s->buffer.len - had);
    int rc = 0;
    /* `want` may come from the file, so memory grows only as bytes really arrive. */
    while (rc == 0 && s->buffer.len < want && !is_drained(s))
        rc = s->encoding ? (s->is_mixed ? convert_mixed : convert_more)(s, err)
                         : read_bytes(s, &s->buffer, CLAMP(want - s->buffer.len, MIN_READ, KEPT_BUFFER), err);
    set_window(s, s->buffer.data, s->buffer.len, rc == 0 && is_drained(s));
    keep_tail(s, had);
    return rc < 0 ? rc : search_for_gap(s, had, err);
}

int stream_grow(struct stream *stream, struct error *err) {
    size_t most = (size_t)source_of(stream)->options->max_record_size;
    TRY(stream_check_record(stream, stream->position, stream->len, err));
    return stream_fill(stream, MIN(MAX(2 * stream->len, MIN_READ), most + MIN_READ), err);
}

int stream_seek(struct stream *stream, int64_t position, struct error *err) {
    struct source *s = source_of(stream);
    bool in_window = position >= stream->position && position - stream->position <= (int64_t)stream->len;
    if (stream->plain && !in_window) {
        seek_plain(s, position);
        return 0;
    }
    if (position < stream->position)
        TRY(restart(s, err));
    for (;;) {
        stream_consume(stream, MIN(stream->len, (size_t)(position - stream->position)));
        if (stream->position == position || stream->ends)
            return 0;
        TRY(stream_fill(stream, STEP, err));
    }
}

int64_t stream_line(struct stream *stream, int64_t position) {
    const struct source *s = source_of(stream);
    struct stream *twin;
    struct error ignored;
    if (stream_new(s->options, &twin, &ignored) < 0)
        return 1;
    source_of(twin)->counts_lines = true;
    int64_t line = 1;
    uint8_t previous = 0;
    /* The lines before a failure are what is asked for. */
    for (int rc = stream_open(twin, s->blob, s->mode, s->allowance, &ignored); rc == 0 && twin->position < position;) {
        rc = stream_fill(twin, STEP, &ignored);
        size_t len = MIN(twin->len, (size_t)(position - twin->position));
        for (size_t i = 0; i < len; previous = twin->data[i++])
            line += twin->data[i] == '\r' || (twin->data[i] == '\n' && previous != '\r');
        stream_consume(twin, len);
        if (twin->ends)
            break;
    }
    stream_free(twin);
    return line;
}

int stream_fail(struct stream *stream, int64_t position, struct error *err, int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    if (source_of(stream)->counts_lines)
        return code;
    return error_prefix(err, code, "line %" PRId64, stream_line(stream, position));
}

/* The part of its line that is near text[at]. The caller frees it. */
static char *excerpt_around(struct span text, size_t at) {
    size_t start = at, end = at;
    while (start > 0 && text.data[start - 1] != '\n' && text.data[start - 1] != '\r' &&
           (at - start < EXCERPT_REACH || (text.data[start] & 0xc0) == 0x80))
        start--;
    while (end < text.len && end - at < EXCERPT_REACH && text.data[end] != '\n' && text.data[end] != '\r')
        end++;
    return escape_excerpt((struct span){text.data + start, end - start});
}

int stream_check_utf8(struct stream *stream, size_t len, struct error *err) {
    size_t valid = utf8_valid_length((struct span){stream->data, len});
    if (valid == len)
        return 0;
    int64_t place = stream->position + (int64_t)valid;
    if (stream->ends && utf8_is_cut((struct span){stream->data + valid, stream->len - valid}))
        return stream_fail(
            stream, place, err, ERR_CUT,
            "the file ends inside a UTF-8 character; send it whole, or set `encoding` if it is not UTF-8");
    g_autofree char *shown = excerpt_around((struct span){stream->data, len}, valid);
    return stream_fail(
        stream, place, err, ERR_BAD_DATA,
        "byte 0x%02x in \"%s\" is not UTF-8; set `encoding` to the file's character set, such as windows-1252",
        stream->data[valid], shown);
}

int stream_check_record(struct stream *stream, int64_t position, size_t len, struct error *err) {
    int64_t most = source_of(stream)->options->max_record_size;
    if (len <= (size_t)most)
        return 0;
    return stream_fail(stream, position, err, ERR_BAD_DATA,
                       "the record is longer than %" PRId64 " bytes; look for an unclosed quote or bracket, or raise "
                       "maxRecordSize",
                       most);
}
