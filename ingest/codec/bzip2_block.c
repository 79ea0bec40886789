/* A block is made by shortening runs, sorting the rotations of what is left (Burrows and Wheeler), moving each byte to
 * the front of a list, and writing its place there in one of several Huffman codes. This undoes each in turn. */
#include "ingest/codec/bzip2_block.h"

#include "ingest/codec/bits.h"

#include <isa-l/crc.h>

enum { MAX_SYMBOLS = 258, MAX_CODES = 6, LONGEST_CODE = 20, QUICK_BITS = 10, SYMBOLS_IN_A_GROUP = 50, RUN_SYMBOLS = 2 };
enum { WALKERS = 16, STRETCH_SPACING = 1024, SHORTEST_RUN = 4 };

struct huffman_code {
    uint16_t quick[1 << QUICK_BITS]; /* by the next bits: 32 times the symbol plus its length, or 0 for a long one */
    uint32_t ends[1 + LONGEST_CODE]; /* by length: the first LONGEST_CODE bits that are past those codes */
    uint16_t ranks[1 + LONGEST_CODE], symbols[MAX_SYMBOLS];
};

struct block_reader {
    struct bzip2_packed packed;
    size_t bit;
    uint8_t recent[256 + 16]; /* the bytes in use, the latest first */
    size_t symbol_count, code_count, group_count;
    uint8_t code_of_group[1 << 15];
    struct huffman_code codes[MAX_CODES];
};

/* Zeros past the end. */
static size_t take_bits(struct block_reader *reader, unsigned count) {
    reader->bit += count;
    return reader->bit > reader->packed.end_bit ? 0 : bzip2_bits_at(reader->packed.bytes, reader->bit - count, count);
}

SPECIALISED uint8_t move_to_front(uint8_t *list, size_t place) {
    uint8_t value = list[place];
    if (G_LIKELY(place < 8)) {
        uint64_t front = load64(list), staying = ~UINT64_C(0xff) << 8 * place;
        store64(list, (front & staying) | (front << 8 & ~staying) | value);
    } else {
        memmove(list + 1, list, place);
        list[0] = value;
    }
    return value;
}

static bool read_code(struct block_reader *reader, struct huffman_code *code) {
    uint8_t lens[MAX_SYMBOLS];
    for (size_t symbol = 0, len = take_bits(reader, 5); symbol < reader->symbol_count; lens[symbol++] = (uint8_t)len) {
        while (len - 1 < LONGEST_CODE && take_bits(reader, 1))
            len += 1 - 2 * take_bits(reader, 1);
        if (len - 1 >= LONGEST_CODE)
            return false;
    }
    uint32_t next = 0;
    for (uint16_t len = 1, rank = 0; len <= LONGEST_CODE; code->ends[len++] = next) {
        code->ranks[len] = rank;
        for (size_t symbol = 0; symbol < reader->symbol_count; symbol++) {
            if (lens[symbol] != len)
                continue;
            uint32_t first = next >> (LONGEST_CODE - QUICK_BITS);
            if ((next += 1U << (LONGEST_CODE - len)) > 1U << LONGEST_CODE)
                return false;
            code->symbols[rank++] = (uint16_t)symbol;
            while (len <= QUICK_BITS && first < next >> (LONGEST_CODE - QUICK_BITS))
                code->quick[first++] = (uint16_t)(32 * symbol + len);
        }
    }
    return true;
}

static bool read_tables(struct block_reader *reader) {
    size_t used = 0, sixteens = take_bits(reader, 16);
    for (unsigned high = 0; high < 16; high++)
        for (size_t low = 0, ones = sixteens << high & 0x8000 ? take_bits(reader, 16) : 0; low < 16; low++)
            if (ones << low & 0x8000)
                reader->recent[used++] = (uint8_t)(16 * high + low);
    reader->symbol_count = used + RUN_SYMBOLS;
    reader->code_count = take_bits(reader, 3);
    reader->group_count = take_bits(reader, 15);
    if (used == 0 || reader->code_count < 2 || reader->code_count > MAX_CODES)
        return false;
    uint8_t recent_codes[256] = {0, 1, 2, 3, 4, 5};
    for (size_t group = 0; group < reader->group_count; group++) {
        size_t place = 0;
        while (take_bits(reader, 1))
            if (++place == reader->code_count)
                return false;
        reader->code_of_group[group] = move_to_front(recent_codes, place);
    }
    for (size_t i = 0; i < reader->code_count; i++)
        if (!read_code(reader, &reader->codes[i]))
            return false;
    return true;
}

/* Like an entry of `quick`; 0 if the bits are no code. */
static size_t find_long_symbol(const struct huffman_code *code, size_t bits) {
    for (size_t len = QUICK_BITS + 1; len <= LONGEST_CODE; len++)
        if (bits < code->ends[len])
            return 32 * (size_t)
                            code->symbols[code->ranks[len] + ((bits - code->ends[len - 1]) >> (LONGEST_CODE - len))] +
                   len;
    return 0;
}

/* Fills `last` with the last byte of each sorted rotation. Returns their number, or 0. */
HOT_LOOP static size_t read_symbols(struct block_reader *reader, uint8_t *last) {
    const struct bzip2_packed packed = reader->packed;
    size_t count = 0, bit = reader->bit, digit = 0, end_symbol = reader->symbol_count - 1;
    for (size_t group = 0; group < reader->group_count; group++) {
        const struct huffman_code *code = &reader->codes[reader->code_of_group[group]];
        for (size_t left = SYMBOLS_IN_A_GROUP; left > 0 && bit < packed.end_bit; left--) {
            size_t bits = bzip2_bits_at(packed.bytes, bit, LONGEST_CODE);
            size_t entry = code->quick[bits >> (LONGEST_CODE - QUICK_BITS)];
            if (G_UNLIKELY(entry == 0) && (entry = find_long_symbol(code, bits)) == 0)
                return 0;
            size_t symbol = entry / 32, is_run = -(size_t)(symbol < RUN_SYMBOLS);
            bit += entry % 32;
            if (G_UNLIKELY(symbol == end_symbol))
                return bit == packed.end_bit ? count : 0;
            /* The two lowest symbols are the digits, 1 and 2, of how often the latest byte repeats. */
            size_t repeats = (1 + (symbol & is_run)) << (digit & is_run);
            digit = (digit + 1) & is_run;
            if (G_UNLIKELY(repeats > packed.most_sorted - count))
                return 0;
            uint8_t byte = move_to_front(reader->recent, (symbol - 1) & ~is_run);
            memset(last + count, byte, 16);
            if (G_UNLIKELY(repeats > 16))
                memset(last + count, byte, repeats);
            count += repeats;
        }
    }
    return 0;
}

/* For each rotation: its first byte, and 256 times the place of the rotation that starts a byte later. */
static void link_rotations(const uint8_t *last, size_t count, uint32_t *links) {
    /* Neighbours are mostly alike, and one counter would make each wait for the one before. */
    enum { PARTS = 4 };
    uint32_t places[PARTS][256] = {0};
    size_t share = count / PARTS;
    for (size_t i = 0; i < share; i++)
#pragma GCC unroll 4
        for (size_t part = 0; part < PARTS; part++)
            places[part][last[part * share + i]]++;
    for (size_t i = PARTS * share; i < count; i++)
        places[PARTS - 1][last[i]]++;
    for (uint32_t byte = 0, sum = 0; byte < 256; byte++)
        for (size_t part = 0; part < PARTS; part++) {
            sum += places[part][byte];
            places[part][byte] = sum - places[part][byte];
        }
    for (size_t i = 0; i < share; i++)
#pragma GCC unroll 4
        for (size_t part = 0, at = i; part < PARTS; part++, at += share)
            links[places[part][last[at]]++] = (uint32_t)at << 8 | last[at];
    for (size_t at = PARTS * share; at < count; at++)
        links[places[PARTS - 1][last[at]]++] = (uint32_t)at << 8 | last[at];
}

/* Evenly spaced rotations each start a stretch of the chain, which ends at the next such rotation that it meets. */
struct chain_stretch {
    const uint8_t *bytes;
    size_t len, next;
};

struct chain_walker {
    size_t place;
    uint8_t *out;
    struct chain_stretch *stretch;
};

/* Puts the text in `text`. False if one walker had far more than its share. */
static bool follow_links(const uint32_t *links, size_t count, size_t origin, uint8_t *text) {
    size_t phase = origin % STRETCH_SPACING, total = (count - phase - 1) / STRETCH_SPACING + 1, begun = 0, active = 0;
    size_t room = count / WALKERS + 32 * STRETCH_SPACING;
    g_autofree struct chain_stretch *stretches = g_new0(struct chain_stretch, total);
    g_autofree uint8_t *walked = g_malloc(WALKERS * room);
    struct chain_walker walkers[WALKERS];
    for (; active < MIN(WALKERS, total); active++, begun++) {
        walkers[active] =
            (struct chain_walker){phase + begun * STRETCH_SPACING, walked + active * room, &stretches[begun]};
        stretches[begun].bytes = walkers[active].out;
    }
    for (size_t steps = 0; active > 0; steps++) {
        if (steps == room)
            return false;
        for (struct chain_walker *walker = walkers + active; walker-- > walkers;) {
            uint32_t link = links[walker->place];
            *walker->out++ = (uint8_t)link;
            __builtin_prefetch(&links[walker->place = link >> 8]);
            if (G_LIKELY((link >> 8) % STRETCH_SPACING != phase))
                continue;
            walker->stretch->len = (size_t)(walker->out - walker->stretch->bytes);
            walker->stretch->next = walker->place / STRETCH_SPACING;
            if (begun == total) {
                *walker = walkers[--active];
                continue;
            }
            *walker = (struct chain_walker){phase + begun * STRETCH_SPACING, walker->out, &stretches[begun]};
            stretches[begun++].bytes = walker->out;
        }
    }
    /* A text that repeats itself has a short chain, which is followed round and round. */
    for (size_t done = 0, at = origin / STRETCH_SPACING; done < count;
         done += stretches[at].len, at = stretches[at].next)
        memcpy(text + done, stretches[at].bytes, MIN(stretches[at].len, count - done));
    return true;
}

/* Four alike bytes are followed by the number of further ones. */
static bool expand_runs(struct span text, size_t most, struct buf *plain) {
    for (const uint8_t *at = text.data, *end = at + text.len; at < end && plain->len <= most;) {
        const uint8_t *run = at;
        uint64_t starts = 0;
        while (run < end && !(starts = equal_mask(run, run + 1) & equal_mask(run, run + 2) & equal_mask(run, run + 3)))
            run += 16;
        run += starts ? __builtin_ctzll(starts) : 0;
        if (end - run <= SHORTEST_RUN) {
            buf_append(plain, at, (size_t)(end - at));
            return end - run < SHORTEST_RUN && plain->len <= most;
        }
        buf_append(plain, at, (size_t)(run + SHORTEST_RUN - at));
        memset(buf_reserve(plain, UINT8_MAX), *run, run[SHORTEST_RUN]);
        plain->len += run[SHORTEST_RUN];
        at = run + SHORTEST_RUN + 1;
    }
    return plain->len <= most;
}

bool bzip2_block_unpack(struct bzip2_packed packed, size_t most, struct buf *plain) {
    g_autofree struct block_reader *reader = g_new0(struct block_reader, 1);
    reader->packed = packed;
    reader->bit = packed.first_bit;
    bool is_randomised = take_bits(reader, 1); /* by writers of the last century */
    size_t origin = take_bits(reader, 24);
    if (is_randomised || !read_tables(reader))
        return false;
    g_autofree uint8_t *bytes = g_malloc(packed.most_sorted + BUF_PADDING);
    size_t count = read_symbols(reader, bytes);
    if (origin >= count)
        return false;
    g_autofree uint32_t *links = g_new(uint32_t, count);
    link_rotations(bytes, count, links);
    buf_scratch(plain, count);
    return follow_links(links, count, origin, bytes) && expand_runs((struct span){bytes, count}, most, plain) &&
           crc32_ieee(0, plain->data, plain->len) == packed.checksum;
}
