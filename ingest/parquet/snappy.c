#include "ingest/parquet/snappy.h"

#include "base/lazy.h"
#include "ingest/parquet/bits.h"

#include <snappy-c.h>

enum {
    MIN_MATCH = 4,
    LEAST_PACKED = 48,
    TRIAL_SIZE = 8 << 10,     /* this much shows whether searching pays */
    STRETCH_SIZE = 128 << 10, /* and decides for this much */
    LEAST_GAIN = 24,          /* a twenty-fourth */
    ROUND = 32,               /* doubles */
    TABLE_BITS = 13,
    SHORT_OFFSETS = 2048,
};

/* The table holds positions modulo 65536, so an entry always gives an offset that a copy can state. */
struct packer {
    const uint8_t *start, *end;
    const uint8_t *pending; /* the bytes from here on are not yet written */
    uint8_t *out;
    unsigned shift;
    uint16_t table[1 << TABLE_BITS];
};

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

SPECIALISED size_t hash(uint32_t word, unsigned shift) {
    return word * (UINT64_C(0x9e3779b185ebca87) << 32) >> shift;
}

/* Enters a position, and returns how far back the entry pointed before. */
SPECIALISED uint32_t swap_entry(uint16_t *entry, size_t position) {
    uint16_t offset = (uint16_t)(position - *entry);
    *entry = (uint16_t)position;
    return offset;
}

/* The library makes a whole block, which starts with its size. That falls on bytes which are then put back: there are
 * enough, since our own block starts with a size that is no smaller. Nothing is pending. */
static void pack_bytes(struct packer *packer, const uint8_t *at, const uint8_t *stop) {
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

HOT_LOOP static void pack_doubles(struct packer *packer, const uint8_t *at, const uint8_t *stop) {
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

/* Each value is a literal of its low bytes, then a copy of the rest from the value before. */
HOT_LOOP static void pack_counters(struct packer *packer, const uint8_t *at, const uint8_t *stop) {
    if (stop - at < 16)
        return;
    at += 8;
    uint8_t *out = put_literal(packer->out, packer->pending, (size_t)(at - packer->pending));
    for (uint64_t before = load64(at - 8), value; stop - at >= 8; at += 8, before = value) {
        value = load64(at);
        if (G_LIKELY((value ^ before) < 256)) {
            store32(out, (uint32_t)(uint8_t)value << 8 | copy_element(8, 7, true) << 16);
            out += 4;
            continue;
        }
        uint32_t low = (bit_width(value ^ before) + 7) / 8;
        bool copies = 8 - low >= MIN_MATCH;
        out = put_literal(out, at, copies ? low : 8);
        store32(out, copy_element(8, 8 - low, true));
        out += copies ? 2 : 0;
    }
    packer->pending = at;
    packer->out = out;
}

/* Whatever packs poorly in a trial stays a literal for the rest of its stretch. */
static void pack_stretches(struct packer *packer, enum texture texture) {
    void (*pack)(struct packer *, const uint8_t *, const uint8_t *) = texture == TEXTURE_DOUBLES    ? pack_doubles
                                                                      : texture == TEXTURE_COUNTERS ? pack_counters
                                                                                                    : pack_bytes;
    for (const uint8_t *at = packer->start, *stop; at < packer->end; at = stop) {
        stop = at + MIN(packer->end - at, STRETCH_SIZE);
        const uint8_t *trial_stop = stop - at > 2 * TRIAL_SIZE ? at + TRIAL_SIZE : stop;
        const uint8_t *pending = packer->pending, *out = packer->out;
        pack(packer, at, trial_stop);
        if ((packer->pending - pending) - (packer->out - out) > TRIAL_SIZE / LEAST_GAIN) {
            pack(packer, trial_stop, stop);
        } else if (packer->pending < stop) {
            packer->out = put_literal(packer->out, packer->pending, (size_t)(stop - packer->pending));
            packer->pending = stop;
        }
    }
}

static uint8_t *pack_piece(struct piece piece, uint8_t *out) {
    if (piece.bytes.len < LEAST_PACKED)
        return piece.bytes.len ? put_literal(out, piece.bytes.data, piece.bytes.len) : out;
    struct packer packer;
    unsigned table_bits = piece.texture == TEXTURE_DOUBLES ? MIN(bit_width(piece.bytes.len), TABLE_BITS) : 1;
    memset(packer.table, 0, sizeof *packer.table << table_bits);
    packer.shift = 64 - table_bits;
    packer.start = packer.pending = piece.bytes.data;
    packer.end = packer.start + piece.bytes.len;
    packer.out = out;
    pack_stretches(&packer, piece.texture);
    return put_literal(packer.out, packer.pending, (size_t)(packer.end - packer.pending));
}

void snappy_pack(const struct piece *pieces, size_t count, struct buf *out) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += pieces[i].bytes.len;
    g_assert(total <= UINT32_MAX);
    uint8_t *at = varint_put(buf_reserve(out, VARINT_MAX_SIZE + total + total / 6 + 32 * count), total);
    for (size_t i = 0; i < count; i++)
        at = pack_piece(pieces[i], at);
    out->len = (size_t)(at - out->data);
}
