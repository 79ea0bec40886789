#include "ingest/parquet/write/hybrid.h"

#include "ingest/codec/bits.h"

enum { MAX_GROUPS = 63 }; /* keeps a header to one byte, which can be rewritten as groups are added */

static void end_run(struct hybrid_writer *writer) {
    varint_append(&writer->out, (uint64_t)writer->run_length << 1);
    buf_append(&writer->out, &writer->run_value, (writer->width + 7U) / 8);
    writer->run_length = 0;
}

SPECIALISED void extend_run(struct hybrid_writer *writer, uint16_t value, size_t count) {
    if (writer->run_length && writer->run_value != value)
        end_run(writer);
    writer->open_groups = 0;
    writer->run_value = value;
    writer->run_length += (uint32_t)count;
}

/* Returns where the groups go. */
SPECIALISED uint8_t *add_groups(struct hybrid_writer *writer, size_t groups) {
    if (writer->run_length)
        end_run(writer);
    size_t width = writer->width, open = writer->open_groups + groups > MAX_GROUPS ? 0 : writer->open_groups;
    uint8_t *at = buf_reserve(&writer->out, 1 + groups * width) + (open == 0);
    *(at - open * width - 1) = (uint8_t)((open + groups) << 1 | 1);
    writer->open_groups = (uint8_t)(open + groups);
    writer->out.len = (size_t)(at - writer->out.data) + groups * width;
    return at;
}

SPECIALISED uint64_t pack_four(const uint16_t *values, unsigned width) {
    const uint64_t even = UINT64_C(0x0000ffff0000ffff);
    uint64_t four = load64(values), pairs = (four & even) | (four >> 16 & even) << width;
    return (uint32_t)pairs | pairs >> 32 << 2 * width;
}

SPECIALISED void put_groups(struct hybrid_writer *writer, const uint16_t *values, size_t groups) {
    uint64_t first = values[0] * UINT64_C(0x0001000100010001), differences = 0;
    for (size_t i = 0; i < groups * 8; i += 4)
        differences |= load64(values + i) ^ first;
    if (!differences) {
        extend_run(writer, values[0], groups * 8);
        return;
    }
    unsigned width = writer->width;
    for (uint8_t *at = add_groups(writer, groups); groups > 0; groups--, values += 8, at += width) {
        uint64_t high = pack_four(values + 4, width);
        store64(at, pack_four(values, width) | high << 4 * width);
        store64(at + 8, high >> (64 - 4 * width));
    }
}

static void hold(struct hybrid_writer *writer, uint16_t value) {
    writer->held[writer->held_count++] = value;
    if (writer->held_count == 8) {
        writer->held_count = 0;
        put_groups(writer, writer->held, 1);
    }
}

void hybrid_put_run(struct hybrid_writer *writer, uint16_t value, size_t count) {
    bool too_short = count < 8 && !(writer->run_length && writer->run_value == value);
    for (; count > 0 && (writer->held_count || too_short); count--)
        hold(writer, value);
    if (count > 0)
        extend_run(writer, value, count);
}

HOT_LOOP void hybrid_put_values(struct hybrid_writer *writer, const uint16_t *values, size_t count) {
    size_t i = 0;
    while (i < count && writer->held_count)
        hold(writer, values[i++]);
    for (; count - i >= 32; i += 32)
        put_groups(writer, values + i, 4);
    for (; count - i >= 8; i += 8)
        put_groups(writer, values + i, 1);
    while (i < count)
        hold(writer, values[i++]);
}

HOT_LOOP void hybrid_put_flags(struct hybrid_writer *writer, const uint8_t *flags, size_t count) {
    size_t i = 0;
    while (i < count && writer->held_count)
        hold(writer, flags[i++] != 0);
    while (count - i >= 8) {
        size_t groups = MIN((count - i) / 8, 8);
        uint64_t all = low_bits(groups * 8), mask = nonzero_mask(flags + i) & all;
        if (mask == 0 || mask == all)
            extend_run(writer, mask & 1, groups * 8);
        else
            store64(add_groups(writer, groups), mask);
        i += groups * 8;
    }
    while (i < count)
        hold(writer, flags[i++] != 0);
}

struct span hybrid_finish(struct hybrid_writer *writer) {
    size_t held = writer->held_count, alike = 0;
    while (alike < held && writer->held[alike] == writer->held[0])
        alike++;
    if (held && alike == held) {
        writer->held_count = 0;
        extend_run(writer, writer->held[0], held);
    }
    while (writer->held_count)
        hold(writer, 0);
    if (writer->run_length)
        end_run(writer);
    struct span bytes = buf_span(&writer->out);
    writer->out.len = 0;
    writer->open_groups = 0;
    return bytes;
}
