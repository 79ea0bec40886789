#include "ingest/read/excel/markup.h"

#include "ingest/simd/utf8.h"

enum { STEP = 64 << 10, LONGEST_STRING = 16 << 20, CLUE_REACH = 4 << 10 };

int markup_damaged(struct error *err, const char *what) {
    return error_set(err, ERR_BAD_DATA, "the workbook is damaged: %s; save it again", what);
}

/* The end of the comment, instruction or CDATA section at `at`, or NULL. */
static const uint8_t *skip_special(const uint8_t *at, const uint8_t *end) {
    const char *closer = at[1] == '?' ? "?>" : at + 2 < end && at[2] == '[' ? "]]>" : "-->";
    const uint8_t *found = memmem(at + 2, (size_t)(end - at - 2), closer, strlen(closer));
    return found ? found + strlen(closer) : NULL;
}

static const uint8_t *find_tag(const uint8_t *at, const uint8_t *end) {
    while (at && at < end) {
        if (*at != '<' && !(at = memchr(at, '<', (size_t)(end - at))))
            return NULL;
        if (end - at < 2)
            return NULL;
        if (at[1] != '!' && at[1] != '?')
            return at;
        at = skip_special(at, end);
    }
    return NULL;
}

size_t markup_scan(struct span window, struct markup_tag *tag) {
    const uint8_t *end = window.data + window.len, *at = find_tag(window.data, end);
    if (!at)
        return 0;
    tag->before = (struct span){window.data, (size_t)(at - window.data)};
    bool closes = *++at == '/';
    const uint8_t *name = at += closes;
    for (; at < end && *at != '>' && *at != '/' && *at > ' '; at++)
        if (*at == ':')
            name = at + 1;
    const uint8_t *attributes = at;
    for (; at < end && *at != '>'; at++) {
        if (*at != '"' && *at != '\'')
            continue;
        for (uint8_t quote = *at++; at < end && *at != quote;)
            at++;
        if (at == end)
            return 0;
    }
    if (at == end)
        return 0;
    tag->kind = closes ? MARKUP_CLOSE : at[-1] == '/' ? MARKUP_EMPTY : MARKUP_OPEN;
    tag->name = (struct span){name, (size_t)(attributes - name)};
    tag->attributes = (struct span){attributes, (size_t)(at - attributes)};
    return (size_t)(at + 1 - window.data);
}

int markup_next(struct stream *stream, struct markup_tag *tag, struct error *err) {
    for (;;) {
        size_t len = markup_scan((struct span){stream->data, stream->len}, tag);
        stream_consume(stream, len);
        if (len > 0 || stream->ends)
            return len > 0;
        TRY(stream->len < STEP ? stream_fill(stream, STEP, err) : stream_grow(stream, err));
    }
}

int markup_expect(struct stream *stream, struct markup_tag *tag, struct error *err) {
    int rc = markup_next(stream, tag, err);
    return rc == 0 ? markup_damaged(err, "its XML ends early") : rc;
}

int markup_find(struct stream *stream, const char *clue, struct markup_tag *tag, struct error *err) {
    for (;;) {
        TRY(stream_fill(stream, STEP, err));
        const uint8_t *hit = memmem(stream->data, stream->len, clue, strlen(clue));
        if (!hit && stream->ends)
            return 0;
        if (!hit) {
            stream_consume(stream, stream->len - CLUE_REACH);
            continue;
        }
        size_t before = (size_t)(hit - stream->data);
        const uint8_t *start = memrchr(stream->data, '<', before);
        if (!start || start[1] == '!' || start[1] == '?') {
            stream_consume(stream, before + 1);
            continue;
        }
        stream_consume(stream, (size_t)(start - stream->data));
        return markup_next(stream, tag, err);
    }
}

int markup_skip(struct stream *stream, struct error *err) {
    for (size_t depth = 1; depth > 0;) {
        struct markup_tag tag;
        TRY(markup_expect(stream, &tag, err));
        depth += tag.kind == MARKUP_OPEN ? 1 : tag.kind == MARKUP_CLOSE ? (size_t)-1 : 0;
    }
    return 0;
}

bool markup_take_attribute(struct span *rest, struct span *name, struct span *value) {
    const uint8_t *at = rest->data, *end = at + rest->len;
    while (at < end && *at <= ' ')
        at++;
    const uint8_t *start = at;
    for (; at < end && *at != '=' && *at > ' '; at++)
        if (*at == ':')
            start = at + 1;
    *name = (struct span){start, (size_t)(at - start)};
    while (at < end && *at != '"' && *at != '\'')
        at++;
    if (at == end)
        return false;
    uint8_t quote = *at++;
    for (start = at; at < end && *at != quote;)
        at++;
    if (at == end)
        return false;
    *value = (struct span){start, (size_t)(at - start)};
    *rest = (struct span){at + 1, (size_t)(end - at - 1)};
    return true;
}

struct span markup_attribute(const struct markup_tag *tag, const char *name) {
    for (struct span rest = tag->attributes, found, value; markup_take_attribute(&rest, &found, &value);)
        if (markup_is(found, name))
            return value;
    return (struct span){0};
}

static int64_t parse_digits(struct span text, int base) {
    int64_t number = 0;
    for (size_t i = 0; i < text.len; i++) {
        int digit = g_ascii_isdigit(text.data[i]) ? text.data[i] - '0' : g_ascii_xdigit_value((char)text.data[i]);
        number = number * base + digit;
        if (digit < 0 || digit >= base || number > UINT32_MAX)
            return -1;
    }
    return text.len ? number : -1;
}

int64_t markup_number(struct span text) {
    return parse_digits(text, 10);
}

/* The character of `&name;`, or -1. */
static int64_t resolve_reference(struct span name) {
    static const char *const names[] = {"amp", "lt", "gt", "quot", "apos"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (markup_is(name, names[i]))
            return "&<>\"'"[i];
    if (name.len < 2 || name.data[0] != '#')
        return -1;
    size_t skip = name.data[1] == 'x' ? 2 : 1;
    return parse_digits((struct span){name.data + skip, name.len - skip}, skip == 2 ? 16 : 10);
}

/* The UTF-16 unit of `_xHHHH_`, or -1. */
static int64_t resolve_escape(const uint8_t *at, const uint8_t *end) {
    return end - at >= 7 && at[0] == '_' && at[1] == 'x' && at[6] == '_' ? parse_digits((struct span){at + 2, 4}, 16)
                                                                         : -1;
}

/* Appends what the markup at `at` stands for, and returns its end; NULL if it is not valid. */
static const uint8_t *decode_one(const uint8_t *at, const uint8_t *end, struct buf *out) {
    const uint8_t *after = at + 1;
    int64_t code = *at;
    if (*at == '<') {
        after = end - at > 2 ? skip_special(at, end) : NULL;
        if (after && after - at >= 12 && at[2] == '[')
            buf_append(out, at + 9, (size_t)(after - at - 12));
        return after;
    }
    if (*at == '&') {
        if (!(after = memchr(at, ';', (size_t)(end - at))))
            return NULL;
        code = resolve_reference((struct span){at + 1, (size_t)(after++ - at - 1)});
    } else if (*at == '\r') {
        code = '\n';
        after += after < end && *after == '\n';
    } else {
        int64_t high = resolve_escape(at, end), low = high >> 10 == 0x36 ? resolve_escape(at + 7, end) : -1;
        if (low >> 10 == 0x37) {
            code = 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
            after = at + 14;
        } else if (high >= 0 && g_unichar_validate((gunichar)high)) {
            code = high;
            after = at + 7;
        }
    }
    if (code < 0 || !g_unichar_validate((gunichar)code))
        return NULL;
    out->len += (size_t)g_unichar_to_utf8((gunichar)code, (char *)buf_reserve(out, 6));
    return after;
}

/* `escape` is the byte that may start one. */
static int decode(struct span written, uint8_t escape, struct buf *out, struct error *err) {
    if (written.len == 0)
        return 0;
    uint8_t seen = 0;
    size_t before = out->len;
    for (const uint8_t *at = written.data, *end = at + written.len; at < end;) {
        const uint8_t *plain = at;
        for (; at < end && *at != '&' && *at != escape && *at != '<' && *at != '\r'; at++)
            seen |= *at;
        buf_append(out, plain, (size_t)(at - plain));
        if (at == end)
            break;
        seen = 0x80;
        if (!(at = decode_one(at, end, out)))
            return markup_damaged(err, "a text has a reference to no character");
    }
    if (seen >= 0x80 && out->len > before && !utf8_is_valid((struct span){out->data + before, out->len - before}))
        return error_set(err, ERR_BAD_DATA,
                         "a text of the workbook is not UTF-8; save it again or, for an .xml file, set `encoding`");
    return 0;
}

int markup_decode(struct span written, struct buf *out, struct error *err) {
    return decode(written, '_', out, err);
}

int markup_decode_plain(struct span written, struct buf *out, struct error *err) {
    return decode(written, '&', out, err);
}

int markup_read_string(struct stream *stream, const char *item, bool with_phonetics, struct buf *out,
                       struct error *err) {
    size_t before = out->len;
    for (bool phonetic = false;;) {
        struct markup_tag tag;
        TRY(markup_expect(stream, &tag, err));
        if (tag.kind == MARKUP_CLOSE && markup_is(tag.name, "t") && (with_phonetics || !phonetic))
            TRY(markup_decode(tag.before, out, err));
        else if (markup_is(tag.name, "rPh"))
            phonetic = tag.kind == MARKUP_OPEN;
        else if (tag.kind == MARKUP_CLOSE && markup_is(tag.name, item))
            return 0;
        if (out->len - before > LONGEST_STRING)
            return markup_damaged(err, "a text is far longer than a cell can be");
    }
}
