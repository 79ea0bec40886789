/* Reads Avro's encodings from padded memory. After a fault the cursor is at its end and every read gives zero, so that
 * callers need look only where they would otherwise loop. */
#pragma once

#include "ingest/codec/bits.h"
#include "ingest/read/avro/types.h"
#include "ingest/simd/plain.h"
#include "ingest/simd/utf8.h"

#define AVRO_TOO_LARGE "a record holds more values than maxRecordSize allows"

struct avro_cursor {
    struct span rest;
    const char *fault; /* static, or NULL */
    int64_t budget;    /* cells that may yet be filled: values of no bytes cost the file nothing */
};

static inline void avro_fault(struct avro_cursor *in, const char *fault) {
    if (!in->fault)
        in->fault = fault;
    in->rest.len = 0;
}

static inline int64_t avro_long(struct avro_cursor *in) {
    uint64_t word = plain_word(in->rest.data), ends = ~word & PLAIN_EACH_BYTE(0x80), value = 0;
    if (G_LIKELY(ends && in->rest.len >= 8)) {
        size_t len = (size_t)__builtin_ctzll(ends) / 8 + 1;
        in->rest = (struct span){in->rest.data + len, in->rest.len - len};
        value = word & (ends ^ (ends - 1)) & PLAIN_EACH_BYTE(0x7f);
        value = (value & UINT64_C(0x007f007f007f007f)) | (value & UINT64_C(0x7f007f007f007f00)) >> 1;
        value = (value & UINT64_C(0x00003fff00003fff)) | (value & UINT64_C(0x3fff00003fff0000)) >> 2;
        value = (value & 0x0fffffff) | (value >> 32) << 28;
    } else if (!varint_take(&in->rest, &value)) {
        avro_fault(in, "a number runs past its block");
    }
    return unzigzag(value);
}

/* For lengths, counts and choices, which mostly fit one byte: the next read then need not wait for this one. */
SPECIALISED int64_t avro_small_long(struct avro_cursor *in) {
    uint8_t byte = in->rest.data[0];
    if (G_UNLIKELY(byte & 0x81 || in->rest.len == 0))
        return avro_long(in);
    in->rest = (struct span){in->rest.data + 1, in->rest.len - 1};
    return byte >> 1;
}

/* On a fault the span is empty, and still padded. */
static inline struct span avro_bytes(struct avro_cursor *in, uint64_t len) {
    struct span bytes = {in->rest.data, 0};
    if (G_UNLIKELY(!span_take(&in->rest, len, &bytes)))
        avro_fault(in, "a value runs past its block");
    return bytes;
}

/* Of a string, bytes or a fixed. */
static inline struct span avro_content(struct avro_cursor *in, const struct avro_type *type) {
    return avro_bytes(in, type->kind == AVRO_FIXED ? type->size : (uint64_t)avro_long(in));
}

SPECIALISED struct span avro_string(struct avro_cursor *in) {
    struct span text = avro_bytes(in, (uint64_t)avro_small_long(in));
    if (G_UNLIKELY(!utf8_is_short_ascii(text)) && !utf8_is_valid(text))
        avro_fault(in, "a string is not UTF-8 (avroSchema can read it as bytes)");
    return text;
}

/* Which of `count` branches or symbols; -1 on a fault. */
SPECIALISED int64_t avro_choice(struct avro_cursor *in, size_t count) {
    int64_t index = avro_small_long(in);
    if (G_UNLIKELY((uint64_t)index >= count))
        avro_fault(in, "a union or enum has no such choice");
    return in->fault ? -1 : index;
}

static inline double avro_real(struct avro_cursor *in, enum avro_kind kind) {
    if (kind == AVRO_INT || kind == AVRO_LONG)
        return (double)avro_long(in);
    union {
        float narrow;
        double wide;
    } value;
    memcpy(&value, avro_bytes(in, kind == AVRO_FLOAT ? 4 : 8).data, sizeof value);
    return kind == AVRO_FLOAT ? value.narrow : value.wide;
}

static inline bool avro_boolean(struct avro_cursor *in) {
    uint8_t byte = avro_bytes(in, 1).data[0];
    if (G_UNLIKELY(byte > 1))
        avro_fault(in, "a boolean is neither 0 nor 1");
    return byte == 1;
}

/* How many entries of an array or a map come next, each to fill `width` cells; 0 at the end. */
static inline int64_t avro_entries(struct avro_cursor *in, size_t width) {
    int64_t count = avro_small_long(in), cost;
    if (count < 0) {
        count = count == INT64_MIN ? INT64_MAX : -count;
        avro_long(in);
    }
    if (G_UNLIKELY(__builtin_mul_overflow(count, width, &cost) || cost > in->budget))
        avro_fault(in, AVRO_TOO_LARGE);
    else
        in->budget -= cost;
    return in->fault ? 0 : count;
}
