#include "ingest/parquet/write/bounds.h"

#include "ingest/codec/bits.h"

#include <math.h>

enum { KEY_TEXT = 15, LANES = 16 };

/* Flipping these bits of a negative float orders it like an integer, with the NaNs at both ends. */
static int64_t magnitude_bits(enum type_kind kind) {
    return kind == TYPE_DOUBLE ? INT64_MAX : kind == TYPE_FLOAT ? INT32_MAX : 0;
}

SPECIALISED int64_t ordered(int64_t word, int64_t magnitude) {
    return word ^ (word < 0 ? magnitude : 0);
}

void bounds_add_number(struct bounds *bounds, int128_t value) {
    bounds->min = bounds->any ? MIN(bounds->min, value) : value;
    bounds->max = bounds->any ? MAX(bounds->max, value) : value;
    bounds->any = true;
}

HOT_LOOP void bounds_add_words(struct bounds *bounds, enum type_kind kind, const int64_t *words, size_t count) {
    if (count == 0)
        return;
    int64_t magnitude = magnitude_bits(kind), least[LANES], greatest[LANES];
    for (size_t lane = 0; lane < LANES; lane++)
        least[lane] = greatest[lane] = ordered(words[lane < count ? count - 1 - lane : 0], magnitude);
    for (size_t i = 0; i + LANES <= count; i += LANES)
#pragma GCC unroll 4
        for (size_t lane = 0; lane < LANES; lane++) {
            int64_t key = ordered(words[i + lane], magnitude);
            least[lane] = MIN(least[lane], key);
            greatest[lane] = MAX(greatest[lane], key);
        }
    for (size_t lane = 0; lane < LANES; lane++) {
        bounds_add_number(bounds, least[lane]);
        bounds_add_number(bounds, greatest[lane]);
    }
}

static int compare(const struct text_bound *bound, struct span text) {
    int order = bound->len && text.len ? memcmp(bound->bytes, text.data, MIN(bound->len, text.len)) : 0;
    return order ? order : (bound->len > text.len) - (bound->len < text.len);
}

static struct span text_of(const struct text_bound *bound) {
    return (struct span){bound->bytes, bound->len};
}

/* The whole characters among the first `most` bytes, which alone are read. */
static struct text_bound cut(struct span text, size_t most) {
    struct text_bound bound = {.len = (uint8_t)MIN(text.len, most), .exact = text.len <= most};
    if (bound.len)
        memcpy(bound.bytes, text.data, bound.len);
    if (!bound.exact) {
        const char *start = (const char *)bound.bytes, *last = g_utf8_find_prev_char(start, start + bound.len);
        if (last && g_utf8_next_char(last) > start + bound.len)
            bound.len = (uint8_t)(last - start);
    }
    return bound;
}

/* Makes a prefix exceed every string that starts with it. */
static bool raise_prefix(struct text_bound *bound) {
    char *start = (char *)bound->bytes;
    for (char *last = start + bound->len; (last = g_utf8_find_prev_char(start, last));) {
        gunichar next = g_utf8_get_char(last) + 1;
        if (next > 0 && g_unichar_validate(next)) {
            bound->len = (uint8_t)(last - start + g_unichar_to_utf8(next, last));
            return true;
        }
    }
    return false;
}

static void merge_texts(struct bounds *bounds, const struct text_bound *min, const struct text_bound *max) {
    if (!bounds->any || compare(&bounds->min_text, text_of(min)) > 0)
        bounds->min_text = *min;
    if (!bounds->any || compare(&bounds->max_text, text_of(max)) < 0)
        bounds->max_text = *max;
    bounds->any = true;
}

static void add_range(struct bounds *bounds, struct span least, struct span greatest, size_t most) {
    struct text_bound min = cut(least, most), max = cut(greatest, most);
    if (!max.exact && !raise_prefix(&max))
        bounds->unbounded = true;
    merge_texts(bounds, &min, &max);
}

void bounds_add_text(struct bounds *bounds, struct span text) {
    if (!bounds->any || compare(&bounds->min_text, text) > 0 || compare(&bounds->max_text, text) < 0)
        add_range(bounds, text, text, BOUND_MAX_TEXT);
}

/* A key is 15 bytes and then the length up to 16, as one big-endian number: keys are ordered like their texts. */
static struct span text_of_key(uint128_t key, uint8_t *bytes) {
    store64(bytes, GUINT64_TO_BE((uint64_t)(key >> 64)));
    store64(bytes + 8, GUINT64_TO_BE((uint64_t)key));
    return (struct span){bytes, bytes[KEY_TEXT]};
}

HOT_LOOP void bounds_add_texts(struct bounds *bounds, const struct span *texts, size_t count) {
    if (count == 0)
        return;
    uint128_t least = ~(uint128_t)0, greatest = 0;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *mask = prefix_mask(MIN(texts[i].len, 16));
        uint64_t head = __builtin_bswap64(load64(texts[i].data) & load64(mask));
        if (head > (uint64_t)(least >> 64) && head < (uint64_t)(greatest >> 64))
            continue;
        uint64_t tail = load64(texts[i].data + 8) & load64(mask + 8);
        uint128_t key = (uint128_t)head << 64 | (__builtin_bswap64(tail) & ~UINT64_C(0xff)) | MIN(texts[i].len, 16);
        least = MIN(least, key);
        greatest = MAX(greatest, key);
    }
    uint8_t low[16], high[16];
    add_range(bounds, text_of_key(least, low), text_of_key(greatest, high), KEY_TEXT);
}

void bounds_merge(struct bounds *bounds, enum type_kind kind, const struct bounds *other) {
    bounds->unbounded |= other->unbounded;
    if (other->any && kind == TYPE_STRING) {
        merge_texts(bounds, &other->min_text, &other->max_text);
    } else if (other->any) {
        bounds_add_number(bounds, other->min);
        bounds_add_number(bounds, other->max);
    }
}

/* False for a NaN. A zero gets the sign that encloses both zeros. */
static bool get_number(int128_t key, struct type type, double zero, union bound *bound) {
    if (type_slot_size(type) == sizeof key) {
        bound->wide = key;
        return true;
    }
    /* Little-endian, so the narrower members are set too. */
    bound->int64 = ordered((int64_t)key, magnitude_bits(type.kind));
    if (type.kind == TYPE_FLOAT && bound->float32 == 0)
        bound->float32 = (float)zero;
    if (type.kind == TYPE_DOUBLE && bound->float64 == 0)
        bound->float64 = zero;
    return type.kind == TYPE_FLOAT ? !isnan(bound->float32) : type.kind != TYPE_DOUBLE || !isnan(bound->float64);
}

void bounds_get(const struct bounds *bounds, struct type type, struct leaf_statistics *statistics) {
    statistics->has_bounds = bounds->any && !bounds->unbounded;
    if (statistics->has_bounds && type.kind == TYPE_STRING) {
        statistics->min.span = text_of(&bounds->min_text);
        statistics->max.span = text_of(&bounds->max_text);
    } else if (statistics->has_bounds) {
        statistics->has_bounds = get_number(bounds->min, type, -0.0, &statistics->min) &&
                                 get_number(bounds->max, type, 0.0, &statistics->max);
    }
}
