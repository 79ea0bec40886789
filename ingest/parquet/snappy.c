#include "ingest/parquet/snappy.h"

#include "ingest/parquet/bits.h"

enum {
    TABLE_BITS = 13,
    MIN_MATCH = 4,
    TRIAL_SIZE = 8 << 10,     /* this much shows whether searching pays */
    STRETCH_SIZE = 128 << 10, /* and decides for this much */
    TAG_COPY_SHORT = 1,
    TAG_COPY = 2,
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

/* For 4 to 64 bytes. Without a branch, since the two forms come in no order. */
SPECIALISED uint8_t *put_one_copy(uint8_t *out, uint32_t offset, uint32_t len) {
    uint32_t is_short = (len < 12) & (offset < SHORT_OFFSETS);
    uint32_t short_form = TAG_COPY_SHORT | (len - 4) << 2 | (offset >> 8) << 5 | offset << 8;
    uint32_t long_form = TAG_COPY | (len - 1) << 2 | offset << 8;
    store32(out, long_form ^ ((long_form ^ short_form) & -is_short));
    return out + 3 - is_short;
}

SPECIALISED uint8_t *put_copy(uint8_t *out, uint32_t offset, size_t len) {
    while (G_UNLIKELY(len > 64)) {
        uint32_t part = len >= 64 + MIN_MATCH ? 64 : 64 - MIN_MATCH;
        out = put_one_copy(out, offset, part);
        len -= part;
    }
    return put_one_copy(out, offset, (uint32_t)len);
}

SPECIALISED size_t match_length(const uint8_t *at, size_t offset, const uint8_t *end) {
    size_t len = 0, most = (size_t)(end - at);
    for (; len < most; len += 8) {
        uint64_t difference = load64(at + len) ^ load64(at + len - offset);
        if (difference)
            return MIN(len + (unsigned)__builtin_ctzll(difference) / 8, most);
    }
    return most;
}

/* Enters `at` under its first `bytes` bytes, and returns how far back that entry pointed before. */
SPECIALISED uint32_t swap_entry(uint16_t *table, unsigned shift, uint64_t word, unsigned bytes, size_t position) {
    uint16_t *entry = &table[(word * (UINT64_C(0x9e3779b185ebca87) << (64 - 8 * bytes))) >> shift];
    uint16_t offset = (uint16_t)(position - *entry);
    *entry = (uint16_t)position;
    return offset;
}

/* Hashing six bytes passes over the short matches, which cost the most time for the least gain. */
HOT_LOOP static void pack_bytes(struct packer *packer, const uint8_t *at, const uint8_t *stop) {
    const uint8_t *start = packer->start, *end = packer->end, *pending = packer->pending;
    uint8_t *out = packer->out;
    unsigned shift = packer->shift;
    stop = MIN(stop, end - MIN_MATCH);
    for (at = MAX(at, pending); at < stop;) {
        uint64_t word = load64(at);
        uint32_t offset = swap_entry(packer->table, shift, word, 6, (size_t)(at - start));
        if (load32(at - offset) != (uint32_t)word || offset == 0) {
            at += MIN(1 + (size_t)(at - pending) / 32, (size_t)(stop - at));
            continue;
        }
        size_t len = match_length(at, offset, end);
        out = put_copy(put_literal(out, pending, (size_t)(at - pending)), offset, len);
        pending = at += len;
    }
    packer->pending = pending;
    packer->out = out;
}

/* One probe for each value, from the top byte of the value before: decimal fractions repeat in the low bytes. */
HOT_LOOP static void pack_doubles(struct packer *packer, const uint8_t *at, const uint8_t *stop) {
    const uint8_t *start = packer->start;
    unsigned shift = packer->shift;
    at += 7;
    uint8_t *out = put_literal(packer->out, packer->pending, (size_t)(at - packer->pending));
    for (stop = MIN(stop, packer->end - 8); at < stop; at += 8) {
        uint64_t word = load64(at);
        uint32_t offset = swap_entry(packer->table, shift, word, 5, (size_t)(at - start));
        uint64_t difference = word ^ load64(at - offset);
        uint32_t len = difference ? (uint32_t)__builtin_ctzll(difference) / 8 : 8;
        uint32_t found = -(uint32_t)((len >= MIN_MATCH) & (offset != 0));
        len &= found;
        out += (size_t)(put_one_copy(out, offset, len) - out) & found;
        *out = (uint8_t)((7 - len) << 2);
        store64(out + 1, word >> (8 * len & 63));
        out += 8 - len + (len < 8);
    }
    packer->pending = at;
    packer->out = out;
}

static void pack_range(struct packer *packer, enum texture texture, const uint8_t *at, const uint8_t *stop) {
    if (texture == TEXTURE_BYTES)
        pack_bytes(packer, at, stop);
    else if (stop - at >= 8)
        pack_doubles(packer, at, stop);
}

static uint8_t *pack_piece(struct piece piece, uint8_t *out) {
    if (piece.bytes.len < 16)
        return piece.bytes.len ? put_literal(out, piece.bytes.data, piece.bytes.len) : out;
    struct packer packer;
    unsigned table_bits = MIN(bit_width(piece.bytes.len), TABLE_BITS);
    memset(packer.table, 0, sizeof *packer.table << table_bits);
    packer.shift = 64 - table_bits;
    packer.start = packer.pending = piece.bytes.data;
    packer.end = packer.start + piece.bytes.len;
    packer.out = out;
    for (const uint8_t *at = packer.start, *stop; at < packer.end; at = stop) {
        stop = at + MIN(packer.end - at, STRETCH_SIZE);
        const uint8_t *trial_stop = at + MIN(stop - at, TRIAL_SIZE);
        ptrdiff_t saved_before = (packer.pending - packer.start) - (packer.out - out);
        pack_range(&packer, piece.texture, at, trial_stop);
        if ((packer.pending - packer.start) - (packer.out - out) - saved_before > TRIAL_SIZE / 12)
            pack_range(&packer, piece.texture, trial_stop, stop);
        else if (packer.pending < stop && stop < packer.end) {
            packer.out = put_literal(packer.out, packer.pending, (size_t)(stop - packer.pending));
            packer.pending = stop;
        }
    }
    return put_literal(packer.out, packer.pending, (size_t)(packer.end - packer.pending));
}

void snappy_pack(const struct piece *pieces, size_t count, struct buf *out) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += pieces[i].bytes.len;
    g_assert(total <= UINT32_MAX);
    uint8_t *at = varint_put(buf_reserve(out, VARINT_MAX_SIZE + total + total / 6 + 8 * count), total);
    for (size_t i = 0; i < count; i++)
        at = pack_piece(pieces[i], at);
    out->len = (size_t)(at - out->data);
}
