/* From a variant back to JSON. Every size and offset is checked. */
#include "ingest/json/variant.h"

#include "base/escape.h"
#include "ingest/json/scan.h"
#include "ingest/json/spell.h"
#include "ingest/json/variant_format.h"

#include <math.h>

/* A list of offsets, and the bytes that they point into. */
struct pieces {
    const uint8_t *offsets;
    size_t count;
    unsigned offset_size;
    struct span bytes;
};

struct variant_decoder {
    struct pieces keys;
    struct buf *out;
    size_t budget; /* values may overlap, but a sound variant is never read twice */
};

static uint128_t unsigned_at(const uint8_t *bytes, size_t size) {
    uint128_t number = 0;
    while (size > 0)
        number = number << 8 | bytes[--size];
    return number;
}

static int128_t signed_at(const uint8_t *bytes, size_t size) {
    size_t spare = 128 - 8 * size;
    return (int128_t)(unsigned_at(bytes, size) << spare) >> spare;
}

/* `in` is a count, an id of `id_size` bytes for each, the offsets and the bytes. */
static bool read_pieces(struct span in, unsigned count_size, unsigned id_size, unsigned offset_size,
                        struct pieces *out) {
    if (in.len < count_size)
        return false;
    size_t count = (size_t)unsigned_at(in.data, count_size);
    size_t offsets = count_size + count * id_size, bytes = offsets + (count + 1) * offset_size;
    if (bytes > in.len)
        return false;
    size_t size = (size_t)unsigned_at(in.data + bytes - offset_size, offset_size);
    *out = (struct pieces){in.data + offsets, count, offset_size, {in.data + bytes, size}};
    return size <= in.len - bytes;
}

static size_t offset_of(const struct pieces *pieces, size_t index) {
    return (size_t)unsigned_at(pieces->offsets + index * pieces->offset_size, pieces->offset_size);
}

static bool put_key(struct variant_decoder *decoder, size_t id) {
    const struct pieces *keys = &decoder->keys;
    if (id >= keys->count)
        return false;
    size_t start = offset_of(keys, id), end = offset_of(keys, id + 1);
    if (start > end || end > keys->bytes.len)
        return false;
    escape_json(decoder->out, (struct span){keys->bytes.data + start, end - start});
    buf_append_byte(decoder->out, ':');
    return true;
}

static void put_real(struct buf *out, const uint8_t *bytes, bool single) {
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)unsigned_at(bytes, 4)};
    union {
        uint64_t bits;
        double value;
    } wide = {(uint64_t)unsigned_at(bytes, single ? 0 : 8)};
    double value = single ? narrow.value : wide.value;
    const char *quote = isfinite(value) ? "" : "\"";
    buf_append_text(out, quote);
    spell_real(out, value, single);
    buf_append_text(out, quote);
}

static void put_quoted(struct buf *out, enum variant_primitive type, struct span bytes) {
    buf_append_byte(out, '"');
    if (type == PRIMITIVE_BINARY)
        spell_base64(out, bytes);
    else if (type == PRIMITIVE_UUID)
        spell_uuid(out, bytes.data);
    else if (type == PRIMITIVE_DATE)
        spell_date(out, (int64_t)signed_at(bytes.data, 4));
    else if (type == PRIMITIVE_TIME)
        spell_time(out, (int64_t)signed_at(bytes.data, 8), 6);
    else
        spell_timestamp(out, (int64_t)signed_at(bytes.data, 8), type >= PRIMITIVE_TIMESTAMP_NANOS ? 9 : 6,
                        type == PRIMITIVE_TIMESTAMP || type == PRIMITIVE_TIMESTAMP_NANOS);
    buf_append_byte(out, '"');
}

static bool put_primitive(struct variant_decoder *decoder, enum variant_primitive type, struct span in) {
    static const uint8_t SIZES[PRIMITIVE_COUNT] = {0, 0, 0, 1, 2, 4, 8, 8, 5, 9, 17, 4, 8, 8, 4, 4, 4, 8, 8, 8, 16};
    struct buf *out = decoder->out;
    if (type >= PRIMITIVE_COUNT || in.len < SIZES[type])
        return false;
    struct span bytes = {in.data, SIZES[type]};
    if (type == PRIMITIVE_BINARY || type == PRIMITIVE_STRING) {
        bytes = (struct span){in.data + 4, (size_t)unsigned_at(in.data, 4)};
        if (bytes.len > MIN(in.len - 4, decoder->budget))
            return false;
        decoder->budget -= bytes.len;
    }
    if (type <= PRIMITIVE_FALSE)
        buf_append_text(out, type == PRIMITIVE_NULL ? "null" : type == PRIMITIVE_TRUE ? "true" : "false");
    else if (type <= PRIMITIVE_INT64)
        spell_decimal(out, signed_at(bytes.data, bytes.len), 0);
    else if (type == PRIMITIVE_DOUBLE || type == PRIMITIVE_FLOAT)
        put_real(out, bytes.data, type == PRIMITIVE_FLOAT);
    else if (type <= PRIMITIVE_DECIMAL16)
        spell_decimal(out, signed_at(bytes.data + 1, bytes.len - 1), bytes.data[0]);
    else if (type == PRIMITIVE_STRING)
        escape_json(out, bytes);
    else
        put_quoted(out, type, bytes);
    return true;
}

static bool put_value(struct variant_decoder *decoder, struct span in, size_t depth);

static bool put_container(struct variant_decoder *decoder, bool object, unsigned head, struct span in, size_t depth) {
    unsigned count_size = head >> (object ? 4 : 2) & 1 ? 4 : 1, id_size = object ? (head >> 2 & 3) + 1 : 0;
    struct pieces values;
    if (depth == JSON_DEEPEST || !read_pieces(in, count_size, id_size, (head & 3) + 1, &values))
        return false;
    buf_append_byte(decoder->out, object ? '{' : '[');
    for (size_t i = 0; i < values.count; i++) {
        if (i > 0)
            buf_append_byte(decoder->out, ',');
        if (object && !put_key(decoder, (size_t)unsigned_at(in.data + count_size + i * id_size, id_size)))
            return false;
        size_t start = offset_of(&values, i);
        if (start > values.bytes.len ||
            !put_value(decoder, (struct span){values.bytes.data + start, values.bytes.len - start}, depth + 1))
            return false;
    }
    buf_append_byte(decoder->out, object ? '}' : ']');
    return true;
}

static bool put_value(struct variant_decoder *decoder, struct span in, size_t depth) {
    if (in.len == 0 || decoder->budget-- == 0)
        return false;
    unsigned basic = in.data[0] & 3, head = in.data[0] >> 2;
    in = (struct span){in.data + 1, in.len - 1};
    if (basic == BASIC_PRIMITIVE)
        return put_primitive(decoder, head, in);
    if (basic != BASIC_SHORT_STRING)
        return put_container(decoder, basic == BASIC_OBJECT, head, in, depth);
    if (head > in.len)
        return false;
    escape_json(decoder->out, (struct span){in.data, head});
    return true;
}

bool variant_to_json(struct span metadata, struct span value, struct buf *out) {
    if (metadata.len == 0 || (metadata.data[0] & 0xf) != VARIANT_VERSION)
        return false;
    struct variant_decoder decoder = {.out = out, .budget = value.len};
    unsigned size = (metadata.data[0] >> 6) + 1;
    size_t before = out->len;
    if (read_pieces((struct span){metadata.data + 1, metadata.len - 1}, size, 0, size, &decoder.keys) &&
        put_value(&decoder, value, 0))
        return true;
    out->len = before;
    return false;
}
