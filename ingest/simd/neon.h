/* The primitives of simd.h for NEON, which every arm64 processor has. */
#pragma once

#include "ingest/simd/plain.h"

#include <arm_neon.h>

#define SIMD_TARGET

static inline bool vector_supported(void) {
    return true;
}

/* NEON has no instruction for this: give each lane its bit's weight, and add neighbours until bytes remain. */
static inline uint64_t neon_mask(uint8x16_t a, uint8x16_t b, uint8x16_t c, uint8x16_t d) {
    uint8x16_t weights = vreinterpretq_u8_u64(vdupq_n_u64(UINT64_C(0x8040201008040201)));
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(vandq_u8(a, weights), vandq_u8(b, weights)),
                                vpaddq_u8(vandq_u8(c, weights), vandq_u8(d, weights)));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

static inline uint64_t vector_equal(const uint8_t *block, uint8_t byte) {
    uint8x16_t wanted = vdupq_n_u8(byte);
    return neon_mask(vceqq_u8(vld1q_u8(block), wanted), vceqq_u8(vld1q_u8(block + 16), wanted),
                     vceqq_u8(vld1q_u8(block + 32), wanted), vceqq_u8(vld1q_u8(block + 48), wanted));
}

static inline uint64_t vector_below(const uint8_t *block, uint8_t limit) {
    uint8x16_t bound = vdupq_n_u8(limit);
    return neon_mask(vcltq_u8(vld1q_u8(block), bound), vcltq_u8(vld1q_u8(block + 16), bound),
                     vcltq_u8(vld1q_u8(block + 32), bound), vcltq_u8(vld1q_u8(block + 48), bound));
}

/* Carry-less multiplication is optional on arm64, and six shifted operands cost as little. */
static inline uint64_t vector_prefix_xor(uint64_t mask) {
    return plain_prefix_xor(mask);
}

/* The first lane that is set, or 16. Narrowing leaves four bits of each. */
static inline unsigned neon_first(uint8x16_t lanes) {
    uint64_t nibbles = vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(lanes), 4)), 0);
    return nibbles ? (unsigned)__builtin_ctzll(nibbles) / 4 : 16;
}

static inline unsigned neon_until(const uint8_t *bytes, uint8_t a, uint8_t b, uint8_t limit) {
    uint8x16_t half = vld1q_u8(bytes);
    uint8x16_t equal = vorrq_u8(vceqq_u8(half, vdupq_n_u8(a)), vceqq_u8(half, vdupq_n_u8(b)));
    return neon_first(vorrq_u8(equal, vcltq_u8(half, vdupq_n_u8(limit))));
}

static inline unsigned vector_until(const uint8_t *bytes, uint8_t a, uint8_t b, uint8_t limit) {
    unsigned count = neon_until(bytes, a, b, limit);
    return count < 16 ? count : 16 + neon_until(bytes + 16, a, b, limit);
}

static inline unsigned vector_common_length(const uint8_t *a, const uint8_t *b) {
    unsigned same = neon_first(vmvnq_u8(vceqq_u8(vld1q_u8(a), vld1q_u8(b))));
    return same < 16 ? same : 16 + neon_first(vmvnq_u8(vceqq_u8(vld1q_u8(a + 16), vld1q_u8(b + 16))));
}

static inline unsigned vector_digits(const uint8_t *bytes) {
    return neon_first(vcgtq_u8(vsubq_u8(vld1q_u8(bytes), vdupq_n_u8('0')), vdupq_n_u8(9)));
}
