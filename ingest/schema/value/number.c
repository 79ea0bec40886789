#include "ingest/schema/value/number.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

const struct number_style plain_number_style = {.point = '.', .group_marks = (const char *const[]){NULL}};

enum { MIN_POWER = -330, GREATEST_POWER = 308, LIMBS = 24, LARGEST_EXPONENT = 1 << 29 };

/* A power of ten, rounded down to `mantissa` * 2^`exponent` with the mantissa's top bit set. */
static struct binary_power {
    uint128_t mantissa;
    int exponent;
} binary_powers[GREATEST_POWER - MIN_POWER + 1];

static struct binary_power leading_bits(const uint64_t *limbs, int exponent) {
    int top = LIMBS - 1;
    while (!limbs[top])
        top--;
    int shift = __builtin_clzll(limbs[top]);
    uint128_t mantissa = ((uint128_t)limbs[top] << 64 | limbs[top - 1]) << shift;
    return (struct binary_power){mantissa | (uint128_t)limbs[top - 2] << shift >> 64,
                                 exponent + 64 * (top - 1) - shift};
}

static void compute_binary_powers(void) {
    uint64_t up[LIMBS] = {[2] = 1}, down[LIMBS] = {[LIMBS - 1] = 1};
    for (int power = 0; power <= GREATEST_POWER; power++) {
        binary_powers[power - MIN_POWER] = leading_bits(up, -128);
        uint128_t carry = 0;
        for (int i = 0; i < LIMBS; i++, carry >>= 64)
            up[i] = (uint64_t)(carry += (uint128_t)up[i] * 10);
    }
    for (int power = -1; power >= MIN_POWER; power--) {
        uint128_t rest = 0;
        for (int i = LIMBS - 1; i >= 0; i--, rest %= 10)
            down[i] = (uint64_t)((rest = rest << 64 | down[i]) / 10);
        binary_powers[power - MIN_POWER] = leading_bits(down, -64 * (LIMBS - 1));
    }
}

bool nearest_double(uint64_t digits, int exponent, double *nearest, bool *holds) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (exponent < MIN_POWER || exponent > GREATEST_POWER)
        return false;
    pthread_once(&once, compute_binary_powers);
    const struct binary_power *power = &binary_powers[exponent - MIN_POWER];
    int zeros = __builtin_clzll(digits);
    uint128_t factor = digits << zeros;
    /* The true product is less than 3 above this one. */
    uint128_t product = factor * (uint64_t)(power->mantissa >> 64) + (factor * (uint64_t)power->mantissa >> 64);
    int spare = !(product >> 127);
    product <<= spare;
    const uint128_t half = (uint128_t)1 << (127 - DBL_MANT_DIG);
    uint128_t rest = product & (2 * half - 1);
    int biased = power->exponent + 64 + 127 - zeros - spare + DBL_MAX_EXP - 1;
    if (rest - (half - 8) <= 8 || biased < 1 || biased >= 2 * DBL_MAX_EXP - 2)
        return false;
    /* The mantissa's leading bit adds the missing 1 to the exponent, and rounding carries into it. */
    uint64_t bits =
        ((uint64_t)(biased - 1) << (DBL_MANT_DIG - 1)) + (uint64_t)(product >> (128 - DBL_MANT_DIG)) + (rest > half);
    memcpy(nearest, &bits, sizeof bits);

    /* The digits come back if the double is within half a unit of the last one. */
    double error = (double)(int64_t)((rest > half ? 2 * half - rest : rest) >> 16);
    double halves = error * (double)digits * 2 / ((double)(int64_t)(product >> 65) * 0x1p49);
    *holds = halves < 1;
    return fabs(halves - 1) > 1e-9;
}

struct digit_scan {
    const uint8_t *at, *end;
    int64_t zeros; /* those read since the last digit that was kept */
};

static bool scan_takes(struct digit_scan *scan, uint8_t byte) {
    bool found = scan->at < scan->end && *scan->at == byte;
    scan->at += found;
    return found;
}

static int64_t scan_digits(struct digit_scan *scan, struct number *number) {
    const uint8_t *start = scan->at;
    for (; scan->at < scan->end && g_ascii_isdigit(*scan->at); scan->at++) {
        if (*scan->at == '0') {
            scan->zeros += number->count > 0;
            continue;
        }
        for (; scan->zeros && number->count < KEPT_DIGITS - 1; scan->zeros--)
            number->digits[number->count++] = '0';
        if (number->count < KEPT_DIGITS)
            number->digits[number->count++] = (char)*scan->at;
        else
            scan->zeros++;
    }
    return scan->at - start;
}

static bool scan_mark(struct digit_scan *scan, const char *const *marks) {
    for (const char *const *mark = marks; *mark; mark++) {
        size_t len = strlen(*mark);
        if ((size_t)(scan->end - scan->at) > len && memcmp(scan->at, *mark, len) == 0) {
            scan->at += len;
            return true;
        }
    }
    return false;
}

/* The count of digits before the point, or -1 if they are grouped wrongly. */
static int64_t scan_whole_part(struct digit_scan *scan, const struct number_style *style, struct number *number) {
    bool zero_first = scan->at < scan->end && *scan->at == '0';
    int64_t total = scan_digits(scan, number), group = total;
    number->like_code |= zero_first && total > 1;
    while (scan_mark(scan, style->group_marks)) {
        int least = number->groups++ == 0 ? 1 : style->pairs ? 2 : 3;
        if (zero_first || group < least || group > 3)
            return -1;
        total += group = scan_digits(scan, number);
    }
    return number->groups && group != 3 ? -1 : total;
}

static bool scan_exponent(struct digit_scan *scan, bool after_point, struct number *number, int64_t *exponent) {
    if (!scan_takes(scan, 'e') && !scan_takes(scan, 'E'))
        return true;
    bool negative = scan_takes(scan, '-'), has_sign = negative || scan_takes(scan, '+');
    const uint8_t *start = scan->at;
    for (; scan->at < scan->end && g_ascii_isdigit(*scan->at); scan->at++)
        *exponent = MIN(*exponent * 10 + (*scan->at - '0'), LARGEST_EXPONENT);
    *exponent = negative ? -*exponent : *exponent;
    number->integer = false;
    number->like_code |= !after_point && !has_sign;
    return scan->at > start;
}

bool number_read(struct span text, const struct number_style *style, struct number *number) {
    if (text.len == 0 || text.len >= LARGEST_EXPONENT / 2)
        return false;
    struct digit_scan scan = {text.data, text.data + text.len, 0};
    number->count = number->groups = 0;
    static const char *const minus_signs[] = {"-", "\u2212", NULL};
    number->negative = scan_mark(&scan, minus_signs);
    number->like_code = !number->negative && scan_takes(&scan, '+');
    /* Ledgers and mainframes put the sign last. */
    if (scan.at == text.data && scan.end[-1] == '-') {
        number->negative = number->like_code = true;
        scan.end--;
    }
    int64_t whole = scan_whole_part(&scan, style, number), exponent = 0;
    bool has_point = scan_takes(&scan, style->point);
    int64_t places = has_point ? scan_digits(&scan, number) : 0;
    number->integer = !has_point;
    number->like_code |= has_point && places == 0;
    if (whole < 0 || whole + places == 0 || !scan_exponent(&scan, has_point, number, &exponent) || scan.at != scan.end)
        return false;
    number->digits[number->count] = 0;
    number->exponent = number->count ? (int)(exponent - places + scan.zeros) : 0;
    number->scale = number->integer ? 0 : (int)MAX(places - exponent, 1);
    return true;
}

static uint128_t digits_value(const struct number *number) {
    uint128_t value = 0;
    for (int i = 0; i < number->count; i++)
        value = value * 10 + (unsigned)(number->digits[i] - '0');
    return value;
}

bool number_to_unscaled(const struct number *number, int precision, int scale, int128_t *unscaled) {
    int shift = number->count ? number->exponent + scale : 0;
    if (shift < 0 || number->count + shift > precision)
        return false;
    int128_t magnitude = (int128_t)(digits_value(number) * wide_power_of_ten(shift));
    *unscaled = number->negative ? -magnitude : magnitude;
    return true;
}

enum { NUMBER_TEXT_SIZE = KEPT_DIGITS + 32 };

/* With no point in it, so that the C library's locale does not matter. */
static const char *library_spelling(const struct number *number, char text[static NUMBER_TEXT_SIZE]) {
    snprintf(text, NUMBER_TEXT_SIZE, "%se%d", number->digits, number->exponent);
    return text;
}

static bool prints_back(const struct number *number, double magnitude) {
    char text[NUMBER_TEXT_SIZE];
    snprintf(text, sizeof text, "%.*e", number->count - 1, magnitude);
    const char *exponent = strchr(text, 'e');
    size_t places = (size_t)number->count - 1;
    return exponent && text[0] == number->digits[0] && memcmp(exponent - places, number->digits + 1, places) == 0;
}

bool number_to_double(const struct number *number, double *nearest, bool *holds) {
    double magnitude = 0;
    *holds = true;
    if (number->count > WORD_DIGITS ||
        (number->count && !nearest_double((uint64_t)digits_value(number), number->exponent, &magnitude, holds))) {
        char text[NUMBER_TEXT_SIZE];
        magnitude = strtod(library_spelling(number, text), NULL);
        *holds = prints_back(number, magnitude);
    }
    *nearest = number->negative ? -magnitude : magnitude;
    return isfinite(magnitude) && (magnitude != 0 || number->count == 0);
}

bool number_to_float(const struct number *number, float *nearest, bool *holds) {
    double wide;
    bool double_holds;
    if (!number_to_double(number, &wide, &double_holds))
        return false;
    uint64_t bits;
    memcpy(&bits, &wide, sizeof bits);
    const uint64_t half = UINT64_C(1) << (DBL_MANT_DIG - FLT_MANT_DIG - 1);
    bool normal = number->count == 0 || (fabs(wide) > FLT_MIN && fabs(wide) < FLT_MAX);
    char text[NUMBER_TEXT_SIZE];
    /* Rounding twice goes wrong only when the double lies halfway between two floats. */
    float magnitude =
        normal && (bits & (2 * half - 1)) != half ? (float)fabs(wide) : strtof(library_spelling(number, text), NULL);
    *nearest = number->negative ? -magnitude : magnitude;
    if (holds)
        *holds = (normal && number->count <= FLT_DIG) || prints_back(number, magnitude);
    return isfinite(magnitude) && (magnitude != 0 || number->count == 0);
}
