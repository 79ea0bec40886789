#include "ingest/read/fixed/cobol_words.h"

#include "ingest/read/input/lines.h"
#include "ingest/read/tabular/cell.h"

enum { INDICATOR_COLUMN = 6, CODE_END = 72, TAB_WIDTH = 8 };

/* The line without its margins; empty for a comment or a directive. */
static const char *code_of(struct span line, bool is_fixed_format, struct buf *code) {
    code->len = 0;
    for (size_t i = 0; i < line.len; i++)
        do
            buf_append_byte(code, line.data[i] > ' ' ? line.data[i] : ' ');
        while (line.data[i] == '\t' && code->len % TAB_WIDTH != 0);
    if (is_fixed_format && code->len <= INDICATOR_COLUMN)
        return "";
    code->len = is_fixed_format ? MIN(code->len, CODE_END) : code->len;
    const char *text = buf_text(code) + (is_fixed_format ? INDICATOR_COLUMN : 0);
    if (is_fixed_format && is_one_of((uint8_t)*text, "Dd"))
        return "";
    text += is_fixed_format && *text == '-';
    text += strspn(text, " ");
    return is_one_of((uint8_t)*text, "*/$") || g_str_has_prefix(text, ">>") ? "" : text;
}

static void add_word(GArray *words, const char *text, size_t line) {
    if (!cell_is_among(span_of(text), " EJECT SKIP1 SKIP2 SKIP3 "))
        g_array_append_vals(words, &(struct cobol_word){text, line}, 1);
}

static void split_line(const char *at, size_t line, GArray *words, struct arena *arena) {
    while (*(at += strspn(at, " ,;")) && !g_str_has_prefix(at, "*>")) {
        size_t len = strcspn(at, " '\"");
        if (at[len] == '\'' || at[len] == '"') {
            /* One that is not closed goes on in the next line, where it opens again. */
            const char *close = strchrnul(at + len + 1, at[len]);
            add_word(words, "'", line);
            at = close + (*close != '\0');
            continue;
        }
        size_t kept = len - is_one_of((uint8_t)at[len - 1], ".,;");
        if (kept > 0)
            add_word(words, arena_printf(arena, "%.*s", (int)kept, at), line);
        if (at[len - 1] == '.')
            add_word(words, ".", line);
        at += len;
    }
}

GArray *cobol_split_words(struct span source, bool is_fixed_format, struct arena *arena) {
    GArray *words = g_array_new(false, false, sizeof(struct cobol_word));
    AUTO_BUF code = {0};
    const uint8_t *at = source.data, *end = at + source.len;
    at += starts_with(at, end, span_of("\xef\xbb\xbf")) ? 3 : 0;
    size_t line = 0;
    while (at < end) {
        const uint8_t *stop = line_find_end(span_of(""), at, end);
        split_line(code_of((struct span){at, (size_t)(stop - at)}, is_fixed_format, &code), ++line, words, arena);
        at = stop + line_end_at(span_of(""), stop, end);
    }
    add_word(words, "", MAX(line, 1));
    return words;
}
