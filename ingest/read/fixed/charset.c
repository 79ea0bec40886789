#include "ingest/read/fixed/charset.h"

#include "ingest/simd/utf8.h"

void charset_init(struct charset *charset, const char *encoding) {
    GIConv converter = g_iconv_open("UTF-8", encoding ? encoding : "UTF-8");
    g_assert((intptr_t)converter != -1);
    charset->converter = converter;
    for (int byte = 0; byte < 256; byte++) {
        gsize len = 0;
        g_iconv(converter, NULL, NULL, NULL, NULL);
        g_autofree char *text = g_convert_with_iconv(&(char){(char)byte}, 1, converter, NULL, &len, NULL);
        if (text && len <= MAX_UTF8) {
            memcpy(charset->characters[byte].utf8, text, len);
            charset->characters[byte].len = (uint8_t)len;
        }
    }
}

void charset_free(struct charset *charset) {
    if (charset->converter)
        g_iconv_close(charset->converter);
}

bool charset_convert(struct charset *charset, struct span bytes, struct arena *arena, struct span *text) {
    while (bytes.len > 0 && bytes.data[bytes.len - 1] == 0 && charset->characters[0].len == 1)
        bytes.len--;
    uint8_t *start = arena_bytes(arena, MAX_UTF8 * bytes.len), *out = start;
    bool known = true;
    for (size_t i = 0; i < bytes.len; i++) {
        const struct character *character = &charset->characters[bytes.data[i]];
        memcpy(out, character->utf8, MAX_UTF8);
        out += character->len;
        known &= character->len > 0;
    }
    if (!known) {
        char *in = (char *)bytes.data;
        gsize room = MAX_UTF8 * bytes.len;
        out = start;
        g_iconv(charset->converter, NULL, NULL, NULL, NULL);
        if (g_iconv(charset->converter, &in, &bytes.len, (char **)&out, &room) == (gsize)-1 ||
            g_iconv(charset->converter, NULL, NULL, (char **)&out, &room) == (gsize)-1)
            return false;
    }
    *text = (struct span){start, (size_t)(out - start)};
    return known || utf8_is_valid(*text);
}

struct span bytes_as_hex(struct arena *arena, struct span bytes) {
    uint8_t *text = arena_bytes(arena, 2 + 2 * bytes.len);
    text[0] = '0';
    text[1] = 'x';
    for (size_t i = 0; i < 2 * bytes.len; i++)
        text[2 + i] = "0123456789ABCDEF"[i % 2 ? bytes.data[i / 2] & 15 : bytes.data[i / 2] >> 4];
    return (struct span){text, 2 + 2 * bytes.len};
}
