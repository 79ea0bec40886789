#include "state/report/page.h"

#include "base/escape.h"
#include "base/units.h"

#include <stdarg.h>

enum { SPILL_BYTES = 64 << 10, WIDEST_PARAGRAPH = 120 };

int page_flush(struct page *page, struct error *err) {
    if (!page->sink || page->text.len == 0)
        return 0;
    struct span text = buf_span(&page->text);
    page->text.len = 0;
    return page->sink(page->context, text, err);
}

int page_spill(struct page *page, struct error *err) {
    return page->text.len < SPILL_BYTES ? 0 : page_flush(page, err);
}

void page_free(struct page *page) {
    buf_free(&page->text);
}

PRINTF_LIKE(3, 0) static void put(struct page *page, enum tone tone, const char *format, va_list arguments) {
    static const char *const codes[] = {[TONE_STRONG] = "1",   [TONE_FAINT] = "2",  [TONE_GOOD] = "32",
                                        [TONE_WARNING] = "33", [TONE_BAD] = "1;31", [TONE_COMMAND] = "36"};
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    bool coloured = page->style.colour && tone != TONE_PLAIN && *text;
    if (coloured)
        buf_printf(&page->text, "\033[%sm", codes[tone]);
    escape_printable(&page->text, span_of(text));
    if (coloured)
        buf_append_text(&page->text, "\033[0m");
}

void page_put(struct page *page, enum tone tone, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    put(page, tone, format, arguments);
    va_end(arguments);
}

void page_newline(struct page *page) {
    buf_append_byte(&page->text, '\n');
}

void page_line(struct page *page, enum tone tone, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    put(page, tone, format, arguments);
    va_end(arguments);
    page_newline(page);
}

int text_width(struct span text) {
    int width = 0;
    for (size_t at = 0; at < text.len; at += g_utf8_skip[text.data[at]]) {
        gunichar character = g_utf8_get_char((const char *)text.data + at);
        width += character < 0x80 ? 1 : g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
    }
    return width;
}

static int current_column(const struct page *page) {
    size_t at = page->text.len;
    while (at > 0 && page->text.data[at - 1] != '\n')
        at--;
    int column = 0;
    for (bool in_code = false; at < page->text.len; at += g_utf8_skip[page->text.data[at]]) {
        const uint8_t *character = page->text.data + at;
        if (in_code || *character == '\033')
            in_code = *character != 'm';
        else
            column += text_width((struct span){character, 1});
    }
    return column;
}

void page_paragraph(struct page *page, int indent, const char *format, ...) {
    AUTO_PAGE plain = {0};
    va_list arguments;
    va_start(arguments, format);
    put(&plain, TONE_PLAIN, format, arguments);
    va_end(arguments);

    int limit = page->style.width ? MIN(page->style.width, WIDEST_PARAGRAPH) : G_MAXINT;
    int column = current_column(page), gap = MAX(indent - column, 0);
    for (const char *word = buf_text(&plain.text); *word;) {
        struct span text = {(const uint8_t *)word, strcspn(word, " ")};
        if (column > indent && column + gap + text_width(text) > limit) {
            page_newline(page);
            column = 0;
            gap = indent;
        }
        buf_printf(&page->text, "%*s%.*s", gap, "", SPAN_PRINTF(text));
        column += gap + text_width(text);
        gap = (int)strspn(word + text.len, " ");
        word += text.len + gap;
    }
    page_newline(page);
}

void page_begin(struct page *page) {
    buf_append_byte(&page->text, '{');
}

void page_end(struct page *page) {
    buf_append_text(&page->text, "}\n");
}

void page_member(struct page *page, const char *name) {
    if (!strchr("{[", page->text.data[page->text.len - 1]))
        buf_append_byte(&page->text, ',');
    if (name) {
        escape_json(&page->text, span_of(name));
        buf_append_byte(&page->text, ':');
    }
}

void page_open(struct page *page, const char *name, char bracket) {
    page_member(page, name);
    buf_append_byte(&page->text, bracket);
}

void page_close(struct page *page, char bracket) {
    buf_append_byte(&page->text, bracket);
}

static bool member_with_value(struct page *page, const char *name, bool present) {
    page_member(page, name);
    if (!present)
        buf_append_text(&page->text, "null");
    return present;
}

void page_string(struct page *page, const char *name, const char *text) {
    if (member_with_value(page, name, text))
        escape_json(&page->text, span_of(text));
}

void page_number(struct page *page, const char *name, int64_t number) {
    if (member_with_value(page, name, number >= 0))
        buf_printf(&page->text, "%" G_GINT64_FORMAT, number);
}

void page_time(struct page *page, const char *name, int64_t time) {
    char text[TIME_TEXT_SIZE];
    page_string(page, name, time > 0 ? format_time(time, text) : NULL);
}

void page_seconds(struct page *page, const char *name, int64_t duration) {
    if (member_with_value(page, name, duration >= 0))
        buf_printf(&page->text, "%.3f", (double)duration / G_TIME_SPAN_SECOND);
}

void page_bool(struct page *page, const char *name, bool value) {
    page_member(page, name);
    buf_append_text(&page->text, value ? "true" : "false");
}
