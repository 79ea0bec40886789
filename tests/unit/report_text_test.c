#include "state/report/human.h"
#include "state/report/panel.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void figures_read_naturally(void **state) {
    (void)state;
    assert_string_equal(human_number(1002003).text, "1,002,003");
    assert_string_equal(human_count(1, "delivery").text, "1 delivery");
    assert_string_equal(human_count(0, "delivery").text, "0 deliveries");
    assert_string_equal(human_count(2, "day").text, "2 days");
    assert_string_equal(human_size(1023).text, "1023 B");
    assert_string_equal(human_size(1536).text, "1.5 KiB");
    assert_string_equal(human_size(G_MAXINT64).text, "8.0 EiB");
    assert_string_equal(human_duration(-5).text, "0 ms");
    assert_string_equal(human_duration(9990000).text, "10 s");
    assert_string_equal(human_duration(200 * G_TIME_SPAN_MINUTE).text, "3 h 20 min");
    assert_string_equal(human_day(0).text, "Thu 1970-01-01");
}

static void a_shell_reads_back_any_word(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    AUTO_BUF script = {0}, expected = {0};
    buf_append_text(&script, "printf '%s\\n'");
    for (int i = 0; i < 500; i++) {
        static const char tricky[] = "'\"\\$`!~*# a1\n";
        char word[8] = "";
        for (int at = g_rand_int_range(random, 0, sizeof word); at-- > 0;)
            word[at] = (char)(g_rand_int_range(random, 0, 4) ? tricky[g_rand_int_range(random, 0, sizeof tricky - 1)]
                                                             : g_rand_int_range(random, 1, 256));
        buf_append_byte(&script, ' ');
        human_shell_word(&script, word);
        buf_printf(&expected, "%s\n", word);
    }
    for (size_t at = 0; at < script.len; at++)
        assert_false(g_ascii_iscntrl(script.data[at]));
    g_autofree char *output = NULL;
    char *arguments[] = {"bash", "-c", (char *)buf_text(&script), NULL};
    assert_true(g_spawn_sync(NULL, arguments, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, NULL, NULL, NULL));
    assert_string_equal(output, buf_text(&expected));
}

static void a_paragraph_wraps_past_colour(void **state) {
    (void)state;
    AUTO_PAGE page = {.style = {.colour = true, .width = 16}};
    page_put(&page, TONE_GOOD, "ok");
    page_paragraph(&page, 4, "one two three \033 four");
    assert_string_equal(buf_text(&page.text), "\033[32mok\033[0m  one two\n    three \\x1b\n    four\n");
}

static void a_panel_cuts_paths_at_the_start_and_drops_what_cannot_fit(void **state) {
    (void)state;
    AUTO_PAGE page = {.style.width = 37};
    g_autoptr(Panel) panel = panel_new(&page);
    panel_column(panel, "N", PANEL_NUMBER);
    panel_column(panel, "PATH", PANEL_PATH);
    panel_column(panel, "TEXT", PANEL_TEXT);
    panel_column(panel, "MORE", PANEL_TEXT);
    const char *cells[] = {"100", "a/very/long/path/to/name.csv", "値値値値値値値値値値", "x"};
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        panel_cell(panel, TONE_PLAIN, cells[i]);
    assert_int_equal(panel_print(panel), 1);
    assert_string_equal(buf_text(&page.text), "  N  PATH             TEXT\n"
                                              "100  …th/to/name.csv  値値値値値値値…\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_read_naturally),
        cmocka_unit_test(a_shell_reads_back_any_word),
        cmocka_unit_test(a_paragraph_wraps_past_colour),
        cmocka_unit_test(a_panel_cuts_paths_at_the_start_and_drops_what_cannot_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
