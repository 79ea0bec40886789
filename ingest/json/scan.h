/* The tokenizer for strict JSON. Each function takes the first byte of a token and returns the byte after it, or NULL
 * if the text is anything else; repair.h then finds out why. UTF-8 is the caller's to check.
 *
 * The end is tested once per token rather than once per byte. So a token must start before `end`, and may run into the
 * BUF_PADDING bytes after it: a result past `end` means that the text ran out. */
#pragma once

#include "ingest/column/column.h"
#include "ingest/simd/simd.h"

/* The parsers recurse, and a thread's stack holds this many of their frames with room to spare. */
enum { JSON_DEEPEST = 5000 };

struct json_limits {
    size_t depth, number_length, string_length;
    bool non_finite; /* NaN, Infinity and -Infinity are numbers */
};

/* The text from an object's `{`, or from one of its values, up to the next value, such as `, "id": `, or through the
 * `}`. Records repeat it, and then one comparison stands for parsing it. */
struct json_lead {
    uint8_t text[SIMD_STEP];
    unsigned len;
};

#define JSON_NO_LEAD ((struct json_lead){.len = SIMD_STEP + 1})

enum { JSON_HABITS = 512 };

/* The leads that json_skip last met at each place: a hash of the keys on the way there. A clash costs only time. */
struct json_habits {
    struct json_habit {
        struct json_lead lead;
        unsigned member; /* its place, or JSON_HABITS for the end of the object */
    } first[JSON_HABITS], after[JSON_HABITS];
};

void json_habits_init(struct json_habits *habits);

struct json_scanner {
    const uint8_t *end;
    struct json_limits limits;
    struct json_habits *habits; /* or NULL */
    bool ran_out;               /* set when a failure is known to be for lack of text */
};

/* Validates one value of any kind, in which containers may nest `depth` deep. `place` is below JSON_HABITS. */
const uint8_t *json_skip(struct json_scanner *scanner, const uint8_t *at, size_t depth, unsigned place);
/* The length of the escape at `at`, a surrogate pair being one, or 0 if it is not valid. Reads up to 12 bytes. */
size_t json_escape_length(const uint8_t *at);
/* Decodes what is between the quotes of a valid string. */
struct span json_unescape(struct span raw, struct arena *arena);
const uint8_t *json_scan_non_finite(const struct json_scanner *scanner, const uint8_t *at);

static inline bool json_is_space(uint8_t byte) {
    return byte <= ' ' && (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t');
}

static inline const uint8_t *json_scan_space(const uint8_t *at, const uint8_t *end) {
    while (at < end && json_is_space(*at))
        at++;
    return at;
}

/* Moves past white space, and returns the byte that starts the next token; 0 if the text runs out. */
SIMD_INLINE uint8_t json_peek(struct json_scanner *scanner, const uint8_t **at) {
    if (G_LIKELY(*at<scanner->end &&* * at> ' '))
        return **at;
    *at = json_scan_space(*at, scanner->end);
    if (G_LIKELY(*at < scanner->end))
        return **at;
    scanner->ran_out = true;
    return 0;
}

SIMD_INLINE const uint8_t *json_scan_string(enum simd_level level, struct json_scanner *scanner, const uint8_t *at,
                                            bool *escaped) {
    const uint8_t *start = ++at;
    do {
        unsigned plain = simd_until(level, at, '"', '\\', ' ');
        at += plain;
        if (G_LIKELY(*at == '"'))
            return G_LIKELY((size_t)(at - start) <= scanner->limits.string_length) ? at + 1 : NULL;
        if (plain < SIMD_STEP) {
            size_t length = *at == '\\' ? json_escape_length(at) : 0;
            if (length == 0)
                return NULL;
            at += length;
            *escaped = true;
        }
    } while (at < scanner->end);
    scanner->ran_out = true;
    return NULL;
}

/* Also gives the decoded text, which is in `arena` if there were escapes. */
SIMD_INLINE const uint8_t *json_read_string(enum simd_level level, struct json_scanner *scanner, const uint8_t *at,
                                            struct arena *arena, struct span *text) {
    bool escaped = false;
    const uint8_t *after = json_scan_string(level, scanner, at, &escaped);
    if (G_UNLIKELY(!after || after > scanner->end))
        return NULL;
    struct span raw = {at + 1, (size_t)(after - at) - 2};
    *text = G_UNLIKELY(escaped) ? json_unescape(raw, arena) : raw;
    return after;
}

/* One digit at least. */
SIMD_INLINE const uint8_t *json_scan_digits(enum simd_level level, const uint8_t *at, const uint8_t *end) {
    unsigned count = simd_digits(level, at);
    if (G_UNLIKELY(count == 0))
        return NULL;
    for (at += count; G_UNLIKELY(count == SIMD_DIGITS) && at < end; at += count)
        count = simd_digits(level, at);
    return at;
}

SIMD_INLINE const uint8_t *json_scan_number(enum simd_level level, const struct json_scanner *scanner,
                                            const uint8_t *start) {
    const uint8_t *digits = start + (*start == '-');
    const uint8_t *at = json_scan_digits(level, digits, scanner->end);
    if (G_UNLIKELY(!at))
        return json_scan_non_finite(scanner, start);
    if (G_UNLIKELY((*digits == '0') & (at - digits > 1)))
        return NULL;
    if (*at == '.' && !(at = json_scan_digits(level, at + 1, scanner->end)))
        return NULL;
    if (G_UNLIKELY((*at | 0x20) == 'e') &&
        !(at = json_scan_digits(level, at + 1 + (at[1] == '+' || at[1] == '-'), scanner->end)))
        return NULL;
    return G_LIKELY((size_t)(at - start) <= scanner->limits.number_length) ? at : NULL;
}

/* A number, true, false or null. */
SIMD_INLINE const uint8_t *json_scan_bare(enum simd_level level, const struct json_scanner *scanner, const uint8_t *at,
                                          enum tag *tag) {
    if (*at < 'f') {
        *tag = TAG_NUMBER;
        return json_scan_number(level, scanner, at);
    }
    /* Which of the three it is cannot be predicted, so no branch asks. */
    const uint8_t *tail = at + (*at == 'f');
    const char *expected = &"truealsenull"[4 * (*at == 'f') + 8 * (*at == 'n')];
    *tag = *at == 'n' ? TAG_NULL : TAG_BOOLEAN;
    return G_LIKELY(memcmp(tail, expected, 4) == 0) ? tail + 4 : NULL;
}

static inline bool json_opens(uint8_t byte) {
    return (byte | 0x20) == '{';
}

/* `key` is what stands between its quotes; its data is NULL at the end of the object. */
SIMD_INLINE const uint8_t *json_scan_lead(enum simd_level level, struct json_scanner *scanner, const uint8_t *at,
                                          bool first, struct span *key, bool *escaped) {
    *key = (struct span){0};
    uint8_t next = json_peek(scanner, &at);
    if (next == '}')
        return at + 1;
    if (!first) {
        if (next != ',')
            return NULL;
        at++;
        next = json_peek(scanner, &at);
    }
    const uint8_t *quote = at;
    if (next != '"' || !(at = json_scan_string(level, scanner, at, escaped)))
        return NULL;
    *key = (struct span){quote + 1, (size_t)(at - quote) - 2};
    return json_peek(scanner, &at) == ':' ? json_scan_space(at + 1, scanner->end) : NULL;
}

static inline void json_lead_set(struct json_lead *lead, const uint8_t *start, const uint8_t *after) {
    memcpy(lead->text, start, SIMD_STEP);
    lead->len = (unsigned)MIN(after - start, SIMD_STEP + 1);
}

SIMD_INLINE bool json_lead_repeats(enum simd_level level, const struct json_scanner *scanner, const uint8_t *at,
                                   const struct json_lead *lead) {
    return at < scanner->end && simd_starts_with(level, at, lead->text, lead->len);
}

/* The first eight bytes of a padded text that has at least one. */
static inline uint64_t json_key_word(const uint8_t *bytes, size_t len) {
    return plain_word(bytes) << (len < 8 ? 64 - 8 * len : 0);
}

static inline size_t json_key_hash(struct span key) {
    uint64_t hash = key.len;
    for (size_t i = 0; i < key.len; i += 8) {
        uint128_t product = (uint128_t)(hash ^ json_key_word(key.data + i, key.len - i)) * UINT64_C(0x9e3779b97f4a7c15);
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    return (size_t)(hash ^ hash >> 32);
}
