#include "ingest/simd/utf8.h"

#include "ingest/simd/simd.h"

enum { LOOK_BACK = 3, STRETCH = 8 * SIMD_BLOCK };

/* How many bytes at `at`, up to `left`, belong to one character, and in `*size` how many it needs. */
SIMD_INLINE size_t character_prefix(const uint8_t *at, size_t left, size_t *size) {
    uint8_t lead = at[0];
    *size = lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (lead >= 0x80 && (lead < 0xc2 || lead > 0xf4))
        return 0;
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    size_t good = 1;
    for (; good < *size && good < left && at[good] >= low && at[good] <= high; good++)
        low = 0x80, high = 0xbf;
    return good;
}

/* Goes on from the character at `at` to the first one that starts at or after `stop`, or is at fault. */
static size_t walk_characters(struct span text, size_t at, size_t stop) {
    while (at < stop) {
        size_t size = 8;
        bool ascii = stop - at >= 8 && !(plain_word(text.data + at) & PLAIN_EACH_BYTE(0x80));
        if (!ascii && character_prefix(text.data + at, text.len - at, &size) != size)
            break;
        at += size;
    }
    return at;
}

/* The bits set in any of the bytes. Like the next, it has no branch, so that compilers vectorize it. */
SIMD_INLINE uint8_t bits_of_all(const uint8_t *bytes, size_t len) {
    uint8_t bits = 0;
    for (size_t i = 0; i < len; i++)
        bits |= bytes[i];
    return bits;
}

/* Whether one of the bytes cannot follow the three before it. */
SIMD_INLINE bool has_fault(const uint8_t *bytes, ptrdiff_t len) {
    uint8_t faults = 0;
    for (ptrdiff_t i = 0; i < len; i++) {
        uint8_t byte = bytes[i], before = bytes[i - 1];
        uint8_t must_continue = -((before >= 0xc0) | (bytes[i - 2] >= 0xe0) | (bytes[i - 3] >= 0xf0));
        /* A low byte must not follow E0, nor any other ED; the lowest must not follow F0, nor any other F4. */
        uint8_t low = -((int8_t)byte < (int8_t)0xa0), lowest = -((int8_t)byte < (int8_t)0x90);
        faults |= must_continue ^ -((int8_t)byte < (int8_t)0xc0);
        faults |= -((byte & 0xfe) == 0xc0) | -(byte > 0xf4);
        faults |= -(before == (0xed ^ (low & 0x0d))) | -(before == (0xf4 ^ (lowest & 0x04)));
    }
    return faults;
}

/* Moves on by `step` bytes for as long as they are sound. */
SIMD_INLINE size_t pass_sound(struct span text, size_t at, size_t step) {
    for (; text.len - at >= step; at += step)
        if ((bits_of_all(text.data + at, step) | text.data[at - 1]) >= 0x80 &&
            has_fault(text.data + at, (ptrdiff_t)step))
            break;
    return at;
}

SIMD_INLINE size_t utf8_valid_length_at(enum simd_level level, struct span text) {
    if (level == SIMD_PLAIN || text.len < LOOK_BACK + SIMD_BLOCK)
        return walk_characters(text, 0, text.len);
    size_t at = walk_characters(text, 0, LOOK_BACK);
    if (at < LOOK_BACK)
        return at;
    /* Whether a block is ASCII cannot be predicted; whether a longer stretch is, mostly can. */
    at = pass_sound(text, pass_sound(text, at, STRETCH), SIMD_BLOCK);
    /* The last character that was looked at may be unfinished. */
    for (at--; (text.data[at] & 0xc0) == 0x80;)
        at--;
    return walk_characters(text, at, text.len);
}
SIMD_DISPATCH(, size_t, utf8_valid_length, (struct span text), (text))

bool utf8_is_cut(struct span rest) {
    size_t size = 0;
    return rest.len > 0 && character_prefix(rest.data, rest.len, &size) == rest.len && rest.len < size;
}
