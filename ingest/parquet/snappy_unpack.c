#include "ingest/parquet/snappy.h"

#include "ingest/parquet/bits.h"

enum { LONGEST_ELEMENT = 64, FIRST_LONG_LITERAL = 60 };

typedef uint8_t bytes16 __attribute__((vector_size(16), aligned(1), may_alias));

/* A copy's length and the high bits of its offset are both in its tag. A literal has the offset 64, which lets it pass
 * the tests for copies, and an element that is rare has the offset 0, which fails them. */
#define TYPE(tag) ((tag) % 4)
#define IS_RARE(tag) (TYPE(tag) == SNAPPY_FAR_COPY || (TYPE(tag) == SNAPPY_LITERAL && (tag) / 4 >= FIRST_LONG_LITERAL))
#define LENGTH(tag) (TYPE(tag) == SNAPPY_SHORT_COPY ? 4 + (tag) / 4 % 8 : 1 + (tag) / 4)
#define OFFSET(tag) \
    (IS_RARE(tag) || TYPE(tag) == SNAPPY_COPY ? 0 : TYPE(tag) == SNAPPY_LITERAL ? LONGEST_ELEMENT : (tag) / 32 << 8)
#define MASK(tag) (TYPE(tag) == SNAPPY_COPY ? 0xffff : TYPE(tag) == SNAPPY_SHORT_COPY ? 0xff : 0)
#define EACH_4(F, tag) F(tag), F((tag) + 1), F((tag) + 2), F((tag) + 3)
#define EACH_16(F, tag) EACH_4(F, tag), EACH_4(F, (tag) + 4), EACH_4(F, (tag) + 8), EACH_4(F, (tag) + 12)
#define EACH_64(F, tag) EACH_16(F, tag), EACH_16(F, (tag) + 16), EACH_16(F, (tag) + 32), EACH_16(F, (tag) + 48)
#define EACH_TAG(F) EACH_64(F, 0), EACH_64(F, 64), EACH_64(F, 128), EACH_64(F, 192)

static const struct {
    uint32_t length[256], offset[256], mask[256];
} TAGS = {{EACH_TAG(LENGTH)}, {EACH_TAG(OFFSET)}, {EACH_TAG(MASK)}};

/* One element of any kind, touching no byte outside its ranges. */
static inline bool unpack_carefully(struct span *in, const uint8_t *start, uint8_t **out, const uint8_t *end) {
    unsigned tag = in->data[0], type = TYPE(tag);
    size_t len = TAGS.length[tag], number = 0;
    size_t size = type == SNAPPY_FAR_COPY ? 4 : IS_RARE(tag) ? len - FIRST_LONG_LITERAL : type;
    struct span bytes;
    if (!span_take(in, 1 + size, &bytes))
        return false;
    for (size_t i = size; i > 0; i--)
        number = number << 8 | bytes.data[i];
    len = type == SNAPPY_LITERAL && size > 0 ? number + 1 : len;
    if (len > (size_t)(end - *out))
        return false;
    if (type == SNAPPY_LITERAL) {
        if (!span_take(in, len, &bytes))
            return false;
        memcpy(*out, bytes.data, len);
    } else {
        size_t offset = number | TAGS.offset[tag];
        if (offset - 1 >= (size_t)(*out - start))
            return false;
        uint8_t *to = *out, *stop = to + len;
        for (; offset >= 8 && stop - to >= 8; to += 8)
            store64(to, load64(to - offset));
        for (; to < stop; to++)
            *to = *(to - offset);
    }
    *out += len;
    return true;
}

/* Short literals and copies that do not overlap take the same path, so their order costs no mispredicted branch. */
SPECIALISED void unpack_quickly(struct span *in, const uint8_t *start, uint8_t **out, const uint8_t *end) {
    if (in->len <= LONGEST_ELEMENT + 1 || end - *out < LONGEST_ELEMENT)
        return;
    const uint8_t *from = in->data, *from_stop = from + in->len - LONGEST_ELEMENT - 1, *to_stop = end - LONGEST_ELEMENT;
    uint8_t *to = *out;
    for (size_t tag = *from; from < from_stop && to < to_stop;) {
        size_t len = TAGS.length[tag], offset = (load32(from + 1) & TAGS.mask[tag]) | TAGS.offset[tag];
        if (G_UNLIKELY(offset < len) || G_UNLIKELY(offset > (size_t)(to - start)))
            break;
        size_t type = TYPE(tag), is_literal = -(size_t)(type == SNAPPY_LITERAL), literal_size = tag / 4 + 2;
        uintptr_t earlier = (uintptr_t)to - offset;
        const bytes16 *source = (const bytes16 *)(earlier ^ ((earlier ^ (uintptr_t)(from + 1)) & is_literal));
        /* Both places where the next tag may be are loaded before it is known which. */
        tag = (from[literal_size] & is_literal) | (from[type + 1] & ~is_literal);
        from += type + 1 + ((literal_size - 1) & is_literal);
        bytes16 first = source[0], second = source[1], *target = (bytes16 *)to;
        if (G_UNLIKELY(len > 32)) {
            bytes16 third = source[2], fourth = source[3];
            target[2] = third;
            target[3] = fourth;
        }
        target[0] = first;
        target[1] = second;
        to += len;
    }
    *in = (struct span){from, in->len - (size_t)(from - in->data)};
    *out = to;
}

HOT_LOOP ssize_t snappy_unpack(struct span packed, uint8_t *out, size_t room) {
    uint64_t size;
    if (!varint_take(&packed, &size) || size > room)
        return -1;
    uint8_t *to = out, *end = out + size;
    while (packed.len > 0) {
        unpack_quickly(&packed, out, &to, end);
        if (!unpack_carefully(&packed, out, &to, end))
            return -1;
    }
    return to == end ? (ssize_t)size : -1;
}
