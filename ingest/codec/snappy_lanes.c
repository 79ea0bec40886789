#include "ingest/codec/snappy_lanes.h"

#include "ingest/codec/snappy_elements.h"
#include "ingest/simd/simd.h"

enum { LANES = 6, TABLE_BITS = 13, LONGEST_MATCH = 32, MIN_SIZE = 160 << 10, ROUND = 64, SHORT_LITERAL = 16 };

/* A place is the low bits of an address, which saves the search a subtraction. Only differences of them are used. */
struct match {
    uint32_t place;
    uint16_t offset, len;
};

struct workspace {
    /* By the length of a match: how far its lane moves in the text, and in its list. No branch takes fewer steps. */
    size_t advances[LONGEST_MATCH + 1], notes[LONGEST_MATCH + 1];
    uint8_t *ends[LANES]; /* of the lanes' lists */
    uint16_t tables[LANES << TABLE_BITS];
    struct match matches[];
};

bool lanes_pay(size_t size, double gain) {
    /* The library hurries over what has few matches, and finds longer ones in what has many. The lanes have been
     * measured only on x86. */
#ifdef __x86_64__
    return size >= MIN_SIZE && gain > 0.15 && gain < 0.85;
#else
    (void)size, (void)gain;
    return false;
#endif
}

/* Notes the match at a lane's place, which counts only if it is long enough, and returns the next place. */
SIMD_INLINE const uint8_t *step(enum simd_level level, struct workspace *work, size_t lane, const uint8_t *at) {
    size_t slot = load32(at) * (uint32_t)(HASH_FACTOR >> 32) >> (32 - TABLE_BITS);
    size_t offset = swap_entry(&work->tables[(lane << TABLE_BITS) + slot], (uintptr_t)at);
    size_t len = simd_common_length(level, at, at - offset);
    struct match *match = (struct match *)work->ends[lane];
    match->place = (uint32_t)(uintptr_t)at;
    match->offset = (uint16_t)offset;
    match->len = (uint16_t)len;
    work->ends[lane] += work->notes[len];
    return at + work->advances[len];
}

SPECIALISED const uint8_t *lane_start(struct span bytes, size_t lane) {
    return bytes.data + bytes.len * lane / LANES;
}

/* Each lane's matches start at its own place, with room for the shortest ones and for one that does not count. */
SPECIALISED struct match *matches_of(struct workspace *work, size_t size, size_t lane) {
    return work->matches + lane * (size / LANES / MIN_MATCH + 2);
}

SIMD_INLINE void find_matches(enum simd_level level, struct span bytes, struct workspace *work) {
    for (size_t len = 0; len <= LONGEST_MATCH; len++) {
        work->advances[len] = len < MIN_MATCH ? 1 : len;
        work->notes[len] = len < MIN_MATCH ? 0 : sizeof(struct match);
    }
    for (size_t slot = 0; slot < G_N_ELEMENTS(work->tables); slot++)
        work->tables[slot] = (uint16_t)(uintptr_t)bytes.data;
    const uint8_t *places[LANES];
#pragma GCC unroll 6
    for (size_t i = 0; i < LANES; i++) {
        places[i] = lane_start(bytes, i);
        work->ends[i] = (uint8_t *)matches_of(work, bytes.len, i);
    }
    for (size_t steps = 1; steps > 0;) {
        steps = SIZE_MAX;
#pragma GCC unroll 6
        for (size_t i = 0; i < LANES; i++)
            steps = MIN(steps, (size_t)(lane_start(bytes, i + 1) - places[i]) / LONGEST_MATCH);
        for (size_t left = steps; left > 0; left--)
#pragma GCC unroll 6
            for (size_t i = 0; i < LANES; i++)
                places[i] = step(level, work, i, places[i]);
    }
#pragma GCC unroll 6
    for (size_t i = 0; i < LANES; i++)
        while (lane_start(bytes, i + 1) - places[i] >= LONGEST_MATCH)
            places[i] = step(level, work, i, places[i]);
}

/* What each of some matches becomes: a literal of the bytes since the match before, then a copy. */
struct match_round {
    uint32_t starts[1 + ROUND], literals[ROUND], copies[ROUND];
    uint32_t tags[ROUND], literal_sizes[ROUND], sizes[ROUND];
};

/* Each loop works on many matches at once. `starts[0]` is given. */
SIMD_INLINE void plan_matches(const uint8_t *bytes, const struct match *matches, uint32_t count,
                              struct match_round *round) {
    uint32_t positions[ROUND + 1], offsets[ROUND + 1], lens[ROUND + 1], goes_on[2 + ROUND];
    for (uint32_t i = 0; i < ROUND; i++) {
        uint64_t match = load64(&matches[i]);
        positions[i] = (uint32_t)match - (uint32_t)(uintptr_t)bytes;
        offsets[i] = (uint32_t)(match >> 32) & UINT16_MAX;
        lens[i] = (uint32_t)(match >> 32) >> 16 & -(uint32_t)(offsets[i] != 0);
    }
    positions[ROUND] = offsets[ROUND] = lens[ROUND] = 0;
    positions[count] = offsets[count] = lens[count] = goes_on[0] = goes_on[1] = 0;
    for (uint32_t i = 0; i < ROUND; i++)
        goes_on[2 + i] = -(uint32_t)((positions[i + 1] == positions[i] + lens[i]) & (offsets[i + 1] == offsets[i]));
    for (uint32_t i = 0; i < ROUND; i++) {
        /* One copy holds the first two pieces of a long match. */
        uint32_t takes_next = goes_on[2 + i] & ~goes_on[1 + i], is_taken = goes_on[1 + i] & ~goes_on[i];
        uint32_t len = (lens[i] + (lens[i + 1] & takes_next)) & ~is_taken;
        uint32_t is_short = (len < SHORT_LENGTHS) & (offsets[i] < SHORT_OFFSETS);
        round->starts[1 + i] = positions[i] + lens[i];
        round->copies[i] = copy_element(offsets[i], len, is_short);
        round->sizes[i] = (3 - is_short) & -(uint32_t)(len > 0);
    }
    for (uint32_t i = 0; i < ROUND; i++) {
        uint32_t literal = round->literals[i] = positions[i] - round->starts[i];
        round->tags[i] = (literal - 1) << 2;
        round->sizes[i] += round->literal_sizes[i] = literal + (literal > 0);
    }
}

SIMD_INLINE uint8_t *put_round(const uint8_t *bytes, const struct match_round *round, size_t count, uint8_t *out) {
    for (size_t i = 0; i < count; out += round->sizes[i++]) {
        if (G_LIKELY(round->literals[i] <= SHORT_LITERAL)) {
            *out = (uint8_t)round->tags[i];
            memcpy(out + 1, bytes + round->starts[i], SHORT_LITERAL);
        } else {
            out = put_literal(out, bytes + round->starts[i], round->literals[i]) - round->literal_sizes[i];
        }
        store32(out + round->literal_sizes[i], round->copies[i]);
    }
    return out;
}

SIMD_INLINE uint8_t *lanes_compress_at(enum simd_level level, struct span bytes, uint8_t *out) {
    g_autofree struct workspace *work =
        g_malloc(sizeof *work + (bytes.len / MIN_MATCH + 2 * LANES + ROUND) * sizeof(struct match));
    find_matches(level, bytes, work);
    struct match_round round = {0};
    for (size_t i = 0; i < LANES; i++)
        for (const struct match *at = matches_of(work, bytes.len, i), *end = (struct match *)work->ends[i]; at < end;
             at += ROUND) {
            uint32_t count = (uint32_t)MIN(end - at, ROUND);
            plan_matches(bytes.data, at, count, &round);
            out = put_round(bytes.data, &round, count, out);
            round.starts[0] = round.starts[count];
        }
    return put_literal(out, bytes.data + round.starts[0], bytes.len - round.starts[0]);
}
SIMD_DISPATCH(, uint8_t *, lanes_compress, (struct span bytes, uint8_t *out), (bytes, out))
