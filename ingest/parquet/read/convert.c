#include "ingest/parquet/read/convert.h"

#include "ingest/codec/bits.h"
#include "ingest/column/powers.h"
#include "ingest/columnar/expand_nulls.h"
#include "ingest/columnar/julian.h"
#include "ingest/json/spell.h"
#include "ingest/parquet/read/durations.h"
#include "ingest/parquet/read/values.h"

#include <math.h>

enum { JULIAN_DAY_OF_1970 = 2440588, SECONDS_PER_DAY = 86400 };

static int64_t integer_at(const struct converting *job, size_t index) {
    return job->leaf->physical == PHYSICAL_INT32 ? ((const int32_t *)job->physical)[index]
                                                 : ((const int64_t *)job->physical)[index];
}

static struct span span_at(const struct converting *job, size_t index) {
    return ((const struct span *)job->physical)[index];
}

/* As a big-endian integer, without bytes that only repeat its sign. */
static struct span decimal_bytes(const struct converting *job, size_t index, uint8_t *room) {
    if (job->leaf->physical < PHYSICAL_BYTES) {
        store64(room, GUINT64_TO_BE((uint64_t)integer_at(job, index)));
        return (struct span){room, 8};
    }
    struct span bytes = span_at(job, index);
    while (bytes.len > 16 && bytes.data[0] == (bytes.data[1] < 0x80 ? 0 : 0xff))
        bytes = (struct span){bytes.data + 1, bytes.len - 1};
    return bytes;
}

static int check_decimal_size(struct span bytes, struct error *err) {
    if (bytes.len <= MAX_DECIMAL_BYTES)
        return 0;
    return error_set(err, ERR_BAD_DATA, "it has a decimal of %zu bytes; at most %d are supported", bytes.len,
                     MAX_DECIMAL_BYTES);
}

static int drop_number(const struct converting *job, size_t slot, size_t index, struct error *err) {
    uint8_t room[8];
    struct span bytes = decimal_bytes(job, index, room);
    TRY(check_decimal_size(bytes, err));
    rescued_values_drop_decimal(job->rescued_values, job->place, slot, bytes, job->leaf->scale);
    return 0;
}

/* Too long a one gives a number that is too great. */
static inline int128_t big_endian_value(struct span bytes) {
    uint128_t bits = (uint128_t)GUINT64_FROM_BE(load64(bytes.data)) << 64 | GUINT64_FROM_BE(load64(bytes.data + 8));
    if (bytes.len - 1 >= 16)
        return bytes.len ? (int128_t)(~(uint128_t)0 >> 1) : 0;
    return (int128_t)bits >> 8 * (16 - bytes.len);
}

static int convert_decimals(const struct converting *job, struct error *err) {
    struct column *column = job->place->column;
    int128_t limit = decimal_limit(column->type.precision);
    bool wide = column->type.precision > DECIMAL_NARROW_PRECISION, in_bytes = job->leaf->physical >= PHYSICAL_BYTES;
    for (size_t slot = 0, index = 0; slot < column->length; slot++) {
        if (column->tags[slot] == TAG_NULL)
            continue;
        int128_t value = in_bytes ? big_endian_value(decimal_bytes(job, index, NULL)) : integer_at(job, index);
        if (wide)
            column->wides[slot] = value;
        else
            column->longs[slot] = (int64_t)value;
        if (G_UNLIKELY(value >= limit || value <= -limit))
            TRY(drop_number(job, slot, index, err));
        index++;
    }
    return 0;
}

static void convert_timestamps(const struct converting *job) {
    struct column *column = job->place->column;
    const int64_t *values = job->physical;
    bool nanos = job->leaf->unit == UNIT_NANOS;
    for (size_t slot = 0; slot < column->length; slot++) {
        if (column->tags[slot] == TAG_NULL)
            continue;
        int64_t value = *values++;
        if (nanos && value % 1000 == 0)
            column->longs[slot] = value / 1000;
        else if (nanos)
            rescued_values_set_time(job->rescued_values, job->place, slot, 0, value);
        else if (__builtin_mul_overflow(value, 1000, &column->longs[slot]))
            rescued_values_set_time(job->rescued_values, job->place, slot, value / 1000, value % 1000 * 1000000);
    }
}

static void convert_int96(const struct converting *job, size_t slot, const uint8_t *bytes) {
    int64_t nanos = (int64_t)load64(bytes), days = (int64_t)(int32_t)load32(bytes + 8) - JULIAN_DAY_OF_1970;
    /* Spark lets its last few thousand years wrap into negative days and nanoseconds, and reads them back so. */
    if (nanos < 0 && nanos % 1000 == 0 && days < -JULIAN_DAY_OF_1970)
        job->place->column->longs[slot] = (int64_t)((uint64_t)days * MICROS_PER_DAY + (uint64_t)(nanos / 1000));
    else
        rescued_values_set_time(job->rescued_values, job->place, slot, days * SECONDS_PER_DAY, nanos);
}

static float float_of_half(const uint8_t *bytes) {
    int exponent = bytes[1] >> 2 & 31, fraction = (bytes[1] & 3) << 8 | bytes[0];
    float magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                                     : ldexpf((float)(fraction + (exponent ? 1024 : 0)), MAX(exponent, 1) - 25);
    return bytes[1] & 0x80 ? -magnitude : magnitude;
}

static int convert_to_text(const struct converting *job, size_t slot, size_t index, struct buf *text,
                           struct error *err) {
    enum physical_conversion conversion = job->leaf->conversion;
    text->len = 0;
    if (conversion == CONVERT_HUGE_DECIMAL) {
        uint8_t room[8];
        struct span bytes = decimal_bytes(job, index, room);
        TRY(check_decimal_size(bytes, err));
        decimal_append_text(text, bytes, job->leaf->scale);
    } else if (conversion == CONVERT_UUID) {
        spell_uuid(text, span_at(job, index).data);
    } else if (conversion == CONVERT_DURATION_TEXT) {
        duration_spell(text, integer_at(job, index), job->leaf->scale);
    } else if (conversion == CONVERT_INTERVAL) {
        const uint8_t *bytes = span_at(job, index).data;
        buf_printf(text, "P%uM%uDT%u.%03uS", load32(bytes), load32(bytes + 4), load32(bytes + 8) / 1000,
                   load32(bytes + 8) % 1000);
    } else {
        spell_time(text, integer_at(job, index), 3 * (int)job->leaf->unit);
    }
    job->place->column->spans[slot] = arena_copy(job->arena, buf_span(text));
    return 0;
}

/* A duration that is no whole number of the wanted unit, or is too many of it, is null and rescued. */
static void count_duration(const struct converting *job, size_t slot, int64_t stored, struct buf *text) {
    struct column *column = job->place->column;
    int128_t scaled = stored * (int128_t)powers_of_ten[job->leaf->wanted_scale];
    column->longs[slot] = (int64_t)(scaled / powers_of_ten[job->leaf->scale]);
    if (column->longs[slot] * (int128_t)powers_of_ten[job->leaf->scale] == scaled)
        return;
    text->len = 0;
    duration_spell(text, stored, job->leaf->scale);
    column->tags[slot] = TAG_NULL;
    rescued_values_add(job->rescued_values, job->place, slot, buf_span(text));
}

static int convert_one(const struct converting *job, size_t slot, size_t index, struct buf *text, struct error *err) {
    struct column *column = job->place->column;
    switch (job->leaf->conversion) {
    case CONVERT_SMALL_INTEGER: {
        int32_t value = column->ints[slot] = (int32_t)integer_at(job, index);
        bool fits = column->type.kind == TYPE_BYTE ? value == (int8_t)value : value == (int16_t)value;
        return fits ? 0 : drop_number(job, slot, index, err);
    }
    case CONVERT_UNSIGNED:
        if (job->leaf->physical == PHYSICAL_INT32)
            column->longs[slot] = (uint32_t)integer_at(job, index);
        else
            column->wides[slot] = (uint64_t)integer_at(job, index);
        return 0;
    case CONVERT_INT96:
        convert_int96(job, slot, span_at(job, index).data);
        return 0;
    case CONVERT_DURATION_COUNT:
        count_duration(job, slot, integer_at(job, index), text);
        return 0;
    case CONVERT_FLOAT16:
        column->floats[slot] = float_of_half(span_at(job, index).data);
        return 0;
    case CONVERT_NULL:
        return error_set(err, ERR_BAD_DATA, "it is damaged: it has a value, although its type allows only nulls");
    default:
        return convert_to_text(job, slot, index, text, err);
    }
}

int convert_values(const struct converting *job, struct error *err) {
    struct column *column = job->place->column;
    if (job->present == 0)
        return 0;
    if (job->leaf->conversion == CONVERT_NONE) {
        expand_values(column->slots, job->physical, physical_slot_size(job->leaf), column->tags, column->length,
                      job->present);
        if (job->suspect && column->type.kind == TYPE_STRING)
            rescued_values_drop_invalid_text(job->rescued_values, job->place);
    } else if (job->leaf->conversion == CONVERT_DECIMAL) {
        TRY(convert_decimals(job, err));
    } else if (job->leaf->conversion == CONVERT_TIMESTAMP) {
        convert_timestamps(job);
    } else {
        AUTO_BUF text = {0};
        for (size_t slot = 0, index = 0; slot < column->length; slot++)
            if (column->tags[slot] != TAG_NULL)
                TRY(convert_one(job, slot, index++, &text, err));
    }
    const char *option = job->leaf->physical == PHYSICAL_INT96 ? "int96RebaseMode" : "datetimeRebaseMode";
    return column->type.kind == TYPE_TIMESTAMP_NTZ ? 0 : julian_rebase_column(column, job->calendar, option, err);
}
