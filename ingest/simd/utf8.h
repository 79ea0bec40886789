/* UTF-8 validation at memory speed. NUL is a character like any other. */
#pragma once

#include "ingest/simd/plain.h"

/* The length of the longest prefix that is whole, valid characters. Reads nothing outside `text`. */
size_t utf8_valid_length(struct span text);

static inline bool utf8_is_valid(struct span text) {
    return utf8_valid_length(text) == text.len;
}

/* A first test that needs no call and no loop: true only for ASCII of up to 32 bytes, all of which it reads. */
static inline bool utf8_is_short_ascii(struct span padded) {
    static const uint64_t HIGH_BITS[8] = {PLAIN_EACH_BYTE(0x80), PLAIN_EACH_BYTE(0x80), PLAIN_EACH_BYTE(0x80),
                                          PLAIN_EACH_BYTE(0x80)};
    if (padded.len > 32)
        return false;
    const uint8_t *mask = (const uint8_t *)HIGH_BITS + 32 - padded.len;
    uint64_t high = 0;
#pragma GCC unroll 4
    for (int i = 0; i < 32; i += 8)
        high |= plain_word(padded.data + i) & plain_word(mask + i);
    return high == 0;
}

/* Whether `rest`, which follows a valid prefix, is only the beginning of one character: more bytes could mend it. */
bool utf8_is_cut(struct span rest);
