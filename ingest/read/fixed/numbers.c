#include "ingest/read/fixed/numbers.h"

#include <math.h>

static const char PLUS_PUNCHES[] = "{ABCDEFGHI", MINUS_PUNCHES[] = "}JKLMNOPQR";

/* The digit under a sign, or -1. Micro Focus writes a negative digit as p to y. */
static int unpunch(uint8_t byte, bool *negative) {
    const char *plus = byte ? strchr(PLUS_PUNCHES, byte) : NULL, *minus = byte ? strchr(MINUS_PUNCHES, byte) : NULL;
    *negative = !plus;
    return plus                         ? (int)(plus - PLUS_PUNCHES)
           : minus                      ? (int)(minus - MINUS_PUNCHES)
           : byte >= 'p' && byte <= 'y' ? byte - 'p'
                                        : -1;
}

static bool push_digit(const struct fixed_field *field, uint128_t *magnitude, int digit) {
    /* The first test keeps the product within 128 bits. */
    return *magnitude <= (uint128_t)-1 / 16 && (*magnitude = *magnitude * 10 + (unsigned)digit) < field->bound;
}

bool fixed_parse_digits(const struct fixed_field *field, struct span text, int128_t *value) {
    uint128_t magnitude = 0;
    bool negative = false, has_sign = false;
    size_t digits = 0, before_point = SIZE_MAX;
    uint64_t start = 0;
    /* The field's length keeps these within its bound. */
    for (; digits < MIN(text.len, DECIMAL_NARROW_PRECISION) && (uint8_t)(text.data[digits] - '0') < 10; digits++)
        start = start * 10 + (text.data[digits] - '0');
    magnitude = start;
    for (size_t i = digits; i < text.len; i++) {
        uint8_t byte = text.data[i];
        int digit = g_ascii_isdigit(byte) ? byte - '0' : -1;
        if (digit < 0 && byte == '.' && before_point == SIZE_MAX) {
            before_point = digits;
        } else if (digit < 0 && !(byte == ' ' && has_sign && digits == 0)) {
            bool may_lead = i == 0 && field->sign != SIGN_TRAILING;
            bool may_trail = i + 1 == text.len && field->sign != SIGN_LEADING;
            if (has_sign || !(may_lead || may_trail))
                return false;
            has_sign = true;
            negative = byte == '-';
            if (byte != '-' && byte != '+' && (field->kind != FIXED_ZONED || (digit = unpunch(byte, &negative)) < 0))
                return false;
        }
        if (digit >= 0 && !push_digit(field, &magnitude, digit))
            return false;
        digits += digit >= 0;
    }
    /* A written point overrules the implied one. */
    size_t decimals = before_point == SIZE_MAX ? field->type.scale : digits - before_point;
    for (; decimals < field->type.scale; decimals++)
        if (!push_digit(field, &magnitude, 0))
            return false;
    *value = negative ? -(int128_t)magnitude : (int128_t)magnitude;
    return digits > 0 && decimals == field->type.scale;
}

static uint64_t read_bits(const struct fixed_field *field, const uint8_t *bytes) {
    uint64_t bits = 0;
    for (size_t i = 0; i < field->len; i++)
        bits = bits << 8 | bytes[field->is_little_endian ? field->len - 1 - i : i];
    return bits;
}

double fixed_parse_float(const struct fixed_field *field, const uint8_t *bytes) {
    union {
        uint64_t bits;
        double wide;
    } whole = {read_bits(field, bytes)};
    union {
        uint32_t bits;
        float narrow;
    } half = {(uint32_t)whole.bits};
    if (field->kind == FIXED_IEEE_FLOAT)
        return field->len == sizeof half ? half.narrow : whole.wide;
    /* A sign, a power of 16 from -64 up, and a fraction. */
    int fraction_bits = 8 * ((int)field->len - 1);
    double size =
        ldexp((double)(whole.bits & ((1ULL << fraction_bits) - 1)), 4 * ((bytes[0] & 0x7f) - 64) - fraction_bits);
    return bytes[0] < 0x80 ? size : -size;
}

bool fixed_parse_bytes(const struct fixed_field *field, const uint8_t *bytes, int128_t *value) {
    if (field->kind == FIXED_BINARY) {
        *value = read_bits(field, bytes);
        if (field->sign != SIGN_NONE && *value >> (8 * field->len - 1))
            *value -= (int128_t)1 << (8 * field->len);
        return true;
    }
    int128_t magnitude = 0;
    for (size_t i = 0; i < 2 * field->len - 1; i++) {
        int digit = i % 2 ? bytes[i / 2] & 15 : bytes[i / 2] >> 4;
        if (digit > 9)
            return false;
        magnitude = magnitude * 10 + digit;
    }
    int sign = bytes[field->len - 1] & 15;
    *value = sign == 0xd || sign == 0xb ? -magnitude : magnitude;
    return sign > 9;
}

uint8_t fixed_zoned_from_ebcdic(uint8_t byte) {
    int zone = byte >> 4, digit = byte & 15;
    if (zone >= 0xa && digit <= 9)
        return zone == 0xf ? '0' + digit : zone == 0xd || zone == 0xb ? MINUS_PUNCHES[digit] : PLUS_PUNCHES[digit];
    return byte == 0x40 || byte == 0 ? ' ' : byte == 0x4e ? '+' : byte == 0x60 ? '-' : byte == 0x4b ? '.' : '?';
}
