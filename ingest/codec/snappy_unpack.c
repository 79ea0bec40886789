#include "ingest/codec/snappy_unpack.h"

#include "ingest/codec/snappy_elements.h"

enum { STEP = 16, QUICK_LEN = 2 * STEP, LONGEST_IN_TAG = 60 };

/* What a tag says. The bytes after it hold the rest of a copy's offset, or the length of a long literal. */
static struct tag_facts {
    uint32_t extra_mask;
    uint16_t offset;
    uint8_t len, extra_size;
} facts_of[256];

__attribute__((constructor)) static void list_tags(void) {
    for (unsigned tag = 0; tag < G_N_ELEMENTS(facts_of); tag++) {
        unsigned kind = tag & 3, len = (tag >> 2) + 1;
        unsigned extra_size = kind == SNAPPY_LITERAL ? MAX(len, LONGEST_IN_TAG) - LONGEST_IN_TAG : 1U << (kind - 1);
        facts_of[tag] = (struct tag_facts){.extra_mask = (uint32_t)low_bits(8 * (size_t)extra_size),
                                           .offset = kind == SNAPPY_SHORT_COPY ? tag >> 5 << 8 : 0,
                                           .len = kind == SNAPPY_SHORT_COPY ? (tag >> 2 & 7) + MIN_MATCH : len,
                                           .extra_size = extra_size};
    }
}

struct unpacking {
    const uint8_t *in, *in_end;
    uint8_t *start, *out, *out_end;
};

/* Takes short elements that are far from both ends and do not overlap themselves. Literals and copies come in no order,
 * so no branch tells them apart. */
HOT_LOOP static void take_quickly(struct unpacking *u) {
    if (u->in_end - u->in <= QUICK_LEN || u->out_end - u->out <= QUICK_LEN)
        return;
    const uint8_t *in = u->in, *in_stop = u->in_end - QUICK_LEN, *start = u->start, *out_stop = u->out_end - QUICK_LEN;
    uint8_t *out = u->out;
    while (in < in_stop && out < out_stop) {
        size_t tag = *in, kind = tag & 3, len = facts_of[tag].len, is_copy = -(size_t)(kind != SNAPPY_LITERAL);
        size_t offset = facts_of[tag].offset + (size_t)(load32(in + 1) & facts_of[tag].extra_mask);
        if (G_UNLIKELY(kind > SNAPPY_COPY || offset < (len & is_copy) || offset > (size_t)(out - start)))
            break;
        const uint8_t *from = __builtin_expect_with_probability(kind, 0, 0.5) ? out - offset : in + 1;
        if (G_UNLIKELY(len > STEP)) {
            if (len > QUICK_LEN)
                break;
            memmove(out + STEP, from + STEP, STEP);
        }
        memmove(out, from, STEP);
        out += len;
        in += 1 + kind + (((tag >> 2) + 1) & ~is_copy);
    }
    u->in = in;
    u->out = out;
}

static bool take_carefully(struct unpacking *u) {
    struct tag_facts facts = facts_of[*u->in];
    bool is_literal = (*u->in++ & 3) == SNAPPY_LITERAL;
    if (facts.extra_size > u->in_end - u->in)
        return false;
    size_t extra = 0, room = (size_t)(u->out_end - u->out);
    for (unsigned i = 0; i < facts.extra_size; i++)
        extra |= (size_t)*u->in++ << 8 * i;
    size_t len = is_literal && facts.extra_size ? extra + 1 : facts.len, offset = facts.offset + extra;
    if (len > room || (is_literal ? len > (size_t)(u->in_end - u->in) : offset - 1 >= (size_t)(u->out - u->start)))
        return false;
    const uint8_t *from = is_literal ? u->in : u->out - offset;
    u->in += is_literal ? len : 0;
    /* A copy that overlaps itself repeats a pattern, of which each round doubles what there is. */
    for (size_t some; len > 0; len -= some, u->out += some)
        memcpy(u->out, from, some = is_literal ? len : MIN(len, (size_t)(u->out - from)));
    return true;
}

ssize_t snappy_unpack(struct span packed, uint8_t *out, size_t room) {
    uint64_t size;
    if (!varint_take(&packed, &size) || size > room)
        return -1;
    struct unpacking u = {packed.data, packed.data + packed.len, out, out, out + size};
    for (take_quickly(&u); u.in < u.in_end; take_quickly(&u))
        if (!take_carefully(&u))
            return -1;
    return u.out == u.out_end ? (ssize_t)size : -1;
}
