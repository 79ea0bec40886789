#include "ingest/json/spell.h"
#include "tests/support/values.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void random_number(GRand *chance, struct buf *text) {
    static const char strays[] = "-+.,eE 0/:\x80\xfa";
    int digits = g_rand_int_range(chance, 1, g_rand_boolean(chance) ? 9 : 24),
        point = g_rand_int_range(chance, 0, 2 * digits);
    buf_append(text, "-", g_rand_int_range(chance, 0, 4) == 0);
    for (int i = 0; i < digits; i++) {
        buf_append(text, ".", i == point);
        buf_append_byte(text, (uint8_t)(g_rand_int_range(chance, 0, 5) ? g_rand_int_range(chance, '0', '9' + 1) : '0'));
    }
    if (g_rand_int_range(chance, 0, 6) == 0)
        buf_printf(text, "e%d", g_rand_int_range(chance, -340, 320));
    if (g_rand_int_range(chance, 0, 6) == 0)
        text->data[g_rand_int_range(chance, 0, (int)text->len)] =
            (uint8_t)strays[g_rand_int_range(chance, 0, sizeof strays - 1)];
}

static void random_time(GRand *chance, struct buf *text) {
    int64_t day = g_rand_int_range(chance, FIRST_DAY, LAST_DAY + 1);
    spell_timestamp(text, day * G_TIME_SPAN_DAY + g_rand_int(chance) * INT64_C(20), 6, g_rand_boolean(chance));
    if (g_rand_boolean(chance))
        text->len = (size_t)g_rand_int_range(chance, 8, (int)text->len);
    if (g_rand_boolean(chance))
        text->data[g_rand_int_range(chance, 0, (int)text->len)] = (uint8_t)g_rand_int_range(chance, '+', ';');
}

static void every_path_gives_the_same_exact_value(void **state) {
    (void)state;
    g_autoptr(Options) options = options_new();
    g_autoptr(GRand) chance = g_rand_new_with_seed(7);
    struct value_parser parser = {0};
    struct error err;
    AUTO_BUF text = {0};
    assert_int_equal(notation_init(&parser.notation, options, &err), 0);
    for (int i = 0; i < 20000; i++) {
        text.len = 0;
        (i % 4 ? random_number : random_time)(chance, &text);
        check_conversions(&parser, TAG_VALUE, buf_span(&text));
    }
    static const char *const edges[] = {"",
                                        "-",
                                        ".",
                                        "0",
                                        "-0",
                                        "00",
                                        "0.",
                                        "true",
                                        "FALSE",
                                        "fals",
                                        "truE7",
                                        "1.00000005960464478",
                                        "3.4028235e38",
                                        "1e-45",
                                        "2.2250738585072011e-308",
                                        "9223372036854775807",
                                        "-9223372036854775808"};
    for (size_t i = 0; i < G_N_ELEMENTS(edges); i++)
        check_conversions(&parser, TAG_VALUE, span_of(edges[i]));
    notation_clear(&parser.notation);
    parser_clear(&parser);
}

static void patterns_read_what_spark_documents(void **state) {
    (void)state;
    /* Locale, pattern, text, and the time in UTC or NULL. */
    static const char *const cases[][4] = {
        {"en", "dd/MM/yyyy", "4/5/2024", "2024-05-04T00:00:00"},
        {"en", "dd/MM/yyyy", "04/05/24", NULL},
        {"en", "dd/MM/yy", "04/05/99", "2099-05-04T00:00:00"},
        {"en", "yyyyMMdd", "2024111", NULL},
        {"en", "yyyyMMddHHmmssSSS", "20240501102030123", "2024-05-01T10:20:30.123"},
        {"en", "yyyy-DDD", "2024-366", "2024-12-31T00:00:00"},
        {"en", "yyyy-DDD", "2023-366", NULL},
        {"en", "yyyy-MM", "2024-05", "2024-05-01T00:00:00"},
        {"en", "MMM d, yyyy G h:mm a", "SEP 9, 2024 AD 12:05 am", "2024-09-09T00:05:00"},
        {"en", "yyyy-MM-dd K:mm a", "2024-05-01 0:05 PM", "2024-05-01T12:05:00"},
        {"en", "yyyy-MM-dd hh:mm a", "2024-05-01 13:05 PM", NULL},
        {"en", "yyyy-MM-dd kk:mm", "2024-05-01 24:05", "2024-05-01T00:05:00"},
        {"en", "dd/MMM/yyyy:HH:mm:ss Z", "10/Oct/2000:13:55:36 -0700", "2000-10-10T20:55:36"},
        {"en", "yyyy-MM-dd'T'HH:mm[:ss[.SSS]][XXX]", "2024-05-01T10:00+05:30", "2024-05-01T04:30:00"},
        {"en", "yyyy-MM-dd HH:mm:ss.SSS", "2024-05-01 10:00:00.5", "2024-05-01T10:00:00.5"},
        {"en", "yyyy-MM-dd HH:mm:ss.SSS", "2024-05-01 10:00:00.1234", NULL},
        {"en", "yyyy-MM-dd HH:mm O", "2024-05-01 10:00 GMT+2", "2024-05-01T08:00:00"},
        {"en", "yyyy-MM-dd HH:mm z", "2024-05-01 10:00 PDT", "2024-05-01T17:00:00"},
        {"en", "yyyy-MM-dd H 'o''clock'", "2024-05-01 9 o'clock", "2024-05-01T09:00:00"},
        {"fr", "d MMM yyyy", "1 févr. 2024", "2024-02-01T00:00:00"},
        {"fr", "d LLLL yyyy", "1 jui 2024", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct locale locale;
        struct pattern *pattern;
        struct written_time moment;
        struct error err;
        AUTO_BUF text = {0};
        assert_int_equal(locale_find(cases[i][0], &locale, &err), 0);
        assert_int_equal(pattern_compile(cases[i][1], &locale, &pattern, &err), 0);
        if (pattern_read(pattern, span_of(cases[i][2]), &moment))
            spell_timestamp(&text, moment.day * G_TIME_SPAN_DAY + moment.clock - moment.offset * G_TIME_SPAN_SECOND, 6,
                            false);
        assert_string_equal(buf_text(&text), cases[i][3] ? cases[i][3] : "");
        pattern_free(pattern);
    }
}

static void patterns_that_would_misread_are_refused(void **state) {
    (void)state;
    static const char *const patterns[] = {"YYYY-MM-dd",
                                           "yyyy-mm-dd",
                                           "yyyy-MM-DD",
                                           "yyyy-MM-dd HH:MM",
                                           "yyyy-MM-dd HH:mm:SS",
                                           "yyyy-mm-dd HH:mm",
                                           "MM/dd",
                                           "%Y-%m-%d",
                                           "EEE yyyy",
                                           "yyyy-MM-ddTHH",
                                           "yyyy[",
                                           "yyyy]",
                                           "yyyy'"};
    struct locale locale;
    struct pattern *pattern;
    struct error err;
    assert_int_equal(locale_find("en_US.UTF-8", &locale, &err), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        assert_int_equal(pattern_compile(patterns[i], &locale, &pattern, &err), ERR_SETTING);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_path_gives_the_same_exact_value),
        cmocka_unit_test(patterns_read_what_spark_documents),
        cmocka_unit_test(patterns_that_would_misread_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
