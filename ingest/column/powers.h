/* Powers of ten. */
#pragma once

#include "ingest/column/column.h"

enum { WORD_DIGITS = 19 }; /* always fit 64 bits */

extern const uint64_t powers_of_ten[WORD_DIGITS + 1];
extern const double double_powers_of_ten[WORD_DIGITS + 1];
/* Up to 10^38. */
uint128_t wide_power_of_ten(int exponent);

/* The least value with too many digits. */
static inline int128_t decimal_limit(unsigned precision) {
    return (int128_t)wide_power_of_ten((int)precision);
}
