/* Decoders of Parquet's packed integers. Their input must be padded. Each returns false if it is damaged or short. */
#pragma once

#include "base/buf.h"

/* Runs and bit-packed groups. Set `in` and `width`, of at most 32, and zero the rest. */
struct hybrid_reader {
    struct span in;
    unsigned width;
    bool high_first;       /* the obsolete BIT_PACKED encoding */
    const uint8_t *packed; /* NULL in a run */
    size_t at, left;
    uint32_t value;
};

/* Fails for a value of `limit` or more, too. May write 8 values past the count. */
bool hybrid_read(struct hybrid_reader *reader, uint32_t *out, size_t count, uint64_t limit);

/* DELTA_BINARY_PACKED. */
struct delta_reader {
    struct span in;
    size_t miniblock_size, miniblocks;
    uint64_t left; /* after the current miniblock */
    uint64_t value, least;
    struct span widths; /* of the block's later miniblocks */
    const uint8_t *packed;
    unsigned width;
    size_t at, end; /* within the miniblock */
};

/* Takes the whole encoding from `in`. */
bool delta_reader_init(struct delta_reader *reader, struct span *in);
bool delta_read(struct delta_reader *reader, uint64_t *out, size_t count);
