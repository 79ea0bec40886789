#include "ingest/schema/value/numbers_avx2.h"

#include "ingest/schema/value/parse.h"
#include "ingest/simd/simd.h"

#ifdef __x86_64__

#define VECTOR SIMD_TARGET SIMD_INLINE
#define EACH(value) _mm256_set1_epi64x((long long)(value))
#define IS_ZERO(lanes) _mm256_cmpeq_epi64(lanes, _mm256_setzero_si256())

enum { QUAD = 4, LONGEST = 16, BLOCK = 16 /* quads */ };

/* A row's text, in two words of digits' values. The first byte is the lowest. */
struct words {
    __m256i first, second;
};

/* Each 64-bit lane is one row. A mask has all of a lane's bits set, or none. */
struct quad {
    __m256i present, valid, negative, token; /* masks; the last is for JSON's numbers */
    struct words words;
    __m256i len, digits, scale;
};

VECTOR struct words load_words(__m256i addresses) {
    const __m128i *text[QUAD];
    memcpy(text, &addresses, sizeof text);
    __m256i even = _mm256_loadu2_m128i(text[2], text[0]), odd = _mm256_loadu2_m128i(text[3], text[1]);
    return (struct words){_mm256_unpacklo_epi64(even, odd) ^ AVX2_EACH('0'),
                          _mm256_unpackhi_epi64(even, odd) ^ AVX2_EACH('0')};
}

/* Moves the text to the end of the two words, with zeros before it. A shift by 64 or more, or by less than 0, gives 0.
 */
VECTOR struct words align_right(struct words words, __m256i len) {
    __m256i shift = EACH(8 * LONGEST) - _mm256_slli_epi64(len, 3);
    return (struct words){_mm256_sllv_epi64(words.first, shift), _mm256_sllv_epi64(words.second, shift) |
                                                                     _mm256_srlv_epi64(words.first, EACH(64) - shift) |
                                                                     _mm256_sllv_epi64(words.first, shift - EACH(64))};
}

/* Moves what is before the point one byte up, over it. A second point stays, and is then no digit. */
VECTOR struct words remove_point(struct words words, __m256i point, struct quad *quad) {
    __m256i in_first = _mm256_cmpeq_epi8(words.first, point) & AVX2_EACH(1);
    __m256i in_second = _mm256_cmpeq_epi8(words.second, point) & AVX2_EACH(1);
    __m256i none_in_second = IS_ZERO(in_second), none = IS_ZERO(in_first) & none_in_second;
    __m256i first_moves = ~none & (_mm256_slli_epi64(in_first & none_in_second, 8) - EACH(1));
    __m256i second_moves = ~none_in_second & (_mm256_slli_epi64(in_second, 8) - EACH(1));
    __m256i staying = _mm256_add_epi8(~first_moves & AVX2_EACH(1), ~second_moves & AVX2_EACH(1));
    quad->scale = ~none & _mm256_sad_epu8(staying, _mm256_setzero_si256());
    quad->valid &= none | ~IS_ZERO(quad->scale);
    __m256i second_moved = _mm256_slli_epi64(words.second, 8) | _mm256_srli_epi64(words.first, 56);
    return (struct words){_mm256_blendv_epi8(words.first, _mm256_slli_epi64(words.first, 8), first_moves),
                          _mm256_blendv_epi8(words.second, second_moved, second_moves)};
}

VECTOR __m256i word_value(__m256i word) {
    __m256i fours =
        _mm256_madd_epi16(_mm256_maddubs_epi16(word, _mm256_set1_epi16(1 << 8 | 10)), _mm256_set1_epi32(1 << 16 | 100));
    return _mm256_mul_epu32(fours, EACH(10000)) + _mm256_srli_epi64(fours, 32);
}

VECTOR void load_quad(struct quad *quad, const uint8_t *tags, const struct span *spans) {
    static const uint8_t nothing[LONGEST];
    __m256i tag = _mm256_cvtepu8_epi64(_mm_loadu_si32(tags));
    __m256i even = _mm256_loadu2_m128i((const __m128i *)&spans[2], (const __m128i *)&spans[0]);
    __m256i odd = _mm256_loadu2_m128i((const __m128i *)&spans[3], (const __m128i *)&spans[1]);
    quad->len = _mm256_unpackhi_epi64(even, odd);
    quad->present = ~IS_ZERO(tag);
    quad->token = _mm256_cmpeq_epi64(tag, EACH(TAG_NUMBER));
    quad->valid =
        (quad->token | _mm256_cmpeq_epi64(tag, EACH(TAG_VALUE))) & IS_ZERO((quad->len - EACH(1)) & EACH(-LONGEST));
    quad->words =
        load_words(_mm256_blendv_epi8(EACH((uintptr_t)nothing), _mm256_unpacklo_epi64(even, odd), quad->valid));
}

/* A minus becomes a zero. A zero that was written before another digit is left to parse_value. */
VECTOR void read_start(struct quad *quad) {
    struct words words = quad->words;
    quad->negative = _mm256_cmpeq_epi64(words.first & EACH(0xff), EACH('-' ^ '0'));
    words.first &= ~(quad->negative & EACH(0xff));
    __m256i start = _mm256_srlv_epi64(words.first, quad->negative & EACH(8)) & EACH(0xffff),
            len = quad->len + quad->negative;
    __m256i zero_then_digit = IS_ZERO(_mm256_subs_epu8(start, EACH(9 << 8))) & _mm256_cmpgt_epi64(len, EACH(1));
    quad->valid &= ~(zero_then_digit | IS_ZERO(len));
    quad->words = align_right(words, quad->len);
}

VECTOR void read_value(struct quad *quad) {
    struct words words = quad->words;
    quad->valid &= IS_ZERO(_mm256_subs_epu8(_mm256_max_epu8(words.first, words.second), AVX2_EACH(9)));
    quad->digits = _mm256_mul_epu32(word_value(words.first), EACH(100000000)) + word_value(words.second);
}

/* A step for all of the quads, then the next: one quad's steps wait for each other, and are too many for the processor
 * to overlap with the next quad's. */
VECTOR void read_block(struct quad *quads, size_t count, const uint8_t *tags, const struct span *spans,
                       uint8_t cell_point, bool fractions) {
    for (size_t i = 0; i < count; i++)
        load_quad(&quads[i], tags + QUAD * i, spans + QUAD * i);
    for (size_t i = 0; i < count; i++)
        read_start(&quads[i]);
    __m256i points = AVX2_EACH(cell_point ^ '0');
    for (struct quad *quad = quads; fractions && quad < quads + count; quad++)
        quad->words = remove_point(quad->words, _mm256_blendv_epi8(points, AVX2_EACH('.' ^ '0'), quad->token), quad);
    for (size_t i = 0; i < count; i++)
        read_value(&quads[i]);
}

/* Between 2^52 and 2^53, the low bits of a double are the whole number that it has above 2^52. */
VECTOR __m256d to_doubles(__m256i whole) {
    return (__m256d)(whole | (__m256i)_mm256_set1_pd(0x1p52)) - _mm256_set1_pd(0x1p52);
}

VECTOR __m256i to_integers(__m256d whole) {
    return (__m256i)(whole + _mm256_set1_pd(0x1p52)) ^ (__m256i)_mm256_set1_pd(0x1p52);
}

VECTOR __m256d choose_double(__m256d choices, __m256i index) {
    __m256i low_half = index + index, halves = low_half | _mm256_slli_epi64(low_half + EACH(1), 32);
    return (__m256d)_mm256_permutevar8x32_epi32((__m256i)choices, halves);
}

/* For exponents up to 15. */
VECTOR __m256d power_of_ten(__m256i exponent) {
    return choose_double(_mm256_setr_pd(1e0, 1e1, 1e2, 1e3), exponent & EACH(3)) *
           choose_double(_mm256_setr_pd(1e0, 1e4, 1e8, 1e12), _mm256_srli_epi64(exponent, 2) & EACH(3));
}

/* The slots' bits. `limit` is above every magnitude that the type holds. */
VECTOR __m256i finish_quad(struct quad *quad, enum type_kind kind, unsigned scale, uint64_t limit) {
    quad->valid &= _mm256_cmpgt_epi64(EACH(limit), quad->digits);
    if (kind == TYPE_DOUBLE)
        return (__m256i)(to_doubles(quad->digits) / power_of_ten(quad->scale)) | _mm256_slli_epi64(quad->negative, 63);
    if (kind == TYPE_DECIMAL) {
        __m256i missing = EACH(scale) - quad->scale;
        __m256d unscaled = to_doubles(quad->digits) * power_of_ten(missing);
        quad->valid &= IS_ZERO(missing & EACH(-LONGEST)) &
                       (__m256i)_mm256_cmp_pd(unscaled, _mm256_set1_pd((double)limit), _CMP_LT_OQ);
        quad->digits = to_integers(unscaled);
    }
    return (quad->digits ^ quad->negative) - quad->negative;
}

VECTOR size_t read_numbers_avx2(enum type_kind kind, uint64_t limit, const struct column *from, struct column *to,
                                uint8_t cell_point, uint32_t *left) {
    const uint8_t *tags = from->tags;
    const struct span *spans = from->spans;
    void *slots = to->slots;
    size_t count = 0, row = 0, rows = to->length;
    unsigned scale = to->type.scale;
    struct quad block[BLOCK];
    for (; row + QUAD <= rows; row += QUAD) {
        if (row / QUAD % BLOCK == 0)
            read_block(block, MIN((rows - row) / QUAD, BLOCK), tags + row, spans + row, cell_point,
                       kind == TYPE_DOUBLE || kind == TYPE_DECIMAL);
        struct quad quad = block[row / QUAD % BLOCK];
        __m256i values = finish_quad(&quad, kind, scale, limit);
        if (kind == TYPE_INT) {
            __m256i low_halves = _mm256_permutevar8x32_epi32(values, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0));
            _mm_storeu_si128((__m128i *)((int32_t *)slots + row), _mm256_castsi256_si128(low_halves));
        } else {
            _mm256_storeu_si256((__m256i *)((int64_t *)slots + row), values);
        }
        unsigned unread = (unsigned)_mm256_movemask_pd((__m256d)(quad.present & ~quad.valid));
        for (; G_UNLIKELY(unread); unread &= unread - 1)
            left[count++] = (uint32_t)row + simd_first(unread);
    }
    for (; row < rows; row++)
        if (tags[row] != TAG_NULL)
            left[count++] = (uint32_t)row;
    return count;
}

SIMD_TARGET static size_t read_column(const struct column *from, struct column *to, uint8_t point, uint32_t *left) {
    switch (to->type.kind) {
    case TYPE_DOUBLE:
        return read_numbers_avx2(TYPE_DOUBLE, powers_of_ten[DOUBLE_DIGITS], from, to, point, left);
    case TYPE_DECIMAL:
        return read_numbers_avx2(TYPE_DECIMAL, powers_of_ten[MIN(to->type.precision, DOUBLE_DIGITS)], from, to, point,
                                 left);
    case TYPE_LONG:
        return read_numbers_avx2(TYPE_LONG, INT64_MAX, from, to, point, left);
    default:
        return read_numbers_avx2(TYPE_INT, (uint64_t)largest_integer(to->type.kind) + 1, from, to, point, left);
    }
}

bool numbers_read_avx2(const struct column *from, struct column *to, uint8_t cell_point, uint32_t *left,
                       size_t *left_count) {
    if (simd_level == SIMD_PLAIN || !type_is_number(to->type) || to->type.kind == TYPE_FLOAT ||
        to->type.precision > DECIMAL_NARROW_PRECISION)
        return false;
    *left_count = read_column(from, to, cell_point, left);
    return true;
}

#else

bool numbers_read_avx2(G_GNUC_UNUSED const struct column *from, G_GNUC_UNUSED struct column *to,
                       G_GNUC_UNUSED uint8_t cell_point, G_GNUC_UNUSED uint32_t *left,
                       G_GNUC_UNUSED size_t *left_count) {
    return false;
}

#endif
