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

static inline uint64_t vector_equal_folded(const uint8_t *block, uint8_t fold, uint8_t byte) {
    uint8x16_t wanted = vdupq_n_u8(byte), bits = vdupq_n_u8(fold);
    return neon_mask(
        vceqq_u8(vorrq_u8(vld1q_u8(block), bits), wanted), vceqq_u8(vorrq_u8(vld1q_u8(block + 16), bits), wanted),
        vceqq_u8(vorrq_u8(vld1q_u8(block + 32), bits), wanted), vceqq_u8(vorrq_u8(vld1q_u8(block + 48), bits), wanted));
}

static inline uint64_t vector_equal(const uint8_t *block, uint8_t byte) {
    return vector_equal_folded(block, 0, byte);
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
