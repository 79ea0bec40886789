/* Writing the elements of a Snappy block. Each may scribble up to 32 bytes past its end. */
#pragma once

#include "ingest/codec/bits.h"

/* The low two bits of an element's tag. */
enum { SNAPPY_LITERAL, SNAPPY_SHORT_COPY, SNAPPY_COPY };
enum { MIN_MATCH = 4, SHORT_OFFSETS = 2048, SHORT_LENGTHS = 12 };
#define HASH_FACTOR UINT64_C(0x9e3779b185ebca87)

SPECIALISED uint8_t *put_literal(uint8_t *out, const uint8_t *from, size_t len) {
    if (G_LIKELY(len <= 32)) {
        *out = (uint8_t)((len - 1) << 2);
        memcpy(out + 1, from, 32);
        return out + len + (len > 0);
    }
    unsigned size = len <= 60 ? 0 : (bit_width(len - 1) + 7) / 8;
    *out = (uint8_t)((size ? 59 + size : len - 1) << 2);
    store32(out + 1, (uint32_t)(len - 1));
    memcpy(out + 1 + size, from, len);
    return out + 1 + size + len;
}

/* Without a branch, since the two forms come in no order. */
SPECIALISED uint32_t copy_element(uint32_t offset, uint32_t len, uint32_t is_short) {
    uint32_t short_form = SNAPPY_SHORT_COPY | (len - 4) << 2 | (offset >> 8) << 5, long_form = SNAPPY_COPY | (len - 1)
                                                                                                                 << 2;
    return (long_form ^ ((long_form ^ short_form) & -is_short)) | offset << 8;
}

/* Enters a position, and returns how far back the entry pointed before. A table holds positions modulo 65536, so that
 * is always an offset which a copy can state, or 0. */
SPECIALISED uint32_t swap_entry(uint16_t *entry, size_t position) {
    uint16_t offset = (uint16_t)(position - *entry);
    *entry = (uint16_t)position;
    return offset;
}
