#include "ingest/simd/simd.h"
#include "ingest/simd/utf8.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void fill(GRand *random, uint8_t *bytes, size_t len, const char *alphabet) {
    for (size_t i = 0; i < len; i++)
        bytes[i] = g_rand_int_range(random, 0, 40) ? (uint8_t)alphabet[g_rand_int(random) % strlen(alphabet)]
                                                   : (uint8_t)g_rand_int(random);
}

SIMD_INLINE int check_masks_at(enum simd_level level, const uint8_t *block) {
    uint64_t quotes = 0, controls = 0, inside = 0;
    bool in_quotes = false;
    for (int i = 0; i < SIMD_BLOCK; i++) {
        quotes |= (uint64_t)(block[i] == '"') << i;
        controls |= (uint64_t)(block[i] < ' ') << i;
        inside |= (uint64_t)(in_quotes ^= block[i] == '"') << i;
    }
    assert_int_equal(simd_equal(level, block, '"'), quotes);
    assert_int_equal(simd_below(level, block, ' '), controls);
    assert_int_equal(simd_prefix_xor(level, quotes), inside);
    uint32_t places[SIMD_BLOCK + 16], *place = places;
    const uint32_t *end = simd_places(level, ~controls, 100, places);
    for (uint32_t i = 0; i < SIMD_BLOCK; i++)
        if (block[i] >= ' ')
            assert_int_equal(*place++, 100 + i);
    assert_ptr_equal(place, end);
    return 0;
}
SIMD_DISPATCH_WIDE(static, int, check_masks, (const uint8_t *block), (block))

SIMD_INLINE int check_runs_at(enum simd_level level, const uint8_t *bytes, const uint8_t *other) {
    unsigned plain = 0, digits = 0, same = 0;
    while (plain < SIMD_STEP && bytes[plain] != '"' && bytes[plain] != '\\' && bytes[plain] >= ' ')
        plain++;
    while (digits < SIMD_DIGITS && g_ascii_isdigit(bytes[digits]))
        digits++;
    while (same < SIMD_STEP && bytes[same] == other[same])
        same++;
    assert_int_equal(simd_until(level, bytes, '"', '\\', ' '), plain);
    assert_int_equal(simd_digits(level, bytes), digits);
    assert_true(simd_starts_with(level, bytes, other, same));
    assert_false(simd_starts_with(level, bytes, other, same + 1));
    return 0;
}
SIMD_DISPATCH(static, int, check_runs, (const uint8_t *bytes, const uint8_t *other), (bytes, other))

static void primitives_match_their_definitions(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 5000; round++) {
        uint8_t block[SIMD_BLOCK], other[SIMD_BLOCK];
        fill(random, block, sizeof block, round % 2 ? "\"\\\\[{\n a\x7f\x80" : "0123456789");
        memcpy(other, block, sizeof other);
        other[round % SIMD_BLOCK]++;
        check_masks(block);
        check_runs(block, other);
    }
}

static void utf8_validation_agrees_with_glib(void **state) {
    (void)state;
    static const gunichar EDGES[] = {'a', 'a', 0x7f, 0x80, 0x7ff, 0x800, 0xd7ff, 0xe000, 0xffff, 0x10000, 0x10ffff};
    static const uint8_t DAMAGE[] = {'a', 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0, 0xc1, 0xe0, 0xed, 0xf0, 0xf4, 0xf5};
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 12000; round++) {
        g_autoptr(GString) text = g_string_new("a");
        for (int count = g_rand_int_range(random, 0, round % 8 < 2 ? 1500 : 200); count > 0; count--)
            g_string_append_unichar(text, round % 2 && count % (round % 3 ? 70 : 600)
                                              ? 'a'
                                              : EDGES[g_rand_int(random) % G_N_ELEMENTS(EDGES)]);
        text->str[g_rand_int(random) % text->len] = (char)DAMAGE[g_rand_int(random) % sizeof DAMAGE];
        g_autofree uint8_t *exact = g_memdup2(text->str, text->len);
        const char *end;
        g_utf8_validate_len(text->str, text->len, &end);
        assert_int_equal(utf8_valid_length((struct span){exact, text->len}), end - text->str);
    }
    assert_true(utf8_is_valid((struct span){(const uint8_t *)"a\0b", 3}));
    assert_true(utf8_is_cut(span_of("\xf0\x9f\x98")));
    assert_false(utf8_is_cut(span_of("\xed\xa0")));
    assert_false(utf8_is_cut(span_of("\x80")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(primitives_match_their_definitions),
        cmocka_unit_test(utf8_validation_agrees_with_glib),
    };
    int failed = cmocka_run_group_tests_name("best", tests, NULL, NULL);
    simd_level = MIN(simd_level, SIMD_VECTOR);
    failed += cmocka_run_group_tests_name("vector", tests, NULL, NULL);
    simd_level = SIMD_PLAIN;
    return failed + cmocka_run_group_tests_name("plain", tests, NULL, NULL);
}
