#include "ingest/read/orc/values.h"

#include "ingest/codec/bits.h"
#include "ingest/columnar/expand_nulls.h"

enum { BYTES_PER_ROW = 16, MAX_DECIMAL_SIZE = 19, DICTIONARY_STEP = 4096 };

/* The values that are present, in order. */
static int read_integers(struct orc_column *column, enum orc_stream_kind kind, size_t count, struct buf *scratch,
                         int64_t **values, struct error *err) {
    *values = buf_scratch(scratch, count * sizeof **values);
    return runs_read_integers(&column->streams[kind], *values, count, err);
}

static int damaged(const struct orc_column *column, enum orc_stream_kind kind, struct error *err) {
    return orc_stream_damaged(&column->streams[kind].stream, err);
}

/* Gives the spans their lengths, and adds those to `*total`. */
static int read_lengths(struct orc_batching *batching, struct orc_column *column, struct span *spans, size_t count,
                        uint64_t *total, struct error *err) {
    int64_t *lengths;
    TRY(read_integers(column, ORC_LENGTH, count, &batching->numbers, &lengths, err));
    uint64_t all_bits = 0, sum = 0;
    for (size_t i = 0; i < count; i++) {
        all_bits |= spans[i].len = (size_t)lengths[i];
        sum += spans[i].len;
    }
    *total += sum;
    return all_bits <= INT32_MAX ? 0 : damaged(column, ORC_LENGTH, err);
}

static int read_text(struct orc_column *column, enum orc_stream_kind kind, struct span *spans, size_t count,
                     uint64_t total, bool *suspect, struct error *err) {
    struct span all;
    TRY(orc_stream_take(&column->streams[kind].stream, total, &all, err));
    const uint8_t *at = all.data;
    for (size_t i = 0; i < count; at += spans[i++].len)
        spans[i].data = at;
    *suspect = column->place.column->type.kind == TYPE_STRING && !spans_surely_utf8(spans, count, all);
    return 0;
}

int orc_read_dictionary(struct orc_batching *batching, struct orc_column *column, struct error *err) {
    batching->current = column;
    column->dictionary.len = 0;
    uint64_t total = 0;
    for (uint64_t left = column->dictionary_size, step; left > 0; left -= step) {
        step = MIN(left, DICTIONARY_STEP);
        struct span *spans = (struct span *)buf_reserve(&column->dictionary, step * sizeof *spans);
        TRY(read_lengths(batching, column, spans, step, &total, err));
        TRY(limits_check_block(batching->limits, total + (column->dictionary.len += step * sizeof *spans), err));
    }
    return read_text(column, ORC_DICTIONARY, (struct span *)column->dictionary.data, column->dictionary_size, total,
                     &column->dictionary_suspect, err);
}

static int read_strings(struct orc_batching *batching, struct orc_column *column, struct span *spans, size_t count,
                        bool *suspect, struct error *err) {
    uint64_t total = 0;
    if (!column->has_dictionary) {
        TRY(read_lengths(batching, column, spans, count, &total, err));
        TRY(limits_check_block(batching->limits, batching->size += total, err));
        return read_text(column, ORC_DATA, spans, count, total, suspect, err);
    }
    int64_t *indices;
    TRY(read_integers(column, ORC_DATA, count, &batching->numbers, &indices, err));
    const struct span *dictionary = (const struct span *)column->dictionary.data;
    const uint64_t size = column->dictionary_size;
    for (size_t i = 0; i < count; i++) {
        if ((uint64_t)indices[i] >= size)
            return damaged(column, ORC_DATA, err);
        spans[i] = dictionary[indices[i]];
        total += spans[i].len;
    }
    batching->indexed += total;
    *suspect = column->dictionary_suspect;
    return 0;
}

static int read_small_integers(struct orc_batching *batching, struct orc_column *column, int32_t *out, size_t count,
                               struct error *err) {
    if (column->kind == ORC_BYTE) {
        uint8_t *bytes = buf_scratch(&batching->numbers, count);
        TRY(runs_read_bytes(&column->streams[ORC_DATA], bytes, count, err));
        for (size_t i = 0; i < count; i++)
            out[i] = (bytes[i] ^ 0x80) - 0x80;
        return 0;
    }
    int64_t *values;
    TRY(read_integers(column, ORC_DATA, count, &batching->numbers, &values, err));
    uint64_t half_range = column->kind == ORC_SHORT ? 1U << 15 : 1U << 31, all_bits = 0;
    for (size_t i = 0; i < count; i++) {
        out[i] = (int32_t)values[i];
        all_bits |= (uint64_t)values[i] + half_range;
    }
    return all_bits < 2 * half_range ? 0 : damaged(column, ORC_DATA, err);
}

/* For the kinds whose values need no more than decoding. */
static int read_simple(struct orc_batching *batching, struct orc_column *column, size_t count, struct error *err) {
    struct column *out = column->place.column;
    size_t size = type_slot_size(out->type);
    void *dense = count == out->length ? out->slots : buf_scratch(&batching->dense, count * size);
    struct run_reader *data = &column->streams[ORC_DATA];
    bool suspect = false;
    if (column->kind == ORC_FLOAT || column->kind == ORC_DOUBLE) {
        struct span bytes;
        TRY(orc_stream_take(&data->stream, count * size, &bytes, err));
        expand_values(out->slots, bytes.data, size, out->tags, out->length, count);
        return 0;
    }
    TRY(column->kind == ORC_BOOLEAN ? runs_read_booleans(data, dense, count, err)
        : column->kind == ORC_LONG  ? runs_read_integers(data, dense, count, err)
        : size == sizeof(int32_t)   ? read_small_integers(batching, column, dense, count, err)
                                    : read_strings(batching, column, dense, count, &suspect, err));
    if (dense != out->slots)
        expand_values(out->slots, dense, size, out->tags, out->length, count);
    if (suspect)
        rescued_values_drop_invalid_text(&batching->rescued_values, &column->place);
    return 0;
}

static int read_timestamps(struct orc_batching *batching, struct orc_column *column, size_t count, struct error *err) {
    static const int64_t zeros[8] = {1, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    struct column *out = column->place.column;
    struct writer_zone *zone = column->kind == ORC_TIMESTAMP && batching->zone.rules ? &batching->zone : NULL;
    int64_t *seconds, *coded;
    TRY(read_integers(column, ORC_DATA, count, &batching->dense, &seconds, err));
    TRY(read_integers(column, ORC_SECONDARY, count, &batching->numbers, &coded, err));
    for (size_t slot = 0; slot < out->length; slot++) {
        if (out->tags[slot] == TAG_NULL)
            continue;
        int64_t nanos, second = *seconds++, code = *coded++;
        if (__builtin_mul_overflow(code >> 3, zeros[code & 7], &nanos) || nanos < -999999999 || nanos > 999999999 ||
            second < INT64_MIN / 2 || second > INT64_MAX / 2)
            return damaged(column, ORC_SECONDARY, err);
        second += zone ? zone->epoch : ORC_EPOCH;
        /* Java's writer rounds the seconds of its milliseconds towards zero. */
        second -= second < 0 && nanos > 999999;
        second += zone && out->type.kind == TYPE_TIMESTAMP_NTZ ? writer_zone_offset(zone, second) : 0;
        if (nanos % 1000 == 0 && ABS(second) < INT64_MAX / 2000000)
            out->longs[slot] = second * 1000000 + nanos / 1000;
        else
            rescued_values_set_time(&batching->rescued_values, &column->place, slot, second, nanos);
    }
    return 0;
}

static bool take_decimal(struct span *in, int128_t *value) {
    uint128_t sum = 0;
    uint64_t word = load64(in->data), last_bytes = ~word & UINT64_C(0x8080808080808080);
    size_t len = last_bytes ? (size_t)__builtin_ctzll(last_bytes) / 8 + 1 : 0;
    if (len > 0) {
        /* Without a branch on the length: drop the flags, then close the gaps in three steps. */
        word &= (last_bytes ^ (last_bytes - 1)) & UINT64_C(0x7f7f7f7f7f7f7f7f);
        word = (word & UINT64_C(0x00ff00ff00ff00ff)) | (word & UINT64_C(0xff00ff00ff00ff00)) >> 1;
        word = (word & UINT64_C(0x0000ffff0000ffff)) | (word & UINT64_C(0xffff0000ffff0000)) >> 2;
        sum = (uint32_t)word | word >> 32 << 28;
    } else {
        for (bool more = true; more; more = in->data[len++] >= 0x80) {
            if (len == MAX_DECIMAL_SIZE - 1 && in->data[len] > 3)
                return false;
            sum |= (uint128_t)(in->data[len] & 0x7f) << 7 * len;
        }
    }
    *value = (int128_t)(sum >> 1 ^ -(sum & 1));
    return span_take(in, len, &(struct span){0});
}

/* False if digits would be lost. */
static bool rescale(int128_t *value, int64_t from, int64_t to) {
    for (; from < to; from++)
        if (__builtin_mul_overflow(*value, 10, value))
            return false;
    for (; from > to && *value % 10 == 0; from--)
        *value /= 10;
    return from == to;
}

static int read_decimals(struct orc_batching *batching, struct orc_column *column, size_t count, struct error *err) {
    struct column *out = column->place.column;
    struct orc_stream *data = &column->streams[ORC_DATA].stream;
    int128_t limit = decimal_limit(out->type.precision);
    int64_t *scales;
    TRY(read_integers(column, ORC_SECONDARY, count, &batching->numbers, &scales, err));
    for (size_t slot = 0; slot < out->length; slot++) {
        if (out->tags[slot] == TAG_NULL)
            continue;
        int64_t scale = *scales++;
        int128_t stored;
        TRY(orc_stream_want(data, MAX_DECIMAL_SIZE, err));
        if (!take_decimal(&data->rest, &stored) || scale < -MAX_DECIMAL_SCALE || scale > MAX_DECIMAL_SCALE)
            return damaged(column, ORC_DATA, err);
        int128_t value = stored;
        if ((scale != out->type.scale && !rescale(&value, scale, out->type.scale)) || value >= limit ||
            value <= -limit) {
            uint64_t halves[] = {GUINT64_TO_BE((uint64_t)(stored >> 64)), GUINT64_TO_BE((uint64_t)stored)};
            struct span bytes = {(const uint8_t *)halves, sizeof halves};
            rescued_values_drop_decimal(&batching->rescued_values, &column->place, slot, bytes, (int)scale);
        } else if (out->type.precision > DECIMAL_NARROW_PRECISION) {
            out->wides[slot] = value;
        } else {
            out->longs[slot] = (int64_t)value;
        }
    }
    return 0;
}

static int read_entries(struct orc_batching *batching, struct orc_column *column, size_t count, struct error *err) {
    struct column *out = column->place.column;
    int64_t *lengths;
    uint64_t total = 0;
    TRY(read_integers(column, ORC_LENGTH, count, &batching->numbers, &lengths, err));
    for (size_t slot = 0; slot < out->length; slot++) {
        uint64_t length = out->tags[slot] == TAG_NULL ? 0 : (uint64_t)*lengths++;
        if (length > INT32_MAX)
            return damaged(column, ORC_LENGTH, err);
        out->offsets[slot + 1] = (uint32_t)(total += length);
    }
    for (size_t i = 0; i < column->child_count; i++) {
        TRY(orc_read_column(batching, column->children[i], total, NULL, err));
        TRY(place_check_keys(&column->children[i]->place, err));
    }
    return 0;
}

static int read_union(struct orc_batching *batching, struct orc_column *column, size_t count, struct error *err) {
    const struct column *out = column->place.column;
    uint8_t *branches = buf_scratch(&column->branches, 2 * out->length), *chosen = branches + out->length;
    TRY(runs_read_bytes(&column->streams[ORC_DATA], chosen, count, err));
    for (size_t i = 0; i < count; i++)
        if (chosen[i] >= column->child_count)
            return damaged(column, ORC_DATA, err);
    expand_values(branches, chosen, 1, out->tags, out->length, count);
    for (size_t branch = 0; branch < column->child_count; branch++) {
        for (size_t row = 0; row < out->length; row++)
            chosen[row] = out->tags[row] != TAG_NULL && branches[row] == branch;
        TRY(orc_read_column(batching, column->children[branch], out->length, chosen, err));
    }
    return 0;
}

static int read_tags(struct orc_batching *batching, struct orc_column *column, const uint8_t *parent_tags,
                     struct error *err) {
    struct column *out = column->place.column;
    if (!parent_tags && !column->has_nulls)
        memset(out->tags, TAG_VALUE, out->length);
    else if (!parent_tags)
        return runs_read_booleans(&column->streams[ORC_PRESENT], out->tags, out->length, err);
    else
        memcpy(out->tags, parent_tags, out->length);
    if (!column->has_nulls)
        return 0;
    size_t count = count_tags(parent_tags, out->length);
    uint8_t *flags = buf_scratch(&batching->dense, count);
    TRY(runs_read_booleans(&column->streams[ORC_PRESENT], flags, count, err));
    expand_values(out->tags, flags, 1, parent_tags, out->length, count);
    return 0;
}

int orc_read_column(struct orc_batching *batching, struct orc_column *column, size_t rows, const uint8_t *parent_tags,
                    struct error *err) {
    struct column *out = column->place.column;
    batching->current = column;
    TRY(limits_check_block(batching->limits, batching->size += rows * BYTES_PER_ROW, err));
    column_reserve(out, rows);
    out->length = rows;
    TRY(read_tags(batching, column, parent_tags, err));
    size_t count = count_tags(out->tags, rows);
    switch (column->kind) {
    case ORC_STRUCT:
        for (size_t i = 0; i < column->child_count; i++)
            TRY(orc_read_column(batching, column->children[i], rows, count < rows ? out->tags : NULL, err));
        return 0;
    case ORC_UNION:
        return read_union(batching, column, count, err);
    case ORC_LIST:
    case ORC_MAP:
        return read_entries(batching, column, count, err);
    case ORC_DECIMAL:
        return read_decimals(batching, column, count, err);
    case ORC_TIMESTAMP:
    case ORC_INSTANT:
        TRY(read_timestamps(batching, column, count, err));
        break;
    default:
        TRY(read_simple(batching, column, count, err));
    }
    return column->kind == ORC_LONG ? 0 : julian_rebase_column(out, batching->calendar, "datetimeRebaseMode", err);
}
