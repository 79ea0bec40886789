#include "ingest/json/scan.h"

enum { UNIT_ESCAPE = 6, HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_BITS = 0x3ff };

static const uint8_t SHORT_ESCAPES[256] = {
    ['"'] = '"', ['\\'] = '\\', ['/'] = '/', ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t',
};

/* The UTF-16 unit that `\uXXXX` stands for, or -1. */
static int32_t unit_at(const uint8_t *at) {
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (int i = 2; i < UNIT_ESCAPE; i++) {
        if (!g_ascii_isxdigit(at[i]))
            return -1;
        unit = unit << 4 | ((at[i] & 0xf) + 9 * (at[i] >> 6));
    }
    return unit;
}

static bool is_surrogate(int32_t unit, int32_t half) {
    return (unit & ~SURROGATE_BITS) == half;
}

size_t json_escape_length(const uint8_t *at) {
    if (SHORT_ESCAPES[at[1]])
        return 2;
    int32_t unit = unit_at(at);
    if (is_surrogate(unit, HIGH_SURROGATE))
        return is_surrogate(unit_at(at + UNIT_ESCAPE), LOW_SURROGATE) ? 2 * UNIT_ESCAPE : 0;
    return unit < 0 || is_surrogate(unit, LOW_SURROGATE) ? 0 : UNIT_ESCAPE;
}

SIMD_INLINE struct span json_unescape_at(enum simd_level level, struct span raw, struct arena *arena) {
    uint8_t *text = arena_bytes(arena, raw.len), *out = text;
    for (const uint8_t *at = raw.data, *end = at + raw.len; at < end;) {
        if (*at != '\\') {
            size_t plain = MIN(simd_until(level, at, '\\', '\\', 1), (size_t)(end - at));
            memcpy(out, at, SIMD_STEP);
            out += plain;
            at += plain;
        } else if (at[1] != 'u') {
            *out++ = SHORT_ESCAPES[at[1]];
            at += 2;
        } else {
            int32_t character = unit_at(at);
            at += UNIT_ESCAPE;
            if (is_surrogate(character, HIGH_SURROGATE)) {
                character = 0x10000 + ((character & SURROGATE_BITS) << 10) + (unit_at(at) & SURROGATE_BITS);
                at += UNIT_ESCAPE;
            }
            out += g_unichar_to_utf8((gunichar)character, (char *)out);
        }
    }
    return (struct span){text, (size_t)(out - text)};
}
SIMD_DISPATCH(, struct span, json_unescape, (struct span raw, struct arena *arena), (raw, arena))

const uint8_t *json_scan_non_finite(const struct json_scanner *scanner, const uint8_t *at) {
    static const char *const WORDS[] = {"NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; scanner->limits.non_finite && i < G_N_ELEMENTS(WORDS); i++)
        if (memcmp(at, WORDS[i], strlen(WORDS[i])) == 0)
            return at + strlen(WORDS[i]);
    return NULL;
}

SIMD_DECLARE(const uint8_t *, skip_container, (struct json_scanner * scanner, const uint8_t *at, size_t depth))

SIMD_INLINE const uint8_t *json_skip_at(enum simd_level level, struct json_scanner *scanner, const uint8_t *at,
                                        size_t depth) {
    bool escaped;
    enum tag tag;
    uint8_t first = json_peek(scanner, &at);
    if (first == '"')
        return json_scan_string(level, scanner, at, &escaped);
    if (json_opens(first))
        return SIMD_CALL(level, skip_container, scanner, at, depth);
    return first ? json_scan_bare(level, scanner, at, &tag) : NULL;
}
SIMD_DISPATCH(, const uint8_t *, json_skip, (struct json_scanner * scanner, const uint8_t *at, size_t depth),
              (scanner, at, depth))

SIMD_INLINE const uint8_t *skip_member(enum simd_level level, struct json_scanner *scanner, const uint8_t *at,
                                       size_t depth) {
    bool escaped;
    if (json_peek(scanner, &at) != '"' || !(at = json_scan_string(level, scanner, at, &escaped)) ||
        json_peek(scanner, &at) != ':')
        return NULL;
    return json_skip_at(level, scanner, at + 1, depth);
}

SIMD_INLINE const uint8_t *skip_entries(enum simd_level level, struct json_scanner *scanner, const uint8_t *at,
                                        size_t depth, uint8_t closer) {
    if (json_peek(scanner, &at) == closer)
        return at + 1;
    for (;; at++) {
        at = closer == '}' ? skip_member(level, scanner, at, depth) : json_skip_at(level, scanner, at, depth);
        if (G_UNLIKELY(!at))
            return NULL;
        uint8_t next = json_peek(scanner, &at);
        if (next != ',')
            return next == closer ? at + 1 : NULL;
    }
}

SIMD_INLINE const uint8_t *skip_container_at(enum simd_level level, struct json_scanner *scanner, const uint8_t *at,
                                             size_t depth) {
    if (G_UNLIKELY(depth == 0))
        return NULL;
    return *at == '{' ? skip_entries(level, scanner, at + 1, depth - 1, '}')
                      : skip_entries(level, scanner, at + 1, depth - 1, ']');
}
SIMD_DEFINE(const uint8_t *, skip_container, (struct json_scanner * scanner, const uint8_t *at, size_t depth),
            (scanner, at, depth))
