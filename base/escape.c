#include "base/escape.h"

enum { EXCERPT_BYTES = 60 };

/* The length of the UTF-8 character at `at`, or 0 if there is none. */
static size_t character_at(struct span text, size_t at, gunichar *character) {
    if (text.data[at] < 0x80) {
        *character = text.data[at];
        return 1;
    }
    *character = g_utf8_get_char_validated((const char *)text.data + at, (gssize)MIN(text.len - at, 4));
    return *character > 0x10FFFF ? 0 : (size_t)g_utf8_skip[text.data[at]];
}

static char short_escape(gunichar character) {
    return character == '\n' ? 'n' : character == '\r' ? 'r' : character == '\t' ? 't' : 0;
}

void escape_json(struct buf *out, struct span text) {
    buf_append_byte(out, '"');
    size_t plain = 0;
    for (size_t at = 0, len; at < text.len; at += MAX(len, 1)) {
        gunichar character;
        len = character_at(text, at, &character);
        if (len && character >= ' ' && character != '"' && character != '\\')
            continue;
        buf_append(out, text.data + plain, at - plain);
        plain = at + 1;
        if (!len)
            buf_printf(out, "\\\\x%02x", text.data[at]);
        else if (character >= ' ' || short_escape(character))
            buf_append(out, (char[]){'\\', character >= ' ' ? (char)character : short_escape(character)}, 2);
        else
            buf_printf(out, "\\u%04x", character);
    }
    if (plain < text.len)
        buf_append(out, text.data + plain, text.len - plain);
    buf_append_byte(out, '"');
}

static bool steers_the_display(gunichar character) {
    return character < ' ' || (character >= 0x7F && character <= 0x9F) ||
           (character >= 0x2028 && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
}

static void escape_text(struct buf *out, struct span text, bool controls_too) {
    size_t plain = 0;
    for (size_t at = 0, len; at < text.len; at += MAX(len, 1)) {
        gunichar character;
        len = character_at(text, at, &character);
        if (len && !(controls_too && steers_the_display(character)))
            continue;
        buf_append(out, text.data + plain, at - plain);
        plain = at + MAX(len, 1);
        if (len && short_escape(character))
            buf_printf(out, "\\%c", short_escape(character));
        else if (len > 1)
            buf_printf(out, "\\u%04x", character);
        else
            buf_printf(out, "\\x%02x", text.data[at]);
    }
    if (plain < text.len)
        buf_append(out, text.data + plain, text.len - plain);
}

void escape_printable(struct buf *out, struct span text) {
    escape_text(out, text, true);
}

void escape_invalid_utf8(struct buf *out, struct span text) {
    escape_text(out, text, false);
}

static _Thread_local bool withholds_excerpts;

void escape_withhold_excerpts(bool withhold) {
    withholds_excerpts = withhold;
}

char *escape_excerpt(struct span text) {
    return withholds_excerpts ? g_strdup(WITHHELD) : escape_name(text);
}

char *escape_name(struct span text) {
    size_t len = MIN(text.len, EXCERPT_BYTES);
    while (len < text.len && len > EXCERPT_BYTES - 3 && (text.data[len] & 0xC0) == 0x80)
        len--;
    struct buf out = {0};
    escape_printable(&out, (struct span){text.data, len});
    if (len < text.len)
        buf_append_text(&out, "...");
    return (char *)buf_text(&out);
}
