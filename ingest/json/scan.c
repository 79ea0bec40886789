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
            memmove(out, at, SIMD_STEP);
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

void json_habits_init(struct json_habits *habits) {
    for (size_t i = 0; i < JSON_HABITS; i++)
        habits->first[i].lead = habits->after[i].lead = JSON_NO_LEAD;
}

#define SKIP_PARAMETERS (struct json_scanner * scanner, const uint8_t *at, size_t depth, unsigned place)
SIMD_DECLARE(const uint8_t *, skip_object, SKIP_PARAMETERS)
SIMD_DECLARE(const uint8_t *, skip_array, SKIP_PARAMETERS)

SIMD_INLINE const uint8_t *json_skip_at(enum simd_level level, struct json_scanner *scanner, const uint8_t *at,
                                        size_t depth, unsigned place) {
    bool escaped;
    enum tag tag;
    uint8_t first = json_peek(scanner, &at);
    if (first == '"')
        return json_scan_string(level, scanner, at, &escaped);
    if (!json_opens(first))
        return first ? json_scan_bare(level, scanner, at, &tag) : NULL;
    if (G_UNLIKELY(depth == 0))
        return NULL;
    return first == '{' ? SIMD_CALL(level, skip_object, scanner, at + 1, depth - 1, place)
                        : SIMD_CALL(level, skip_array, scanner, at + 1, depth - 1, place);
}
SIMD_DISPATCH(, const uint8_t *, json_skip, SKIP_PARAMETERS, (scanner, at, depth, place))

SIMD_INLINE const uint8_t *skip_object_at(enum simd_level level, struct json_scanner *scanner, const uint8_t *at,
                                          size_t depth, unsigned place) {
    struct json_habits *habits = scanner->habits;
    struct json_habit unused = {.lead = JSON_NO_LEAD};
    struct json_habit *habit = habits ? &habits->first[place] : &unused;
    for (bool first = true;; first = false) {
        if (G_LIKELY(json_lead_repeats(level, scanner, at, &habit->lead))) {
            at += habit->lead.len;
        } else {
            struct span key;
            bool escaped;
            const uint8_t *after = json_scan_lead(level, scanner, at, first, &key, &escaped);
            if (!after)
                return NULL;
            if (habits)
                json_lead_set(&habit->lead, at, after);
            habit->member = !key.data ? JSON_HABITS : habits ? (json_key_hash(key) + place) % JSON_HABITS : 0;
            at = after;
        }
        unsigned member = habit->member;
        if (member == JSON_HABITS || !(at = json_skip_at(level, scanner, at, depth, member)))
            return at;
        habit = habits ? &habits->after[member] : &unused;
    }
}
SIMD_DEFINE(const uint8_t *, skip_object, SKIP_PARAMETERS, (scanner, at, depth, place))

SIMD_INLINE const uint8_t *skip_array_at(enum simd_level level, struct json_scanner *scanner, const uint8_t *at,
                                         size_t depth, unsigned place) {
    if (json_peek(scanner, &at) == ']')
        return at + 1;
    for (;; at++) {
        if (G_UNLIKELY(!(at = json_skip_at(level, scanner, at, depth, place))))
            return NULL;
        uint8_t next = json_peek(scanner, &at);
        if (next != ',')
            return next == ']' ? at + 1 : NULL;
    }
}
SIMD_DEFINE(const uint8_t *, skip_array, SKIP_PARAMETERS, (scanner, at, depth, place))
