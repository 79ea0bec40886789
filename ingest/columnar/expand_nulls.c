#include "ingest/columnar/expand_nulls.h"

#include "ingest/codec/bits.h"

SPECIALISED void expand_sized(uint8_t *slots, const uint8_t *values, size_t size, const uint8_t *tags, size_t rows) {
    for (size_t row = 0; row < rows; row += 64)
        for (uint64_t mask = nonzero_mask(tags + row) & low_bits(rows - row); mask; mask &= mask - 1, values += size)
            memcpy(slots + (row + (unsigned)__builtin_ctzll(mask)) * size, values, size);
}

HOT_LOOP void expand_values(void *slots, const void *values, size_t size, const uint8_t *tags, size_t rows,
                            size_t present) {
    if (present == rows)
        memcpy(slots, values, rows * size);
    else if (size == 16)
        expand_sized(slots, values, 16, tags, rows);
    else if (size == 8)
        expand_sized(slots, values, 8, tags, rows);
    else if (size == 4)
        expand_sized(slots, values, 4, tags, rows);
    else
        expand_sized(slots, values, 1, tags, rows);
}

HOT_LOOP size_t count_tags(const uint8_t *tags, size_t rows) {
    size_t present = 0;
    for (size_t row = 0; row < rows; row += 64)
        present += (size_t)__builtin_popcountll(nonzero_mask(tags + row) & low_bits(rows - row));
    return present;
}
