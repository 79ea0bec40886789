/* The primitives of simd.h that AVX-512 does better. VBMI2 leaves out the first processors that had it, which it slows
 * down. */
#pragma once

#include "ingest/simd/avx2.h"

#define SIMD_WIDE_TARGET \
    __attribute__((target("avx2,bmi,bmi2,popcnt,pclmul,avx512f,avx512vl,avx512bw,avx512dq,avx512vbmi2")))

static inline bool wide_supported(void) {
    return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vbmi2");
}

SIMD_WIDE_TARGET static inline uint64_t wide_equal(const uint8_t *block, uint8_t byte) {
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(block), _mm512_set1_epi8((char)byte));
}

SIMD_WIDE_TARGET static inline void wide_places(uint64_t mask, uint32_t base, uint32_t *out) {
    const __m512i all =
        _mm512_set_epi64(0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
                         0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
    __m512i places = _mm512_maskz_compress_epi8(mask, all), bases = _mm512_set1_epi32((int)base);
    const uint32_t *end = out + __builtin_popcountll(mask);
    do {
        _mm512_storeu_si512(out, _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(places)), bases));
        places = _mm512_alignr_epi32(places, places, 4);
    } while ((out += 16) < end);
}
