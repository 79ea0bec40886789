/* The primitives of simd.h for AVX2. No vector crosses a call that plain code could make. */
#pragma once

#include "base/buf.h"

#include <immintrin.h>

#define SIMD_TARGET __attribute__((target("avx2,bmi,bmi2,popcnt,pclmul")))

static inline bool vector_supported(void) {
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
           __builtin_cpu_supports("popcnt") && __builtin_cpu_supports("pclmul");
}

#define AVX2_LOAD(bytes) _mm256_loadu_si256((const __m256i *)(bytes))
#define AVX2_EACH(byte) _mm256_set1_epi8((char)(byte))
#define AVX2_MASK(low, high) \
    ((uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high) << 32)

SIMD_TARGET static inline uint64_t vector_equal(const uint8_t *block, uint8_t byte) {
    __m256i wanted = AVX2_EACH(byte);
    return AVX2_MASK(_mm256_cmpeq_epi8(AVX2_LOAD(block), wanted), _mm256_cmpeq_epi8(AVX2_LOAD(block + 32), wanted));
}

SIMD_TARGET static inline uint64_t vector_below(const uint8_t *block, uint8_t limit) {
    __m256i lift = AVX2_EACH(0x80 - limit);
    return ~AVX2_MASK(_mm256_adds_epu8(AVX2_LOAD(block), lift), _mm256_adds_epu8(AVX2_LOAD(block + 32), lift));
}

SIMD_TARGET static inline uint64_t vector_prefix_xor(uint64_t mask) {
    return (uint64_t)_mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)mask), _mm_set1_epi8(-1), 0));
}

SIMD_TARGET static inline unsigned vector_until(const uint8_t *bytes, uint8_t a, uint8_t b, uint8_t limit) {
    __m256i step = AVX2_LOAD(bytes);
    __m256i equal = _mm256_or_si256(_mm256_cmpeq_epi8(step, AVX2_EACH(a)), _mm256_cmpeq_epi8(step, AVX2_EACH(b)));
    __m256i below = _mm256_cmpeq_epi8(_mm256_min_epu8(step, AVX2_EACH(limit - 1)), step);
    return _tzcnt_u32((uint32_t)_mm256_movemask_epi8(_mm256_or_si256(equal, below)));
}

SIMD_TARGET static inline unsigned vector_common_length(const uint8_t *a, const uint8_t *b) {
    return _tzcnt_u32(~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(AVX2_LOAD(a), AVX2_LOAD(b))));
}

SIMD_TARGET static inline unsigned vector_digits(const uint8_t *bytes) {
    __m128i values = _mm_sub_epi8(_mm_loadu_si128((const __m128i *)bytes), _mm_set1_epi8('0'));
    return _tzcnt_u32((uint32_t)_mm_movemask_epi8(_mm_adds_epu8(values, _mm_set1_epi8(0x80 - 10))) | 1 << 16);
}
