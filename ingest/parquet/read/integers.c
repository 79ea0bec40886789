#include "ingest/parquet/read/integers.h"

#include "ingest/codec/bits.h"

SPECIALISED uint64_t packed_value(const uint8_t *packed, size_t index, unsigned width, uint64_t mask) {
    return load64(packed + index * width / 8) >> index * width % 8 & mask;
}

static bool next_run(struct hybrid_reader *reader) {
    uint64_t header;
    struct span bytes;
    if (reader->high_first || !varint_take(&reader->in, &header) || header > UINT32_MAX)
        return false;
    reader->at = 0;
    if (header & 1) {
        /* Some writers leave out the padding of the last group. */
        span_take(&reader->in, MIN(header / 2 * reader->width, reader->in.len), &bytes);
        reader->packed = bytes.data;
        reader->left = reader->width ? bytes.len * 8 / reader->width : header / 2 * 8;
        return true;
    }
    reader->packed = NULL;
    reader->left = header / 2;
    if (!span_take(&reader->in, (reader->width + 7) / 8, &bytes))
        return false;
    reader->value = (uint32_t)(load32(bytes.data) & low_bits(bytes.len * 8));
    return true;
}

SPECIALISED void unpack(const struct hybrid_reader *reader, uint32_t *restrict out, size_t count) {
    const unsigned width = reader->width;
    const uint64_t mask = low_bits(width);
    const uint8_t *packed = reader->packed;
    size_t i = 0, at = reader->at;
    for (; i < count && (width > 14 || (at + i) % 8); i++)
        out[i] = (uint32_t)packed_value(packed, at + i, width, mask);
    for (packed += (at + i) / 8 * width; i < count; i += 8, packed += width) {
        uint64_t low = load64(packed), high = load64(packed + width / 2) >> width % 2 * 4;
#pragma GCC unroll 4
        for (unsigned k = 0; k < 4; k++, low >>= width, high >>= width) {
            out[i + k] = (uint32_t)(low & mask);
            out[i + k + 4] = (uint32_t)(high & mask);
        }
    }
}

static void unpack_high_first(const struct hybrid_reader *reader, uint32_t *out, size_t count) {
    for (size_t i = 0, bit = reader->at * reader->width; i < count; i++, bit += reader->width)
        out[i] = (uint32_t)(__builtin_bswap64(load64(reader->packed + bit / 8)) << bit % 8 >> (64 - reader->width));
}

HOT_LOOP bool hybrid_read(struct hybrid_reader *reader, uint32_t *out, size_t count, uint64_t limit) {
    for (size_t done = 0, step; done < count; done += step) {
        if (reader->left == 0 && !next_run(reader))
            return false;
        step = MIN(count - done, reader->left);
        if (reader->high_first) {
            unpack_high_first(reader, out + done, step);
        } else if (reader->packed) {
            unpack(reader, out + done, step);
        } else {
            uint32_t value = reader->value;
            for (size_t i = 0; i < step; i += 8)
                for (size_t lane = 0; lane < 8; lane++)
                    out[done + i + lane] = value;
        }
        reader->at += step;
        reader->left -= step;
    }
    uint32_t greatest[8] = {0};
    memset(out + count, 0, sizeof greatest);
    for (size_t i = 0; i < count; i += 8)
        for (size_t lane = 0; lane < 8; lane++)
            greatest[lane] = MAX(greatest[lane], out[i + lane]);
    for (size_t lane = 0; lane < 8; lane++)
        if (count > 0 && greatest[lane] >= limit)
            return false;
    return true;
}

static bool next_miniblock(struct delta_reader *reader) {
    struct span width, packed;
    if (reader->left == 0)
        return false;
    if (reader->widths.len == 0) {
        if (!varint_take(&reader->in, &reader->least) || !span_take(&reader->in, reader->miniblocks, &reader->widths))
            return false;
        reader->least = (uint64_t)unzigzag(reader->least);
    }
    if (!span_take(&reader->widths, 1, &width) || (reader->width = width.data[0]) > 64)
        return false;
    reader->at = 0;
    reader->end = MIN(reader->miniblock_size, reader->left);
    reader->left -= reader->end;
    span_take(&reader->in, MIN(reader->miniblock_size * reader->width / 8, reader->in.len), &packed);
    reader->packed = packed.data;
    return packed.len * 8 >= reader->end * reader->width;
}

bool delta_reader_init(struct delta_reader *reader, struct span *in) {
    uint64_t block_size, miniblocks, count, first;
    if (!varint_take(in, &block_size) || !varint_take(in, &miniblocks) || !varint_take(in, &count) ||
        !varint_take(in, &first) || block_size > INT32_MAX || miniblocks == 0 || miniblocks > block_size ||
        block_size % (miniblocks * 8) != 0)
        return false;
    /* The first value passes for a miniblock of one difference of 0. */
    *reader = (struct delta_reader){.in = *in,
                                    .miniblock_size = block_size / miniblocks,
                                    .miniblocks = miniblocks,
                                    .left = count - (count > 0),
                                    .value = (uint64_t)unzigzag(first),
                                    .packed = in->data,
                                    .end = count > 0};
    struct delta_reader scout = *reader;
    while (scout.left > 0)
        if (!next_miniblock(&scout))
            return false;
    *in = scout.in;
    return true;
}

HOT_LOOP bool delta_read(struct delta_reader *reader, uint64_t *out, size_t count) {
    for (size_t step; count > 0; count -= step, out += step) {
        if (reader->at == reader->end && !next_miniblock(reader))
            return false;
        step = MIN(count, reader->end - reader->at);
        const uint8_t *packed = reader->packed;
        const unsigned width = reader->width;
        uint64_t value = reader->value, least = reader->least, mask = low_bits(width);
        size_t at = reader->at;
        if (width <= 56) {
            for (size_t i = 0; i < step; i++)
                out[i] = value += least + packed_value(packed, at + i, width, mask);
        } else {
            for (size_t i = 0, bit = at * width; i < step; i++, bit += width) {
                unsigned __int128 bits = (unsigned __int128)packed[bit / 8 + 8] << 64 | load64(packed + bit / 8);
                out[i] = value += least + ((uint64_t)(bits >> bit % 8) & mask);
            }
        }
        reader->value = value;
        reader->at += step;
    }
    return true;
}
