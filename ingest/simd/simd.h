/* Vector primitives. Each turns a block of 64 bytes into a mask, whose bit i is about byte i.
 *
 * Logic that uses them is written once, as a SIMD_INLINE function whose first parameter is the level. SIMD_DISPATCH
 * compiles it for the vector unit and for plain C, and chooses at run time:
 *
 *     SIMD_INLINE int commas_at(enum simd_level level, const uint8_t *block) {
 *         return simd_count(simd_equal(level, block, ','));
 *     }
 *     SIMD_DISPATCH(static, int, commas, (const uint8_t *block), (block))
 */
#pragma once

#include "base/buf.h"

enum { SIMD_BLOCK = 64, SIMD_STEP = 32, SIMD_DIGITS = 16 };
_Static_assert((int)SIMD_BLOCK <= (int)BUF_PADDING, "a block that starts inside a buffer must be readable");

/* SIMD_VECTOR is AVX2 (with BMI2 and carry-less multiplication) or NEON. SIMD_WIDE is AVX-512. */
enum simd_level { SIMD_PLAIN, SIMD_VECTOR, SIMD_WIDE };

/* The best that the processor has, or less with LANDFS_SIMD=plain or vector in the environment. Tests may lower it. */
extern enum simd_level simd_level;

#define SIMD_INLINE static inline __attribute__((always_inline))

#include "ingest/simd/plain.h"
#if defined(__x86_64__)
#include "ingest/simd/avx512.h"
#elif defined(__aarch64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#include "ingest/simd/neon.h"
#else
#define SIMD_TARGET
#define vector_supported() false
#define vector_equal plain_equal
#define vector_below plain_below
#define vector_prefix_xor plain_prefix_xor
#define vector_until plain_until
#define vector_common_length plain_common_length
#define vector_digits plain_digits
#endif
#ifndef SIMD_WIDE_TARGET
#define SIMD_WIDE_TARGET SIMD_TARGET
#define wide_supported() false
#define wide_equal vector_equal
#define wide_places(mask, base, out) (void)0
#endif

#define SIMD_UNWRAP(...) __VA_ARGS__

/* Compiles `name_at`, which must return a value, for each level. */
#define SIMD_DEFINE(type, name, parameters, arguments)                           \
    SIMD_TARGET __attribute__((noinline)) static type name##_vector parameters { \
        return name##_at(SIMD_VECTOR, SIMD_UNWRAP arguments);                    \
    }                                                                            \
    __attribute__((noinline)) static type name##_plain parameters {              \
        return name##_at(SIMD_PLAIN, SIMD_UNWRAP arguments);                     \
    }

/* And defines `name`, which chooses. */
#define SIMD_DISPATCH(linkage, type, name, parameters, arguments)                            \
    SIMD_DEFINE(type, name, parameters, arguments)                                           \
    linkage type name parameters {                                                           \
        return simd_level >= SIMD_VECTOR ? name##_vector arguments : name##_plain arguments; \
    }

/* The same with SIMD_WIDE too, for what gains by it. */
#define SIMD_DISPATCH_WIDE(linkage, type, name, parameters, arguments)              \
    SIMD_DEFINE(type, name, parameters, arguments)                                  \
    SIMD_WIDE_TARGET __attribute__((noinline)) static type name##_wide parameters { \
        return name##_at(SIMD_WIDE, SIMD_UNWRAP arguments);                         \
    }                                                                               \
    linkage type name parameters {                                                  \
        return simd_level == SIMD_WIDE     ? name##_wide arguments                  \
               : simd_level == SIMD_VECTOR ? name##_vector arguments                \
                                           : name##_plain arguments;                \
    }

/* For recursion, which cannot be inlined: `name_at` reaches a SIMD_DECLAREd function at its own level by SIMD_CALL. */
#define SIMD_DECLARE(type, name, parameters)          \
    SIMD_TARGET static type name##_vector parameters; \
    static type name##_plain parameters;
#define SIMD_CALL(level, name, ...) ((level) == SIMD_VECTOR ? name##_vector(__VA_ARGS__) : name##_plain(__VA_ARGS__))

SIMD_INLINE uint64_t simd_equal(enum simd_level level, const uint8_t *block, uint8_t byte) {
    return level == SIMD_WIDE     ? wide_equal(block, byte)
           : level == SIMD_VECTOR ? vector_equal(block, byte)
                                  : plain_equal(block, byte);
}

/* The bytes less than `limit`, which is from 1 to 0x80. */
SIMD_INLINE uint64_t simd_below(enum simd_level level, const uint8_t *block, uint8_t limit) {
    return level >= SIMD_VECTOR ? vector_below(block, limit) : plain_below(block, limit);
}

/* Bit i is the parity of bits 0 to i: given quotes, the opening quote and the inside of each quoted run. */
SIMD_INLINE uint64_t simd_prefix_xor(enum simd_level level, uint64_t mask) {
    return level >= SIMD_VECTOR ? vector_prefix_xor(mask) : plain_prefix_xor(mask);
}

/* The lowest `count` bits, for a last block that is not full. */
SIMD_INLINE uint64_t simd_first_bits(size_t count) {
    return count >= SIMD_BLOCK ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

SIMD_INLINE unsigned simd_count(uint64_t mask) {
    return (unsigned)__builtin_popcountll(mask);
}

/* `mask` must not be 0. */
SIMD_INLINE unsigned simd_first(uint64_t mask) {
    return (unsigned)__builtin_ctzll(mask);
}

typedef uint32_t simd_eight_places __attribute__((vector_size(32)));
/* For each byte, the places of its set bits. */
extern simd_eight_places simd_places_of[256];

/* Writes `base` plus the place of each set bit, at the same cost for any mask: a branch on their number could not be
 * predicted. It scribbles up to sixteen places past what it writes. */
SIMD_INLINE uint32_t *simd_places(enum simd_level level, uint64_t mask, uint32_t base, uint32_t *out) {
    if (level == SIMD_WIDE) {
        wide_places(mask, base, out);
        return out + simd_count(mask);
    }
    simd_eight_places bases = (simd_eight_places){0} + base;
#pragma GCC unroll 8
    for (unsigned shift = 0; shift < SIMD_BLOCK; shift += 8) {
        simd_eight_places places = simd_places_of[mask >> shift & 0xff] + bases;
        memcpy(out + simd_count(mask & ((UINT64_C(1) << shift) - 1)), &places, sizeof places);
        bases += 8;
    }
    return out + simd_count(mask);
}

/* The rest serve parsers that go token by token, and look at less than a block. */

/* How many bytes, up to SIMD_STEP, come before one that is `a`, `b` or less than `limit` (from 1 to 0x80). */
SIMD_INLINE unsigned simd_until(enum simd_level level, const uint8_t *bytes, uint8_t a, uint8_t b, uint8_t limit) {
    return level >= SIMD_VECTOR ? vector_until(bytes, a, b, limit) : plain_until(bytes, a, b, limit);
}

/* How many bytes, up to SIMD_STEP, are the same in both before one differs. */
SIMD_INLINE unsigned simd_common_length(enum simd_level level, const uint8_t *a, const uint8_t *b) {
    return level >= SIMD_VECTOR ? vector_common_length(a, b) : plain_common_length(a, b);
}

/* Reads SIMD_STEP bytes of both, and is false for a `len` above that. */
SIMD_INLINE bool simd_starts_with(enum simd_level level, const uint8_t *bytes, const uint8_t *prefix, unsigned len) {
    return simd_common_length(level, bytes, prefix) >= len;
}

/* How many bytes, up to SIMD_DIGITS, come before one that is not a decimal digit. */
SIMD_INLINE unsigned simd_digits(enum simd_level level, const uint8_t *bytes) {
    return level >= SIMD_VECTOR ? vector_digits(bytes) : plain_digits(bytes);
}
