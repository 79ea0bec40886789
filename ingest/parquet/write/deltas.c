#include "ingest/parquet/write/deltas.h"

#include "ingest/codec/bits.h"

enum { MINIBLOCKS = 4, MINIBLOCK_SIZE = 64, BLOCK_SIZE = MINIBLOCKS * MINIBLOCK_SIZE, MAX_PACKED_WIDTH = 56 };

void deltas_put_header(struct buf *out, size_t count, int64_t first) {
    varint_append(out, BLOCK_SIZE);
    varint_append(out, MINIBLOCKS);
    varint_append(out, count);
    varint_append(out, zigzag(first));
}

/* Joining `step` values first shortens the chain of operations that wait for each other. */
SPECIALISED void pack_by(uint8_t *out, const uint64_t *values, unsigned width, unsigned step) {
    uint64_t bits = 0;
    unsigned filled = 0;
#pragma GCC unroll 2
    for (size_t i = 0; i < MINIBLOCK_SIZE; i += step) {
        uint64_t joined = values[i + step - 1];
#pragma GCC unroll 8
        for (unsigned k = step - 1; k > 0; k--)
            joined = joined << width | values[i + k - 1];
        bits |= joined << filled;
        filled += width * step;
        store64(out, bits);
        out += filled / 8;
        bits >>= filled & ~7U;
        filled &= 7;
    }
}

SPECIALISED void pack_miniblock(uint8_t *out, const uint64_t *values, unsigned width) {
    if (width > MAX_PACKED_WIDTH)
        memcpy(out, values, MINIBLOCK_SIZE * sizeof *values);
    else if (width > MAX_PACKED_WIDTH / 2)
        pack_by(out, values, width, 1);
    else if (width > MAX_PACKED_WIDTH / 4)
        pack_by(out, values, width, 2);
    else if (width > MAX_PACKED_WIDTH / 8)
        pack_by(out, values, width, 4);
    else if (width > 0)
        pack_by(out, values, width, 8);
}

SPECIALISED uint8_t *put_block(uint8_t *out, uint64_t *deltas, size_t count) {
    /* Separate minima, so that the comparisons need not wait for each other. */
    int64_t lanes[16], least = INT64_MAX;
    memcpy(lanes, deltas, sizeof lanes);
    for (size_t i = 16; i < BLOCK_SIZE; i += 16)
#pragma GCC unroll 4
        for (size_t lane = 0; lane < 16; lane++)
            lanes[lane] = MIN(lanes[lane], (int64_t)deltas[i + lane]);
    for (size_t lane = 0; lane < 16; lane++)
        least = MIN(least, lanes[lane]);
    for (size_t i = count; i < BLOCK_SIZE; i++)
        deltas[i] = (uint64_t)least;
    uint8_t *widths = varint_put(out, zigzag(least));
    out = widths + MINIBLOCKS;
    for (size_t mini = 0; mini < MINIBLOCKS; mini++, deltas += MINIBLOCK_SIZE) {
        uint64_t all = 0;
        for (size_t i = 0; i < MINIBLOCK_SIZE; i++)
            all |= deltas[i] -= (uint64_t)least;
        unsigned width = bit_width(all) > MAX_PACKED_WIDTH ? 64 : bit_width(all);
        widths[mini] = (uint8_t)width;
        pack_miniblock(out, deltas, width);
        out += width * MINIBLOCK_SIZE / 8;
    }
    return out;
}

HOT_LOOP void deltas_put_blocks(struct buf *out, const int64_t *values, size_t count, bool narrow) {
    const uint64_t *words = (const uint64_t *)values;
    for (size_t done = 1; done < count; done += BLOCK_SIZE, words += BLOCK_SIZE) {
        uint64_t deltas[BLOCK_SIZE];
        size_t size = MIN(count - done, BLOCK_SIZE);
        if (size == BLOCK_SIZE)
            for (size_t i = 0; i < BLOCK_SIZE; i++)
                deltas[i] = words[i + 1] - words[i];
        else
            for (size_t i = 0; i < BLOCK_SIZE; i++)
                deltas[i] = i < size ? words[i + 1] - words[i] : deltas[0];
        if (narrow)
            for (size_t i = 0; i < BLOCK_SIZE; i++)
                deltas[i] = ((deltas[i] + 0x80000000) & UINT32_MAX) - 0x80000000;
        uint8_t *end = put_block(buf_reserve(out, VARINT_MAX_SIZE + MINIBLOCKS + sizeof deltas), deltas, size);
        out->len = (size_t)(end - out->data);
    }
}
