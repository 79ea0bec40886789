/* Numbers from text, exactly. A short number in its plainest spelling is read a word at a time; any other goes through
 * `struct number`, which keeps every digit that could matter. */
#pragma once

#include "ingest/column/powers.h"
#include "ingest/simd/plain.h"

enum {
    DOUBLE_DIGITS = 15, /* always survive a double */
    KEPT_DIGITS = 800,  /* no later digit can change which double is nearest, beyond being zero or not */
};

/* digits / 10^scale. */
struct short_number {
    uint64_t digits;
    unsigned scale, whole_digits;
    bool negative;
};

/* The last `count` (1 to 8) bytes of a word hold the digits' values; the bytes before them are zero. */
static inline uint64_t digit_word(const uint8_t *text, size_t count) {
    return (plain_word(text) ^ PLAIN_EACH_BYTE('0')) << (64 - 8 * count);
}

/* The top bit of each byte that is no digit. A carry may mark the byte after such a one too. */
static inline uint64_t non_digits(uint64_t word) {
    return ((word + PLAIN_EACH_BYTE(0x76)) | word) & PLAIN_EACH_BYTE(0x80);
}

static inline uint64_t digit_word_value(uint64_t word) {
    word = (word * (10 << 8 | 1)) >> 8 & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * (100 << 16 | 1)) >> 16 & UINT64_C(0x0000ffff0000ffff);
    return (word * (UINT64_C(10000) << 32 | 1)) >> 32;
}

/* Appends `count` digits, one or more, to `*value`. */
static inline bool read_digits(const uint8_t *text, size_t count, uint64_t *value) {
    size_t head = (count - 1) % 8 + 1;
    uint64_t word = digit_word(text, head), strays = non_digits(word);
    *value = *value * powers_of_ten[head] + digit_word_value(word);
    for (size_t at = head; at < count; at += 8) {
        word = digit_word(text + at, 8);
        strays |= non_digits(word);
        *value = *value * powers_of_ten[8] + digit_word_value(word);
    }
    return !strays;
}

/* Without a branch on where the point is, or on whether there is one. */
static inline bool read_one_word(const uint8_t *text, size_t len, uint8_t point, struct short_number *number) {
    uint64_t word = digit_word(text, len), stray = non_digits(word), unit = stray >> 7;
    uint64_t before = unit - (unit != 0), point_byte = unit * 0xff;
    number->digits = digit_word_value((word & ~(before | point_byte)) | (word & before) << 8);
    number->scale = 7 - (unsigned)__builtin_ctzll(stray | UINT64_C(1) << 63) / 8;
    number->whole_digits = (unsigned)len - number->scale - (unit != 0);
    return !((stray & (stray - 1)) | stray >> 63 | ((word & point_byte) ^ unit * (point ^ '0')));
}

static inline bool read_several_words(const uint8_t *text, size_t len, uint8_t point, struct short_number *number) {
    size_t whole = 0;
    uint64_t stray;
    while (!(stray = non_digits(digit_word(text + whole, 8))) && whole + 8 < len)
        whole += 8;
    whole = stray ? MIN(len, whole + (size_t)__builtin_ctzll(stray) / 8) : len;
    number->digits = 0;
    number->whole_digits = (unsigned)whole;
    number->scale = whole < len ? (unsigned)(len - whole - 1) : 0;
    if (whole == 0 || whole + number->scale > WORD_DIGITS + (text[0] == '0') ||
        !read_digits(text, whole, &number->digits))
        return false;
    return whole == len ||
           (text[whole] == point && number->scale && read_digits(text + whole + 1, number->scale, &number->digits));
}

/* An optional minus, no leading zero, at most WORD_DIGITS digits and at most one point, with a digit after it. */
static inline __attribute__((always_inline)) bool short_number_read(struct span text, uint8_t point,
                                                                    struct short_number *number) {
    if (text.len == 0)
        return false;
    number->negative = text.data[0] == '-';
    const uint8_t *first = text.data + number->negative;
    size_t len = text.len - number->negative;
    if (!(len - 1 < 8 ? read_one_word(first, len, point, number)
                      : len - 1 <= WORD_DIGITS + 1 && read_several_words(first, len, point, number)))
        return false;
    bool zero_first = first[0] == '0';
    number->whole_digits -= zero_first;
    return !(zero_first & (number->whole_digits != 0));
}

/* The double nearest to digits * 10^exponent, for digits above 0. False where that takes more than 128 bits to tell.
 * `*holds`: printing that double with as many digits gives them back. */
bool nearest_double(uint64_t digits, int exponent, double *nearest, bool *holds);

/* How a locale writes numbers. */
struct number_style {
    uint8_t point;
    const char *const *group_marks; /* NULL-terminated */
    bool pairs;                     /* groups of two may come before the last three digits, as in India */
};

extern const struct number_style plain_number_style;

/* digits * 10^exponent. */
struct number {
    char digits[KEPT_DIGITS + 1]; /* no zero at either end; none for zero */
    int count, exponent;
    int scale; /* the places after the point as written, zeros too; at least 1 unless `integer` */
    int groups;
    bool negative;
    bool integer;   /* written with neither point nor exponent */
    bool like_code; /* 007, +44, 12E3, 5. or 5-: the spelling may mean something that the value does not */
};

bool number_read(struct span text, const struct number_style *style, struct number *number);
/* The digits before the point. */
static inline int number_whole_digits(const struct number *number) {
    return number->count ? MAX(number->count + number->exponent, 0) : 0;
}
/* The number * 10^scale, if that is whole and has at most `precision` digits. */
bool number_to_unscaled(const struct number *number, int precision, int scale, int128_t *unscaled);
/* These round correctly, and are false on overflow or when all of the value would be lost. The second may be
 * spared the cost of `holds` with NULL. */
bool number_to_double(const struct number *number, double *nearest, bool *holds);
bool number_to_float(const struct number *number, float *nearest, bool *holds);
