/* The primitives of simd.h in plain C, eight bytes at a time. */
#pragma once

#include "base/buf.h"

#define PLAIN_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static inline uint64_t plain_word(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return GUINT64_FROM_LE(word);
}

/* Eight bits, for the bytes of `word` that are less than `limit`. */
static inline uint64_t plain_word_below(uint64_t word, uint8_t limit) {
    uint64_t reached = ((word & PLAIN_EACH_BYTE(0x7f)) + PLAIN_EACH_BYTE(0x80 - limit)) | word;
    return (~reached & PLAIN_EACH_BYTE(0x80)) * UINT64_C(0x0002040810204081) >> 56;
}

static inline uint64_t plain_equal(const uint8_t *block, uint8_t byte) {
    uint64_t mask = 0;
    for (int i = 0; i < 64; i += 8)
        mask |= plain_word_below(plain_word(block + i) ^ PLAIN_EACH_BYTE(byte), 1) << i;
    return mask;
}

static inline uint64_t plain_below(const uint8_t *block, uint8_t limit) {
    uint64_t mask = 0;
    for (int i = 0; i < 64; i += 8)
        mask |= plain_word_below(plain_word(block + i), limit) << i;
    return mask;
}

static inline uint64_t plain_prefix_xor(uint64_t mask) {
    for (int shift = 1; shift < 64; shift *= 2)
        mask ^= mask << shift;
    return mask;
}

static inline unsigned plain_until(const uint8_t *bytes, uint8_t a, uint8_t b, uint8_t limit) {
    unsigned count = 0;
    while (count < 32 && bytes[count] != a && bytes[count] != b && bytes[count] >= limit)
        count++;
    return count;
}

static inline unsigned plain_common_length(const uint8_t *a, const uint8_t *b) {
    for (unsigned i = 0; i < 32; i += 8) {
        uint64_t differences = plain_word(a + i) ^ plain_word(b + i);
        if (differences)
            return i + (unsigned)__builtin_ctzll(differences) / 8;
    }
    return 32;
}

static inline unsigned plain_digits(const uint8_t *bytes) {
    unsigned count = 0;
    while (count < 16 && bytes[count] >= '0' && bytes[count] <= '9')
        count++;
    return count;
}
