#include "ingest/codec/snappy.h"

#include "base/lazy.h"
#include "ingest/codec/snappy_elements.h"
#include "ingest/codec/snappy_lanes.h"
#include "ingest/simd/simd.h"

#include <snappy-c.h>

enum {
    MIN_PACKED = 48,
    TRIAL_SIZE = 8 << 10,     /* this much shows whether searching pays */
    STRETCH_SIZE = 384 << 10, /* and decides for this much if it does, */
    SKIPPED_SIZE = 128 << 10, /* or else for this much */
    MIN_GAIN = 24,            /* a twenty-fourth */
    INTEGER_SAMPLES = 32,
    INTEGER_TABLE_BITS = 11,
    SMALL_STEP_BITS = 5,
    ROUND = 32, /* numbers */
    TABLE_BITS = 13,
};

struct packer {
    const uint8_t *start, *end;
    const uint8_t *pending; /* the bytes from here on are not yet written */
    uint8_t *out;
    unsigned shift;
    uint16_t table[1 << TABLE_BITS];
};

SPECIALISED size_t hash(uint32_t word, unsigned shift) {
    return word * (HASH_FACTOR << 32) >> shift;
}

/* The library makes a whole block, which starts with its size. That falls on bytes which are then put back: there are
 * enough, since our own block starts with a size that is no smaller. Nothing is pending. */
static void compress_bytes(struct packer *packer, const uint8_t *at, const uint8_t *stop) {
    uint8_t head[VARINT_MAX_SIZE], kept[VARINT_MAX_SIZE];
    size_t len = (size_t)(stop - at), head_size = (size_t)(varint_put(head, len) - head), size = SIZE_MAX;
    if (len == 0)
        return;
    uint8_t *block = packer->out - head_size;
    memcpy(kept, block, head_size);
    LIBSNAPPY(snappy_compress)((const char *)at, len, (char *)block, &size);
    memcpy(block, kept, head_size);
    packer->out = block + size;
    packer->pending = stop;
}

/* What one double becomes: a literal of what is left of the one before, then a copy of its own low bytes, where
 * decimal fractions repeat. The copy takes in the last byte of the one before if it can. */
struct round {
    uint32_t offsets[ROUND];
    uint32_t matched[1 + ROUND]; /* bytes of each value, after those of the value before the round */
    uint32_t joins[ROUND];       /* bit 0: the byte before matches too */
    uint32_t copies[ROUND];
    uint32_t layouts[ROUND]; /* four bytes: the literal's tag, its start in its value, its size and the total size */
};

SPECIALISED void match_doubles(struct packer *packer, const uint8_t *at, struct round *round) {
    const size_t position = (size_t)(at - packer->start) - 8;
    const unsigned shift = packer->shift;
    for (size_t i = 0; i < ROUND; i += 8) {
        size_t slots[8];
#pragma GCC unroll 8
        for (size_t k = 0; k < 8; k++)
            slots[k] = hash(load32(at + 8 * (i + k)), shift);
#pragma GCC unroll 8
        for (size_t k = 0; k < 8; k++)
            round->offsets[i + k] = swap_entry(&packer->table[slots[k]], position + 8 * (i + k));
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < ROUND; i++, at += 8) {
        uint64_t same = equal_mask(at - 1, at - 1 - round->offsets[i]);
        round->joins[i] = (uint32_t)same;
        round->matched[1 + i] = (uint32_t)__builtin_ctzll(~same >> 1);
    }
}

SPECIALISED void plan_doubles(struct round *round) {
    for (size_t i = 0; i < ROUND; i++) {
        uint32_t len = round->matched[1 + i];
        round->matched[1 + i] = MIN(len, 8) & -(uint32_t)((len >= MIN_MATCH) & (round->offsets[i] != 0));
    }
    for (size_t i = 0; i < ROUND; i++) {
        uint32_t before = round->matched[i], len = round->matched[1 + i], offset = round->offsets[i];
        uint32_t joined = round->joins[i] & (before < 8) & (len > 0), literal = 8 - before - joined;
        uint32_t size = literal + (literal > 0), is_short = offset < SHORT_OFFSETS;
        round->copies[i] = copy_element(offset, len + joined, is_short);
        round->layouts[i] = ((literal - 1) << 2 & 0xff) | before << 8 | size << 16 |
                            (size + ((3 - is_short) & -(uint32_t)(len > 0))) << 24;
    }
}

HOT_LOOP static void compress_doubles(struct packer *packer, const uint8_t *at, const uint8_t *stop) {
    struct round round;
    uint8_t *out = packer->out;
    if (stop - at < 8 * (1 + ROUND))
        return;
    out = put_literal(out, packer->pending, (size_t)(at - packer->pending));
    round.matched[0] = 0;
    for (at += 8; stop - at >= 8 * ROUND; round.matched[0] = round.matched[ROUND]) {
        match_doubles(packer, at, &round);
        plan_doubles(&round);
        for (size_t i = 0; i < ROUND; i += 4, at += 32) {
            /* Loaded ahead of the stores, whose addresses they decide. */
            uint32_t layouts[4];
            memcpy(layouts, round.layouts + i, sizeof layouts);
#pragma GCC unroll 4
            for (size_t k = 0; k < 4; k++) {
                *out = (uint8_t)layouts[k];
                store64(out + 1, load64(at + 8 * k - 8 + (uint8_t)(layouts[k] >> 8)));
                store32(out + (uint8_t)(layouts[k] >> 16), round.copies[i + k]);
                out += layouts[k] >> 24;
            }
        }
    }
    packer->pending = at - 8 + round.matched[0];
    packer->out = out;
}

/* In bits, the usual difference between neighbours. */
static unsigned step_width(const uint8_t *at, size_t count) {
    unsigned total = 0;
    for (size_t i = 1; i <= INTEGER_SAMPLES; i++) {
        const uint8_t *value = at + 8 * (1 + i * (count - 2) / INTEGER_SAMPLES);
        total += bit_width(zigzag((int64_t)(load64(value) - load64(value - 8))) >> 1);
    }
    return total / INTEGER_SAMPLES;
}

/* The values of a round, after the one before it; and for each, an earlier one that may be more like it. */
struct integer_round {
    uint64_t values[1 + ROUND], fellows[ROUND], offsets[ROUND];
    uint64_t elements[ROUND], sizes[ROUND]; /* a size of 0 is for a value that has no copy */
};

SPECIALISED void match_integers(struct packer *packer, const uint8_t *at, size_t count, unsigned noise,
                                struct integer_round *round) {
    const size_t position = (size_t)(at - packer->start);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++, at += 8) {
        size_t slot = (load64(at) >> noise) * HASH_FACTOR >> (64 - INTEGER_TABLE_BITS);
        size_t offset = round->offsets[i] = swap_entry(&packer->table[slot], position + 8 * i);
        round->fellows[i] = load64(at - offset);
    }
}

/* Each value is a literal of its low bytes, then a copy of the rest: from its fellow, or from the one before. */
SPECIALISED void plan_integers(struct integer_round *round) {
    for (size_t i = 0; i < ROUND; i++) {
        uint64_t value = round->values[1 + i], near = value ^ round->values[i], far = value ^ round->fellows[i];
        uint64_t is_far = -(uint64_t)((far < near >> 4) & (round->offsets[i] != 0));
        uint64_t offset = 8 ^ ((8 ^ round->offsets[i]) & is_far), difference = near ^ ((near ^ far) & is_far);
        uint64_t low = UINT64_C(1) + (difference >> 8 != 0) + (difference >> 16 != 0) + (difference >> 24 != 0);
        uint64_t is_short = offset < SHORT_OFFSETS, rest = 64 - 8 * low;
        uint64_t copy = copy_element(offset, 8 - low, is_short);
        round->elements[i] = (low - 1) << 2 | value << rest >> (rest - 8) | copy << (72 - rest);
        round->sizes[i] = (4 + low - is_short) & -(uint64_t)(difference >> 32 == 0);
    }
}

SIMD_INLINE uint8_t *pack_integers_at(G_GNUC_UNUSED enum simd_level level, struct packer *packer, const uint8_t *at,
                                      size_t left, uint8_t *out) {
    const unsigned width = step_width(at - 8, left + 1), noise = MIN(width > 9 ? (width - 2) / 8 * 8 : 0, 32);
    struct integer_round round = {0};
    for (size_t count; (count = MIN(left, ROUND)) > 0; left -= count, at += 8 * count) {
        if (G_LIKELY(count == ROUND))
            memcpy(round.values, at - 8, sizeof round.values);
        else
            memcpy(round.values, at - 8, 8 * (1 + count));
        /* No other is more like a row number than the one before. */
        if (width > SMALL_STEP_BITS)
            match_integers(packer, at, count, noise, &round);
        plan_integers(&round);
        for (size_t i = 0; i < count; i++) {
            store64(out, round.elements[i]);
            out = G_LIKELY(round.sizes[i]) ? out + round.sizes[i] : put_literal(out, at + 8 * i, 8);
        }
    }
    return out;
}
SIMD_DISPATCH_WIDE(static, uint8_t *, pack_integers,
                   (struct packer * packer, const uint8_t *at, size_t left, uint8_t *out), (packer, at, left, out))

static void compress_integers(struct packer *packer, const uint8_t *at, const uint8_t *stop) {
    size_t count = (size_t)(stop - at) / 8;
    if (count < 2)
        return;
    uint8_t *out = put_literal(packer->out, packer->pending, (size_t)(at + 8 - packer->pending));
    packer->out = pack_integers(packer, at + 8, count - 1, out);
    packer->pending = at + 8 * count;
}

static void compress_in_lanes(struct packer *packer, const uint8_t *at, const uint8_t *stop) {
    packer->out = lanes_compress((struct span){at, (size_t)(stop - at)}, packer->out);
    packer->pending = stop;
}

/* If a trial compresses poorly, the next stretch is stored as a literal without another trial. */
static void compress_stretches(struct packer *packer, enum data_hint data_hint) {
    static void (*const ways[])(struct packer *, const uint8_t *,
                                const uint8_t *) = {[DATA_HINT_BYTES] = compress_bytes,
                                                    [DATA_HINT_DOUBLES] = compress_doubles,
                                                    [DATA_HINT_INTEGERS] = compress_integers};
    for (const uint8_t *at = packer->start, *stop; at < packer->end; at = stop) {
        stop = at + MIN(packer->end - at, STRETCH_SIZE);
        const uint8_t *trial_stop = stop - at > 2 * TRIAL_SIZE ? at + TRIAL_SIZE : stop;
        const uint8_t *pending = packer->pending, *out = packer->out;
        ways[data_hint](packer, at, trial_stop);
        ptrdiff_t gain = (packer->pending - pending) - (packer->out - out);
        if (gain > TRIAL_SIZE / MIN_GAIN) {
            bool has_lanes =
                data_hint == DATA_HINT_BYTES && lanes_pay((size_t)(stop - trial_stop), (double)gain / TRIAL_SIZE);
            (has_lanes ? compress_in_lanes : ways[data_hint])(packer, trial_stop, stop);
            continue;
        }
        stop = MIN(stop, at + SKIPPED_SIZE);
        if (packer->pending < stop) {
            packer->out = put_literal(packer->out, packer->pending, (size_t)(stop - packer->pending));
            packer->pending = stop;
        }
    }
}

static uint8_t *compress_piece(struct snappy_input piece, uint8_t *out) {
    if (piece.bytes.len < MIN_PACKED)
        return piece.bytes.len ? put_literal(out, piece.bytes.data, piece.bytes.len) : out;
    struct packer packer;
    unsigned table_bits = piece.data_hint == DATA_HINT_DOUBLES    ? MIN(bit_width(piece.bytes.len), TABLE_BITS)
                          : piece.data_hint == DATA_HINT_INTEGERS ? INTEGER_TABLE_BITS
                                                                  : 1;
    memset(packer.table, 0, sizeof *packer.table << table_bits);
    packer.shift = 64 - table_bits;
    packer.start = packer.pending = piece.bytes.data;
    packer.end = packer.start + piece.bytes.len;
    packer.out = out;
    compress_stretches(&packer, piece.data_hint);
    return put_literal(packer.out, packer.pending, (size_t)(packer.end - packer.pending));
}

void snappy_compress_inputs(const struct snappy_input *pieces, size_t count, struct buf *out) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += pieces[i].bytes.len;
    g_assert(total <= UINT32_MAX);
    uint8_t *at = varint_put(buf_reserve(out, VARINT_MAX_SIZE + total + total / 6 + 32 * count), total);
    for (size_t i = 0; i < count; i++)
        at = compress_piece(pieces[i], at);
    out->len = (size_t)(at - out->data);
}
