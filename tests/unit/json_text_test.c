#include "ingest/json/spell.h"
#include "ingest/json/variant.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct arena arena;

static bool parse(const char *text, struct json_value *value) {
    /* What follows could continue a number or close a string. */
    g_autofree char *followed = g_strconcat(text, "1\"]}", NULL);
    struct span copy = arena_copy(&arena, span_of(followed));
    return json_parse((struct span){copy.data, strlen(text)}, 3, &arena, value);
}

static void only_strict_json_parses(void **state) {
    (void)state;
    static const char *const GOOD[] = {"12", " -0.5e+3 ", "null", "\"\\ud83d\\ude00\"", "[[[1]]]", "{\"a\" : [ ] }"};
    static const char *const BAD[] = {"",          "01",   "1.",    "-",         "1e",          "nul",
                                      "truefalse", "NaN",  "\"a",   "\"\\x\"",   "\"\\ud83d\"", "\"\t\"",
                                      "\"\xff\"",  "[1,]", "[1 2]", "[[[[1]]]]", "{\"a\":1,}",  "{\"a\"}",
                                      "{1:1}",     "[1}",  "{} {}", "["};
    struct json_value value;
    for (size_t i = 0; i < G_N_ELEMENTS(GOOD); i++)
        assert_true(parse(GOOD[i], &value));
    for (size_t i = 0; i < G_N_ELEMENTS(BAD); i++)
        if (parse(BAD[i], &value))
            fail_msg("%s was accepted", BAD[i]);
}

static void a_walk_gives_decoded_keys_and_tagged_values(void **state) {
    (void)state;
    struct json_value value;
    assert_true(parse("{ \"a\\u00e9\" : \"x\\ny\" , \"b\":[1, {}],\"\":null,\"n\":2.50 }", &value));
    AUTO_BUF seen = {0};
    struct span key;
    for (struct json_walk walk = json_walk_begin(value.text); json_walk_next(&walk, &arena, &key, &value);)
        buf_printf(&seen, "%.*s/%d/%.*s;", SPAN_PRINTF(key), value.tag, SPAN_PRINTF(value.text));
    assert_string_equal(buf_text(&seen), "aé/2/x\ny;b/6/[1, {}];/0/null;n/3/2.50;");
}

static bool encode(const char *text, struct span *metadata, struct span *bytes) {
    struct json_value value;
    assert_true(parse(text, &value));
    struct variant_encoder *encoder = variant_encoder_new();
    bool encoded = variant_encode(encoder, value, &arena, metadata, bytes);
    variant_encoder_free(encoder);
    return encoded;
}

static void a_variant_has_the_bytes_of_the_specification(void **state) {
    (void)state;
    struct span metadata, bytes;
    assert_true(encode("{\"b\":[true,300],\"a\":\"x\"}", &metadata, &bytes));
    static const uint8_t METADATA[] = {1, 2, 0, 1, 2, 'b', 'a'};
    static const uint8_t VALUE[] = {2, 2, 1, 0, 9, 0, 11, 3, 2, 0, 1, 4, 4, 16, 44, 1, 5, 'x'};
    assert_true(span_equal(metadata, (struct span){METADATA, sizeof METADATA}));
    assert_true(span_equal(bytes, (struct span){VALUE, sizeof VALUE}));
    AUTO_BUF text = {0};
    for (size_t len = 0; len < bytes.len; len++)
        assert_false(variant_to_json(metadata, (struct span){bytes.data, len}, &text));
    assert_int_equal(text.len, 0);
}

static void a_variant_keeps_every_digit_or_is_refused(void **state) {
    (void)state;
    g_autoptr(GString) large = g_string_new("{");
    for (int i = 0; i < 300; i++)
        g_string_append_printf(large, "\"k%03d\":\"%0300d\"%c", i, i, i < 299 ? ',' : '}');
    const char *kept[] = {"-128",
                          "128",
                          "-9223372036854775808",
                          "9223372036854775808",
                          "0.10",
                          "-1234567890123456.78",
                          "1e+100",
                          "1.2345678901234567e-100",
                          "[{},[],null,false]",
                          large->str};
    struct span metadata, bytes;
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++) {
        AUTO_BUF text = {0};
        assert_true(encode(kept[i], &metadata, &bytes));
        assert_true(variant_to_json(metadata, bytes, &text));
        assert_string_equal(buf_text(&text), kept[i]);
    }
    static const char *const REFUSED[] = {"1e999", "1e-999", "123456789012345678901234567890123456789",
                                          "{\"a\":1,\"a\":2}"};
    for (size_t i = 0; i < G_N_ELEMENTS(REFUSED); i++)
        assert_false(encode(REFUSED[i], &metadata, &bytes));
}

static void values_are_spelled_exactly(void **state) {
    (void)state;
    AUTO_BUF text = {0};
    spell_decimal(&text, -5, 3);
    buf_append_byte(&text, ' ');
    spell_real(&text, 0.1F, true);
    buf_append_byte(&text, ' ');
    spell_timestamp(&text, -1, 9, true);
    buf_append_byte(&text, ' ');
    spell_date(&text, -719162);
    assert_string_equal(buf_text(&text), "-0.005 0.1 1969-12-31T23:59:59.999999999Z 0001-01-01");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_strict_json_parses),
        cmocka_unit_test(a_walk_gives_decoded_keys_and_tagged_values),
        cmocka_unit_test(a_variant_has_the_bytes_of_the_specification),
        cmocka_unit_test(a_variant_keeps_every_digit_or_is_refused),
        cmocka_unit_test(values_are_spelled_exactly),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failed;
}
