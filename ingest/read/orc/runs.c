#include "ingest/read/orc/runs.h"

#include "ingest/codec/bits.h"

enum { MAX_RUN = 512, MAX_RUN_SIZE = 8 * MAX_RUN + 300, MIN_REPEAT = 3, MAX_PATCHES = 31 };
enum { SHORT_REPEAT, DIRECT, PATCHED_BASE, DELTA };

/* Decodes one run from `in` into `out`, and returns its size in bytes there, or 0 if it is damaged. */
typedef size_t run_decoder(const struct run_reader *reader, struct span *in, void *out);

static const uint8_t WIDTHS[32] = {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                                   17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56, 64};

void run_reader_begin(struct run_reader *reader, struct orc_input *input, int64_t offset, int64_t len) {
    orc_stream_begin(&reader->stream, input, offset, len);
    reader->decoded.len = reader->at = 0;
}

void run_reader_free(struct run_reader *reader) {
    buf_free(&reader->stream.bytes);
    buf_free(&reader->decoded);
}

SPECIALISED size_t decode_bytes(G_GNUC_UNUSED const struct run_reader *reader, struct span *in, void *out) {
    struct span bytes;
    size_t control = in->data[0], count = control < 128 ? control + MIN_REPEAT : 256 - control;
    if (!span_take(in, 1 + (control < 128 ? 1 : count), &bytes))
        return 0;
    if (control < 128)
        memset(out, bytes.data[1], count);
    else
        memcpy(out, bytes.data + 1, count);
    return count;
}

SPECIALISED size_t decode_booleans(const struct run_reader *reader, struct span *in, void *out) {
    uint8_t bytes[128 + MIN_REPEAT];
    size_t count = decode_bytes(reader, in, bytes);
    for (size_t i = 0; i < count; i++) /* the product has bit 7 - k of the byte as the top bit of its byte k */
        store64((uint8_t *)out + 8 * i, bytes[i] * UINT64_C(0x8040201008040201) >> 7 & UINT64_C(0x0101010101010101));
    return 8 * count;
}

static bool take_integer(struct span *in, bool is_signed, uint64_t *value) {
    if (!varint_take(in, value))
        return false;
    *value = is_signed ? (uint64_t)unzigzag(*value) : *value;
    return true;
}

static size_t decode_version_1(struct span *in, bool is_signed, uint64_t *out) {
    struct span header;
    size_t control = in->data[0], count = control < 128 ? control + MIN_REPEAT : 256 - control;
    if (!span_take(in, control < 128 ? 2 : 1, &header) || !take_integer(in, is_signed, out))
        return 0;
    for (size_t i = 1; i < count; i++) {
        if (control < 128)
            out[i] = out[i - 1] + (uint64_t)(int64_t)(int8_t)header.data[1];
        else if (!take_integer(in, is_signed, &out[i]))
            return 0;
    }
    return count;
}

/* High bits first. No width lies between 56 and 64, so one load always holds a value. */
SPECIALISED bool unpack(struct span *in, unsigned width, size_t count, bool zigzagged, uint64_t *out) {
    struct span packed;
    if (!span_take(in, (count * width + 7) / 8, &packed))
        return false;
    for (size_t i = 0, bit = 0; i < count; i++, bit += width) {
        uint64_t value = GUINT64_FROM_BE(load64(packed.data + bit / 8)) << bit % 8 >> (64 - width);
        out[i] = zigzagged ? (uint64_t)unzigzag(value) : value;
    }
    return true;
}

static bool decode_patched(struct span *in, unsigned width, size_t count, uint64_t *out) {
    struct span header;
    if (!span_take(in, 2, &header))
        return false;
    unsigned base_bits = 8 * ((header.data[0] >> 5) + 1U), patch_bits = WIDTHS[header.data[0] & 31];
    unsigned entry_bits = patch_bits + (header.data[1] >> 5) + 1, patch_count = header.data[1] & MAX_PATCHES, code = 0;
    while (code < 31 && WIDTHS[code] < entry_bits)
        code++;
    uint64_t base, patches[MAX_PATCHES];
    if (entry_bits > 64 || width == 64 || !unpack(in, base_bits, 1, false, &base) ||
        !unpack(in, width, count, false, out) || !unpack(in, WIDTHS[code], patch_count, false, patches))
        return false;
    for (size_t i = 0, position = 0; i < patch_count; i++) {
        if ((position += patches[i] >> patch_bits) >= count)
            return false;
        out[position] |= (patches[i] & low_bits(patch_bits)) << width;
    }
    base = base >> (base_bits - 1) ? -(base & low_bits(base_bits - 1)) : base;
    for (size_t i = 0; i < count; i++)
        out[i] += base;
    return true;
}

SPECIALISED bool decode_delta(struct span *in, unsigned width, size_t count, bool is_signed, uint64_t *out) {
    uint64_t value, step;
    if (!take_integer(in, is_signed, &value) || !take_integer(in, true, &step) ||
        (width > 0 && (count < 2 || !unpack(in, width, count - 2, false, out + 2))))
        return false;
    out[0] = value;
    out[1] = value += step;
    uint64_t sign = (int64_t)step < 0 ? UINT64_MAX : 1;
    for (size_t i = 2; i < count; i++)
        out[i] = value += width ? out[i] * sign : step;
    return true;
}

SPECIALISED size_t decode_version_2(struct span *in, bool is_signed, uint64_t *out) {
    struct span header;
    unsigned first = in->data[0], form = first >> 6, code = first >> 1 & 31;
    if (!span_take(in, form == SHORT_REPEAT ? 1 : 2, &header))
        return 0;
    if (form == SHORT_REPEAT) {
        uint64_t value;
        if (!unpack(in, 8 * ((first >> 3) + 1), 1, is_signed, &value))
            return 0;
        for (size_t i = 0; i < 7 + MIN_REPEAT; i++)
            out[i] = value;
        return (first & 7) + MIN_REPEAT;
    }
    size_t count = ((first & 1) << 8 | header.data[1]) + 1;
    bool sound = form == DELTA          ? decode_delta(in, code ? WIDTHS[code] : 0, count, is_signed, out)
                 : form == PATCHED_BASE ? decode_patched(in, WIDTHS[code], count, out)
                 : is_signed            ? unpack(in, WIDTHS[code], count, true, out)
                                        : unpack(in, WIDTHS[code], count, false, out);
    return sound ? count : 0;
}

SPECIALISED size_t decode_integers(const struct run_reader *reader, struct span *in, void *out) {
    return sizeof(uint64_t) * (reader->version_2 ? decode_version_2(in, reader->is_signed, out)
                                                 : decode_version_1(in, reader->is_signed, out));
}

/* A run goes straight to `out` while any run would fit there. */
SPECIALISED int read_runs(struct run_reader *reader, run_decoder *decode, uint8_t *out, size_t size,
                          struct error *err) {
    const size_t longest = MAX_RUN * sizeof(uint64_t);
    for (size_t done; size > 0; out += done, size -= done) {
        if ((done = MIN(size, reader->decoded.len - reader->at)) > 0) {
            memcpy(out, reader->decoded.data + reader->at, done);
            reader->at += done;
            continue;
        }
        TRY(orc_stream_want(&reader->stream, MAX_RUN_SIZE, err));
        bool direct = size >= longest;
        void *to = direct ? out : buf_scratch(&reader->decoded, longest);
        size_t decoded = reader->stream.rest.len ? decode(reader, &reader->stream.rest, to) : 0;
        reader->at = 0;
        reader->decoded.len = direct ? 0 : decoded;
        if (decoded == 0)
            return orc_stream_damaged(&reader->stream, err);
        done = direct ? decoded : 0;
    }
    return 0;
}

int runs_read_bytes(struct run_reader *reader, uint8_t *out, size_t count, struct error *err) {
    return read_runs(reader, decode_bytes, out, count, err);
}

int runs_read_booleans(struct run_reader *reader, uint8_t *out, size_t count, struct error *err) {
    return read_runs(reader, decode_booleans, out, count, err);
}

HOT_LOOP int runs_read_integers(struct run_reader *reader, int64_t *out, size_t count, struct error *err) {
    return read_runs(reader, decode_integers, (uint8_t *)out, count * sizeof *out, err);
}
