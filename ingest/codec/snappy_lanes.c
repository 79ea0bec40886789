#include "ingest/codec/snappy_lanes.h"

#include "ingest/codec/snappy_elements.h"

enum { LANES = 4, TABLE_BITS = 13, LONGEST_MATCH = 32, MIN_SIZE = 128 << 10 };

struct match {
    uint32_t position;
    uint16_t offset, len;
};

struct workspace {
    uint16_t tables[LANES][1 << TABLE_BITS];
    struct match matches[];
};

struct snappy_lane {
    size_t position;
    struct match *next;
};

bool lanes_pay(size_t size, double gain) {
#ifdef __SSE2__
    /* The library hurries over what has few matches, and finds longer ones in what has many. */
    return size >= MIN_SIZE && gain > 0.15 && gain < 0.85;
#else
    /* Without a vector comparison, it would be slower. */
    (void)size, (void)gain;
    return false;
#endif
}

/* Notes the match at the lane's position, which counts only if it is long enough, and moves on. */
SPECIALISED void step(const uint8_t *bytes, uint16_t *table, struct snappy_lane *lane) {
    const uint8_t *at = bytes + lane->position;
    uint32_t offset = swap_entry(&table[load32(at) * (HASH_FACTOR << 32) >> (64 - TABLE_BITS)], lane->position);
    size_t len = common_length(at, at - offset), found = -(size_t)(len >= MIN_MATCH);
    *lane->next = (struct match){(uint32_t)lane->position, (uint16_t)offset, (uint16_t)len};
    lane->next -= (ptrdiff_t)found;
    lane->position += 1 + ((len - 1) & found);
}

SPECIALISED size_t lane_start(size_t size, size_t lane) {
    return size * lane / LANES;
}

/* Each lane's matches start at its own place, with room for the shortest ones and for one that does not count. */
SPECIALISED struct match *matches_of(struct workspace *work, size_t size, size_t lane) {
    return work->matches + lane * (size / LANES / MIN_MATCH + 2);
}

HOT_LOOP static void find_matches(struct span bytes, struct workspace *work, struct match *ends[static LANES]) {
    struct snappy_lane lanes[LANES];
#pragma GCC unroll 4
    for (size_t i = 0; i < LANES; i++)
        lanes[i] = (struct snappy_lane){lane_start(bytes.len, i), matches_of(work, bytes.len, i)};
    for (size_t steps = 1; steps > 0;) {
        steps = SIZE_MAX;
#pragma GCC unroll 4
        for (size_t i = 0; i < LANES; i++)
            steps = MIN(steps, (lane_start(bytes.len, i + 1) - lanes[i].position) / LONGEST_MATCH);
        for (size_t left = steps; left > 0; left--)
#pragma GCC unroll 4
            for (size_t i = 0; i < LANES; i++)
                step(bytes.data, work->tables[i], &lanes[i]);
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < LANES; i++) {
        size_t end = lane_start(bytes.len, i + 1);
        while (lanes[i].position + LONGEST_MATCH <= end)
            step(bytes.data, work->tables[i], &lanes[i]);
        ends[i] = lanes[i].next;
    }
}

HOT_LOOP static uint8_t *put_matches(struct span bytes, struct workspace *work, struct match *const *ends,
                                     uint8_t *out) {
    size_t done = 0;
    for (size_t i = 0; i < LANES; i++)
        for (const struct match *at = matches_of(work, bytes.len, i), *end = ends[i]; at < end; at++) {
            struct match match = *at;
            if (G_UNLIKELY(match.offset == 0))
                continue;
            /* One copy holds two of the longest matches. */
            if (G_UNLIKELY(match.len == LONGEST_MATCH) && at + 1 < end && at[1].offset == match.offset &&
                at[1].position == match.position + LONGEST_MATCH)
                match.len += (++at)->len;
            uint32_t is_short = (match.len < SHORT_LENGTHS) & (match.offset < SHORT_OFFSETS);
            out = put_literal(out, bytes.data + done, match.position - done);
            store32(out, copy_element(match.offset, match.len, is_short));
            out += 3 - is_short;
            done = match.position + match.len;
        }
    return put_literal(out, bytes.data + done, bytes.len - done);
}

uint8_t *lanes_compress(struct span bytes, uint8_t *out) {
    g_autofree struct workspace *work =
        g_malloc(sizeof *work + (bytes.len / MIN_MATCH + 2 * LANES) * sizeof(struct match));
    struct match *ends[LANES];
    memset(work->tables, 0, sizeof work->tables);
    find_matches(bytes, work, ends);
    return put_matches(bytes, work, ends, out);
}
