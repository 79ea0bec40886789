/* The tuned path: a loop per type that reads the common spellings, and leaves each other value to parse_value. */
#include "ingest/schema/value/parse.h"

#include "ingest/schema/value/numbers_avx2.h"

#include <float.h>

#define INLINE static inline __attribute__((always_inline))

/* What a loop needs of the type and the notation, in registers. */
struct parse_target {
    struct type type;
    uint8_t cell_point;
    bool rounds;
    bool listed; /* only the rows that are on a list are to be read */
    size_t row_count;
};

typedef bool quick_reader(struct parse_target target, uint8_t tag, struct span text, void *slots, size_t row);

INLINE bool quick_number(struct parse_target target, uint8_t tag, struct span text, struct short_number *number) {
    return (tag == TAG_VALUE || tag == TAG_NUMBER) &&
           short_number_read(text, tag == TAG_VALUE ? target.cell_point : '.', number);
}

INLINE int64_t with_sign(uint64_t magnitude, bool negative) {
    return (int64_t)((magnitude ^ -(uint64_t)negative) + negative);
}

INLINE bool quick_integer(uint8_t tag, struct span text, uint64_t largest, int64_t *value) {
    if ((tag != TAG_VALUE && tag != TAG_NUMBER) || text.len == 0)
        return false;
    bool negative = text.data[0] == '-';
    const uint8_t *first = text.data + negative;
    size_t len = text.len - negative;
    uint64_t digits = 0;
    if (len - 1 >= WORD_DIGITS || !read_digits(first, len, &digits))
        return false;
    *value = with_sign(digits, negative);
    return (digits <= largest) & ((first[0] != '0') | (len == 1));
}

INLINE bool quick_long(G_GNUC_UNUSED struct parse_target target, uint8_t tag, struct span text, void *slots,
                       size_t row) {
    return quick_integer(tag, text, INT64_MAX, (int64_t *)slots + row);
}

INLINE bool quick_int(struct parse_target target, uint8_t tag, struct span text, void *slots, size_t row) {
    int64_t value;
    if (!quick_integer(tag, text, (uint64_t)largest_integer(target.type.kind), &value))
        return false;
    ((int32_t *)slots)[row] = (int32_t)value;
    return true;
}

INLINE bool quick_decimal(struct parse_target target, uint8_t tag, struct span text, void *slots, size_t row) {
    struct short_number number;
    struct type type = target.type;
    if (!quick_number(target, tag, text, &number) || type.scale - number.scale > WORD_DIGITS ||
        number.whole_digits + type.scale > type.precision)
        return false;
    uint64_t factor = powers_of_ten[type.scale - number.scale];
    if (type.precision <= DECIMAL_NARROW_PRECISION) {
        ((int64_t *)slots)[row] = with_sign(number.digits * factor, number.negative);
    } else {
        int128_t magnitude = (int128_t)((uint128_t)number.digits * factor);
        ((int128_t *)slots)[row] = number.negative ? -magnitude : magnitude;
    }
    return true;
}

INLINE bool quick_double(struct parse_target target, uint8_t tag, struct span text, void *slots, size_t row) {
    struct short_number number;
    if (!quick_number(target, tag, text, &number))
        return false;
    double magnitude;
    if (G_LIKELY(number.digits < powers_of_ten[DOUBLE_DIGITS])) {
        /* Both are exact, so the quotient is rounded once. */
        magnitude = (double)(int64_t)number.digits / double_powers_of_ten[number.scale];
    } else {
        double nearest;
        bool holds;
        if (!nearest_double(number.digits, -(int)number.scale, &nearest, &holds) || !(holds || target.rounds))
            return false;
        magnitude = nearest;
    }
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    bits |= (uint64_t)number.negative << 63;
    memcpy((double *)slots + row, &bits, sizeof bits);
    return true;
}

INLINE bool quick_float(struct parse_target target, uint8_t tag, struct span text, void *slots, size_t row) {
    enum { EXACT_FLOAT_POWERS = 10 };
    struct short_number number;
    uint64_t limit = target.rounds ? 1U << FLT_MANT_DIG : powers_of_ten[FLT_DIG];
    if (!quick_number(target, tag, text, &number) || number.digits >= limit || number.scale > EXACT_FLOAT_POWERS)
        return false;
    float magnitude = (float)(int32_t)number.digits / (float)double_powers_of_ten[number.scale];
    ((float *)slots)[row] = number.negative ? -magnitude : magnitude;
    return true;
}

INLINE bool quick_boolean(G_GNUC_UNUSED struct parse_target target, uint8_t tag, struct span text, void *slots,
                          size_t row) {
    if ((tag != TAG_VALUE && tag != TAG_BOOLEAN) || text.len - 4 > 1)
        return false;
    bool truth = text.len == 4;
    uint64_t wanted = plain_word((const uint8_t *)"truefalse\0\0\0" + 4 * (text.len - 4));
    ((uint8_t *)slots)[row] = truth;
    return ((plain_word(text.data) | PLAIN_EACH_BYTE(0x20)) ^ wanted) << (64 - 8 * text.len) == 0;
}

INLINE bool quick_date(G_GNUC_UNUSED struct parse_target target, uint8_t tag, struct span text, void *slots,
                       size_t row) {
    return tag <= TAG_STRING && text.len == ISO_DATE_END && read_iso_date(text.data, (int32_t *)slots + row);
}

/* Only where a time without a zone is in UTC. */
INLINE bool quick_timestamp(struct parse_target target, uint8_t tag, struct span text, void *slots, size_t row) {
    struct written_time moment;
    if (tag > TAG_STRING)
        return false;
    if (text.len == ISO_SECONDS_END ||
        (text.len == ISO_SECONDS_END + 1 && text.data[ISO_SECONDS_END] == 'Z' && target.type.kind == TYPE_TIMESTAMP)) {
        int32_t day;
        int64_t clock;
        uint8_t separator = text.data[ISO_DATE_END];
        if (!read_iso_date(text.data, &day) || !read_iso_clock(text.data + ISO_DATE_END + 1, &clock))
            return false;
        ((int64_t *)slots)[row] = day * G_TIME_SPAN_DAY + clock;
        return separator == 'T' || separator == ' ';
    }
    if (!read_iso_moment(text, &moment))
        return false;
    ((int64_t *)slots)[row] = moment.day * G_TIME_SPAN_DAY + moment.clock - moment.offset * G_TIME_SPAN_SECOND;
    return !moment.too_fine && !moment.zone_name.len && moment.day > FIRST_DAY && moment.day < LAST_DAY &&
           !(moment.has_offset && target.type.kind == TYPE_TIMESTAMP_NTZ);
}

INLINE bool quick_nothing(G_GNUC_UNUSED struct parse_target target, G_GNUC_UNUSED uint8_t tag,
                          G_GNUC_UNUSED struct span text, G_GNUC_UNUSED void *slots, G_GNUC_UNUSED size_t row) {
    return false;
}

/* Lists the rows that are left for parse_value. */
INLINE size_t read_quickly(quick_reader *read, struct parse_target target, const struct column *from, struct column *to,
                           uint32_t *left) {
    const uint8_t *tags = from->tags;
    const struct span *spans = from->spans;
    void *slots = to->slots;
    size_t count = 0;
    for (size_t i = 0; i < target.row_count; i++) {
        size_t row = target.listed ? left[i] : i;
        if (tags[row] != TAG_NULL && G_UNLIKELY(!read(target, tags[row], spans[row], slots, row)))
            left[count++] = (uint32_t)row;
    }
    return count;
}

/* Lists the rows that have a value, and gives up as soon as they prove not to be few. */
static bool list_if_sparse(const struct column *column, uint32_t *rows, size_t *row_count) {
    enum { SPARSENESS = 8, HEAD_START = 4 };
    size_t count = 0;
    for (size_t row = 0; row < column->length; row += sizeof(uint64_t)) {
        uint64_t present = plain_word(column->tags + row) & PLAIN_EACH_BYTE(TAG_VALUE);
        for (size_t at; present && (at = row + (size_t)__builtin_ctzll(present) / 8) < column->length;
             present &= present - 1)
            rows[count++] = (uint32_t)at;
        if (count > HEAD_START + row / SPARSENESS)
            return false;
    }
    *row_count = count;
    return true;
}

static size_t read_common_spellings(const struct notation *notation, enum footing footing, const struct column *from,
                                    struct column *to, uint32_t *left) {
    struct parse_target target = {to->type, notation->locale.numbers.point, footing == FOOTING_DECLARED, false,
                                  to->length};
    target.listed = list_if_sparse(to, left, &target.row_count) ||
                    numbers_read_avx2(from, to, target.cell_point, left, &target.row_count);
    switch (to->type.kind) {
    case TYPE_BOOLEAN:
        return read_quickly(quick_boolean, target, from, to, left);
    case TYPE_BYTE:
    case TYPE_SHORT:
    case TYPE_INT:
        return read_quickly(quick_int, target, from, to, left);
    case TYPE_LONG:
        return read_quickly(quick_long, target, from, to, left);
    case TYPE_FLOAT:
        return read_quickly(quick_float, target, from, to, left);
    case TYPE_DOUBLE:
        return read_quickly(quick_double, target, from, to, left);
    case TYPE_DECIMAL:
        return read_quickly(quick_decimal, target, from, to, left);
    case TYPE_DATE:
        if (!notation->date)
            return read_quickly(quick_date, target, from, to, left);
        break;
    default:
        if (!notation->date && !notation->timestamp && !notation->timestamp_ntz && !notation->zone)
            return read_quickly(quick_timestamp, target, from, to, left);
    }
    return read_quickly(quick_nothing, target, from, to, left);
}

/* Any tag but TAG_NULL becomes TAG_VALUE, eight at a time. */
static void copy_presence(const uint8_t *from, uint8_t *to, size_t rows) {
    size_t row = 0;
    for (uint64_t tags; row + sizeof tags <= rows; row += sizeof tags) {
        memcpy(&tags, from + row, sizeof tags);
        tags = (tags | tags >> 1 | tags >> 2) & PLAIN_EACH_BYTE(TAG_VALUE);
        memcpy(to + row, &tags, sizeof tags);
    }
    for (; row < rows; row++)
        to[row] = from[row] == TAG_NULL ? TAG_NULL : TAG_VALUE;
}

size_t parse_column(struct value_parser *parser, enum footing footing, const struct column *from, struct column *to,
                    uint32_t *misfits) {
    copy_presence(from->tags, to->tags, to->length);
    size_t left = read_common_spellings(&parser->notation, footing, from, to, misfits), count = 0;
    size_t slot_size = type_slot_size(to->type);
    for (size_t i = 0; i < left; i++) {
        uint32_t row = misfits[i];
        struct json_value value = {from->tags[row], from->spans[row]};
        enum fit fit = parse_value(parser, to->type, footing, value, (uint8_t *)to->slots + row * slot_size);
        if (fit == FIT_NONE || fit == FIT_BLANK)
            to->tags[row] = TAG_NULL;
        if (fit == FIT_NONE || fit == FIT_ROUGH)
            misfits[count++] = row;
    }
    return count;
}
