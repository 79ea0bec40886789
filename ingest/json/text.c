#include "ingest/json/text.h"

#include "base/escape.h"
#include "ingest/json/scan.h"
#include "ingest/simd/utf8.h"

static struct json_scanner scanner_until(const uint8_t *end, bool non_finite) {
    return (struct json_scanner){
        .end = end,
        .limits = {.number_length = SIZE_MAX, .string_length = SIZE_MAX, .non_finite = non_finite},
    };
}

SIMD_INLINE const uint8_t *read_value_at(enum simd_level level, struct json_scanner *scanner, const uint8_t *at,
                                         struct arena *arena, struct json_value *value) {
    const uint8_t *after;
    uint8_t first = json_peek(scanner, &at);
    if (first == '"') {
        value->tag = TAG_STRING;
        return json_read_string(level, scanner, at, arena, &value->text);
    }
    if (json_opens(first)) {
        value->tag = first == '{' ? TAG_OBJECT : TAG_ARRAY;
        after = json_skip(scanner, at, scanner->limits.depth, 0);
    } else {
        after = first ? json_scan_bare(level, scanner, at, &value->tag) : NULL;
    }
    value->text = (struct span){at, after ? (size_t)(after - at) : 0};
    return after;
}
SIMD_DISPATCH(static, const uint8_t *, read_value,
              (struct json_scanner * scanner, const uint8_t *at, struct arena *arena, struct json_value *value),
              (scanner, at, arena, value))

struct json_walk json_walk_begin(struct span container) {
    return (struct json_walk){container.data + 1, container.data + container.len, container.data[0] == '{'};
}

bool json_walk_next(struct json_walk *walk, struct arena *arena, struct span *key, struct json_value *value) {
    struct json_scanner scanner = scanner_until(walk->end, true);
    scanner.limits.depth = SIZE_MAX;
    const uint8_t *at = walk->at;
    uint8_t next = json_peek(&scanner, &at);
    if (next == '}' || next == ']')
        return false;
    at += next == ',';
    struct json_value name = {.text = {at, 0}};
    if (walk->object)
        at = json_scan_space(read_value(&scanner, at, arena, &name), walk->end) + 1;
    if (key)
        *key = name.text;
    walk->at = read_value(&scanner, at, arena, value);
    g_assert(walk->at);
    return true;
}

bool json_parse(struct span text, size_t max_depth, struct arena *arena, struct json_value *value) {
    if (text.len == 0 || !utf8_is_valid(text))
        return false;
    if (g_ascii_isdigit(text.data[text.len - 1])) {
        /* Whatever follows the text could pass for more of the number. */
        uint8_t *copy = arena_bytes(arena, text.len + 1);
        memcpy(copy, text.data, text.len);
        copy[text.len] = ' ';
        text.data = copy;
    }
    struct json_scanner scanner = scanner_until(text.data + text.len, false);
    scanner.limits.depth = MIN(max_depth, JSON_DEEPEST);
    const uint8_t *after = read_value(&scanner, text.data, arena, value);
    return after && json_scan_space(after, scanner.end) == scanner.end;
}

SIMD_INLINE bool needs_escapes_at(enum simd_level level, struct span text) {
    size_t plain = 0;
    for (unsigned step = SIMD_STEP; step == SIMD_STEP && plain < text.len; plain += step)
        step = simd_until(level, text.data + plain, '"', '\\', ' ');
    return plain < text.len;
}
SIMD_DISPATCH(static, bool, needs_escapes, (struct span text), (text))

static void append_string(struct buf *out, struct span text) {
    if (text.len == 0 || needs_escapes(text)) {
        escape_json(out, text);
        return;
    }
    uint8_t *at = buf_reserve(out, text.len + 2);
    memcpy(at + 1, text.data, text.len);
    at[0] = at[text.len + 1] = '"';
    out->len += text.len + 2;
}

void json_append(struct buf *out, struct json_value value) {
    if (value.tag == TAG_NULL)
        buf_append_text(out, "null");
    else if (value.tag == TAG_STRING || value.tag == TAG_VALUE)
        append_string(out, value.text);
    else
        buf_append(out, value.text.data, value.text.len);
}
