/* Unpacks one block of bzip2. The library follows a single chain through 4 MB, and waits for memory at every byte. This
 * follows many stretches of the chain at once, which is several times as fast. */
#pragma once

#include "ingest/codec/bits.h"

struct bzip2_packed {
    const uint8_t *bytes;      /* padded */
    size_t first_bit, end_bit; /* from after the checksum to the next mark */
    uint32_t checksum;
    size_t most_sorted; /* what the stream's header allows: up to 900,000 */
};

/* Reads up to 56 bits. */
static inline uint64_t bzip2_bits_at(const uint8_t *bytes, size_t bit, unsigned count) {
    return GUINT64_FROM_BE(load64(bytes + bit / 8)) << bit % 8 >> (64 - count);
}

/* True only for bytes that have the checksum. It is false for a damaged block, for one of more than `most` bytes, and
 * for some odd but sound ones, so the library has the last word. */
bool bzip2_block_unpack(struct bzip2_packed packed, size_t most, struct buf *plain);
