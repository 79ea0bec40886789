/* Bytes, varints and bit masks, for the columnar formats. Both supported processors are little-endian. */
#pragma once

#include "base/buf.h"

#ifdef __SSE2__
#include <emmintrin.h>
#else
#include "ingest/simd/plain.h"
#endif

/* The compiler builds such a function twice, and the loader picks the one that the processor can run. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#if __GNUC__ >= 12
#define HOT_LOOP __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define HOT_LOOP __attribute__((target_clones("avx2", "default")))
#endif
#else
#define HOT_LOOP
#endif
/* For a body that callers specialise with constant arguments. */
#define SPECIALISED static inline __attribute__((always_inline))

enum { VARINT_MAX_SIZE = 10 };

SPECIALISED uint64_t load64(const void *bytes) {
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

SPECIALISED uint32_t load32(const void *bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

SPECIALISED void store64(void *bytes, uint64_t value) {
    memcpy(bytes, &value, sizeof value);
}

SPECIALISED void store32(void *bytes, uint32_t value) {
    memcpy(bytes, &value, sizeof value);
}

SPECIALISED unsigned bit_width(uint64_t value) {
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

SPECIALISED uint64_t low_bits(size_t count) {
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

/* 16 bytes, of which the first `len` have all bits set. */
SPECIALISED const uint8_t *prefix_mask(size_t len) {
    static const uint64_t masks[4] = {UINT64_MAX, UINT64_MAX, 0, 0};
    return (const uint8_t *)masks + 16 - len;
}

/* Bit i is set where byte i of 16 is the same in both. */
SPECIALISED uint64_t equal_mask(const uint8_t *a, const uint8_t *b) {
#ifdef __SSE2__
    __m128i same = _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)a), _mm_loadu_si128((const __m128i *)b));
    return (uint32_t)_mm_movemask_epi8(same);
#else
    return plain_word_below(load64(a) ^ load64(b), 1) | plain_word_below(load64(a + 8) ^ load64(b + 8), 1) << 8;
#endif
}

/* How many of 32 bytes are the same in both before one differs. */
SPECIALISED size_t common_length(const uint8_t *a, const uint8_t *b) {
    return (size_t)__builtin_ctzll(~(equal_mask(a, b) | equal_mask(a + 16, b + 16) << 16));
}

/* Bit i is set where byte i of 64 is not 0. */
SPECIALISED uint64_t nonzero_mask(const uint8_t *bytes) {
    static const uint8_t zeros[16];
    return ~(equal_mask(bytes, zeros) | equal_mask(bytes + 16, zeros) << 16 | equal_mask(bytes + 32, zeros) << 32 |
             equal_mask(bytes + 48, zeros) << 48);
}

static inline uint64_t zigzag(int64_t value) {
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline int64_t unzigzag(uint64_t value) {
    return (int64_t)(value >> 1 ^ -(value & 1));
}

static inline uint8_t *varint_put(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline void varint_append(struct buf *out, uint64_t value) {
    uint8_t *end = varint_put(buf_reserve(out, VARINT_MAX_SIZE), value);
    out->len = (size_t)(end - out->data);
}

/* These take from the front of `in`, and return false if it is too short. */
static inline bool span_take(struct span *in, uint64_t len, struct span *taken) {
    if (len > in->len)
        return false;
    *taken = (struct span){in->data, len};
    if (len)
        *in = (struct span){in->data + len, in->len - len};
    return true;
}

static inline bool varint_take(struct span *in, uint64_t *value) {
    uint64_t sum = 0;
    for (size_t i = 0; i < in->len && i < VARINT_MAX_SIZE; i++) {
        sum |= (uint64_t)(in->data[i] & 0x7f) << 7 * i;
        if (in->data[i] < 0x80) {
            *in = (struct span){in->data + i + 1, in->len - i - 1};
            *value = sum;
            return true;
        }
    }
    return false;
}

/* Both ends must be padded. Returns the end of the copy. */
SPECIALISED uint8_t *copy_padded(uint8_t *out, struct span text) {
    if (G_UNLIKELY(text.len > BUF_PADDING))
        memcpy(out, text.data, text.len);
    else if (text.data)
        memcpy(out, text.data, BUF_PADDING);
    return out + text.len;
}

/* Empties a scratch buffer and returns room for `size` bytes. */
static inline void *buf_scratch(struct buf *buf, size_t size) {
    buf->len = 0;
    return buf_reserve(buf, size);
}
