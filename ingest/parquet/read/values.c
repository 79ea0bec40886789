#include "ingest/parquet/read/values.h"

#include "ingest/codec/bits.h"
#include "ingest/columnar/rescued_values.h"

#include <inttypes.h>

static bool gives_spans(const struct stored_field *leaf) {
    return leaf->physical >= PHYSICAL_BYTES || leaf->physical == PHYSICAL_INT96;
}

size_t physical_slot_size(const struct stored_field *leaf) {
    return gives_spans(leaf) ? sizeof(struct span) : MAX(leaf->value_size, 1);
}

static int damaged(struct error *err) {
    return error_set(err, ERR_BAD_DATA, "its values are damaged");
}

static void note_text(struct value_decoder *decoder, const struct span *spans, size_t count) {
    if (!decoder->is_text || decoder->suspect || count == 0)
        return;
    struct span all = {spans[0].data, (size_t)(spans[count - 1].data - spans[0].data) + spans[count - 1].len};
    decoder->suspect = !spans_surely_utf8(spans, count, all);
}

static bool read_plain_bytes(struct span *in, struct span *out, size_t count) {
    const uint8_t *at = in->data, *end = at + in->len;
    for (size_t i = 0; i < count; i++) {
        size_t len = load32(at);
        if (len + 4 > (size_t)(end - at))
            return false;
        out[i] = (struct span){at + 4, len};
        at += len + 4;
    }
    *in = (struct span){at, (size_t)(end - at)};
    return true;
}

static bool read_plain(struct value_decoder *decoder, void *out, size_t count) {
    const struct stored_field *leaf = decoder->leaf;
    struct span bytes;
    if (leaf->physical == PHYSICAL_BOOLEAN) {
        if (decoder->at + count > decoder->in.len * 8)
            return false;
        for (size_t i = 0, bit = decoder->at; i < count; i++, bit++)
            ((uint8_t *)out)[i] = decoder->in.data[bit / 8] >> bit % 8 & 1;
        return true;
    }
    if (leaf->physical == PHYSICAL_BYTES) {
        if (!read_plain_bytes(&decoder->in, out, count))
            return false;
    } else if (!span_take(&decoder->in, count * leaf->value_size, &bytes)) {
        return false;
    } else if (gives_spans(leaf)) {
        for (size_t i = 0; i < count; i++)
            ((struct span *)out)[i] = (struct span){bytes.data + i * leaf->value_size, leaf->value_size};
    } else {
        memcpy(out, bytes.data, bytes.len);
    }
    note_text(decoder, out, count);
    return true;
}

int values_set_dictionary(struct value_decoder *decoder, struct span page, size_t count, struct error *err) {
    const struct stored_field *leaf = decoder->leaf;
    size_t least_bits = leaf->physical == PHYSICAL_BOOLEAN ? 1 : 8 * (leaf->value_size ? leaf->value_size : 4);
    struct value_decoder plain = {.leaf = leaf, .is_text = decoder->is_text, .in = page};
    if (count > page.len * 8 / least_bits ||
        !read_plain(&plain, buf_scratch(&decoder->dictionary.values, count * physical_slot_size(leaf)), count))
        return error_set(err, ERR_BAD_DATA, "its dictionary is damaged");
    decoder->dictionary.count = count;
    decoder->dictionary.suspect = plain.suspect;
    decoder->dictionary.longest = 0;
    const struct span *spans = (const struct span *)decoder->dictionary.values.data;
    for (size_t i = 0; gives_spans(leaf) && i < count; i++)
        decoder->dictionary.longest = MAX(decoder->dictionary.longest, spans[i].len);
    return 0;
}

static bool begin_encoding(struct value_decoder *decoder) {
    const struct stored_field *leaf = decoder->leaf;
    struct span header;
    switch (decoder->encoding) {
    case PAGE_RLE_DICTIONARY:
        decoder->hybrid = (struct hybrid_reader){.in = {decoder->in.data + 1, decoder->in.len - 1}};
        return (decoder->hybrid.width = decoder->in.data[0]) <= 32;
    case PAGE_RLE:
        decoder->hybrid = (struct hybrid_reader){.width = 1};
        return leaf->physical == PHYSICAL_BOOLEAN && span_take(&decoder->in, 4, &header) &&
               span_take(&decoder->in, load32(header.data), &decoder->hybrid.in);
    case PAGE_DELTA:
        return (leaf->physical == PHYSICAL_INT32 || leaf->physical == PHYSICAL_INT64) &&
               delta_reader_init(&decoder->deltas, &decoder->in);
    case PAGE_DELTA_LENGTH:
    case PAGE_DELTA_PREFIX:
        return leaf->physical >= PHYSICAL_BYTES &&
               (decoder->encoding == PAGE_DELTA_LENGTH || delta_reader_init(&decoder->prefixes, &decoder->in)) &&
               delta_reader_init(&decoder->deltas, &decoder->in);
    case PAGE_BYTE_STREAM_SPLIT:
        return leaf->value_size > 0 && decoder->in.len % leaf->value_size == 0;
    default:
        return decoder->encoding == PAGE_PLAIN;
    }
}

int values_begin(struct value_decoder *decoder, struct span page, int64_t encoding, struct error *err) {
    if (encoding < 0 || encoding >= PAGE_ALP)
        return error_set(err, ERR_BAD_DATA, "its encoding, %s%" PRId64 ", is not supported; write it with another",
                         encoding == PAGE_ALP ? "ALP or number " : "number ", encoding);
    /* A page of nulls may have no bytes at all, whatever it says. */
    decoder->encoding = page.len == 0                       ? PAGE_PLAIN
                        : encoding == PAGE_PLAIN_DICTIONARY ? PAGE_RLE_DICTIONARY
                                                            : (enum page_encoding)encoding;
    decoder->in = page;
    decoder->at = 0;
    return begin_encoding(decoder) ? 0 : damaged(err);
}

SPECIALISED void look_up(uint8_t *restrict out, const uint8_t *restrict values, const uint32_t *indices, size_t count,
                         size_t size) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * size, values + indices[i] * size, size);
}

static bool read_indexed(struct value_decoder *decoder, uint32_t *indices, void *out, size_t count) {
    if (!hybrid_read(&decoder->hybrid, indices, count, decoder->dictionary.count))
        return false;
    const uint8_t *values = decoder->dictionary.values.data;
    size_t size = physical_slot_size(decoder->leaf);
    if (size == 16)
        look_up(out, values, indices, count, 16);
    else if (size == 8)
        look_up(out, values, indices, count, 8);
    else if (size == 4)
        look_up(out, values, indices, count, 4);
    else
        look_up(out, values, indices, count, 1);
    decoder->suspect |= decoder->dictionary.suspect;
    return true;
}

static bool read_booleans(struct value_decoder *decoder, uint32_t *numbers, uint8_t *out, size_t count) {
    if (!hybrid_read(&decoder->hybrid, numbers, count, 2))
        return false;
    for (size_t i = 0; i < count; i++)
        out[i] = (uint8_t)numbers[i];
    return true;
}

static bool read_deltas(struct value_decoder *decoder, uint64_t *numbers, void *out, size_t count) {
    bool narrow = decoder->leaf->physical == PHYSICAL_INT32;
    if (!delta_read(&decoder->deltas, narrow ? numbers : out, count))
        return false;
    for (size_t i = 0; narrow && i < count; i++)
        ((uint32_t *)out)[i] = (uint32_t)numbers[i];
    return true;
}

static bool read_by_lengths(struct value_decoder *decoder, uint64_t *lengths, struct span *out, size_t count) {
    if (!delta_read(&decoder->deltas, lengths, count))
        return false;
    struct span in = decoder->in;
    for (size_t i = 0; i < count; i++)
        if (!span_take(&in, (uint32_t)lengths[i], &out[i]))
            return false;
    decoder->in = in;
    return true;
}

/* `out` has the suffixes. The last value outlives the page, since old Java writers refer to it from the next. */
static int add_prefixes(struct value_decoder *decoder, struct batch_context *context, uint64_t *lengths,
                        struct span *out, size_t count, struct error *err) {
    if (!delta_read(&decoder->prefixes, lengths, count))
        return damaged(err);
    struct span previous = buf_span(&decoder->previous);
    for (size_t i = 0; i < count; i++) {
        size_t shared = (uint32_t)lengths[i];
        if (shared > previous.len)
            return damaged(err);
        if (shared > 0) {
            TRY(limits_check_block(&context->limits, context->expanded += shared, err));
            uint8_t *text = arena_bytes(&context->arena, shared + out[i].len);
            memcpy(text, previous.data, shared);
            memcpy(text + shared, out[i].data, out[i].len);
            out[i] = (struct span){text, shared + out[i].len};
        }
        previous = out[i];
    }
    decoder->previous.len = 0;
    buf_append(&decoder->previous, previous.data, previous.len);
    decoder->suspect = true;
    return 0;
}

static int read_spans(struct value_decoder *decoder, struct batch_context *context, uint64_t *lengths, struct span *out,
                      size_t count, struct error *err) {
    if (!read_by_lengths(decoder, lengths, out, count))
        return damaged(err);
    if (decoder->encoding == PAGE_DELTA_PREFIX)
        TRY(add_prefixes(decoder, context, lengths, out, count, err));
    note_text(decoder, out, count);
    for (size_t i = 0; decoder->leaf->value_size > 0 && i < count; i++)
        if (out[i].len != decoder->leaf->value_size)
            return damaged(err);
    return 0;
}

static bool read_split(struct value_decoder *decoder, struct arena *arena, void *out, size_t count) {
    size_t size = decoder->leaf->value_size, total = decoder->in.len / size;
    if (decoder->at + count > total)
        return false;
    uint8_t *joined = gives_spans(decoder->leaf) ? arena_bytes(arena, count * size) : out;
    for (size_t byte = 0; byte < size; byte++) {
        const uint8_t *stream = decoder->in.data + byte * total + decoder->at;
        for (size_t i = 0; i < count; i++)
            joined[i * size + byte] = stream[i];
    }
    for (size_t i = 0; joined != out && i < count; i++)
        ((struct span *)out)[i] = (struct span){joined + i * size, size};
    decoder->suspect = true;
    return true;
}

int values_read(struct value_decoder *decoder, struct batch_context *context, void *out, size_t count,
                struct error *err) {
    if (count == 0)
        return 0;
    void *numbers = buf_scratch(&context->numbers, count * sizeof(uint64_t));
    enum page_encoding encoding = decoder->encoding;
    if (encoding == PAGE_DELTA_LENGTH || encoding == PAGE_DELTA_PREFIX)
        return read_spans(decoder, context, numbers, out, count, err);
    bool sound = encoding == PAGE_RLE_DICTIONARY      ? read_indexed(decoder, numbers, out, count)
                 : encoding == PAGE_RLE               ? read_booleans(decoder, numbers, out, count)
                 : encoding == PAGE_DELTA             ? read_deltas(decoder, numbers, out, count)
                 : encoding == PAGE_BYTE_STREAM_SPLIT ? read_split(decoder, &context->arena, out, count)
                                                      : read_plain(decoder, out, count);
    decoder->at += count;
    return sound ? 0 : damaged(err);
}

void values_free(struct value_decoder *decoder) {
    buf_free(&decoder->previous);
    buf_free(&decoder->dictionary.values);
}
