#include "base/config.h"

#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

static int read_config(const char *text, const char *const *overrides, struct config **config, struct error *err) {
    g_autofree char *path = NULL;
    close(g_file_open_tmp("landfs-XXXXXX.ini", &path, NULL));
    assert_true(g_file_set_contents(path, text, -1, NULL));
    int rc = config_read(path, overrides, config, err);
    g_unlink(path);
    return rc;
}

static void names_match_in_any_spelling(void **state) {
    (void)state;
    struct error err;
    g_autoptr(Options) options = options_new();
    assert_false(options->given.infer_column_types);
    assert_int_equal(options_assign(options, "CloudFiles.INFERcolumnTypes=TRUE", &err), 0);
    assert_int_equal(options_assign(options, "charset=a=b", &err), 0);
    assert_int_equal(options_assign(options, "format=BINARYFILE", &err), 0);
    assert_true(options->infer_column_types && options->given.infer_column_types);
    assert_string_equal(options->encoding, "a=b");
    assert_int_equal(options->format, FORMAT_BINARY_FILE);
}

static void a_bad_setting_says_what_would_be_right(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"inferColumTypes=true", "did you mean inferColumnTypes?"},
        {"fromat=csv", "did you mean format?"},
        {"zzzzzz=1", "landfs help options"},
        {"format=pdf", "csv|json"},
        {"threads=many", "option threads: \"many\" is not a whole number"},
        {"format", "NAME=VALUE"},
    };
    g_autoptr(Options) options = options_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct error err;
        assert_int_equal(options_assign(options, cases[i][0], &err), ERR_SETTING);
        assert_non_null(strstr(err.message, cases[i][1]));
    }
}

static void no_name_stands_twice_in_the_table(void **state) {
    (void)state;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < option_table_size; i++) {
        g_auto(GStrv) names = g_strsplit(option_table[i].names, "|", -1);
        for (char **name = names; *name; name++)
            if (!g_hash_table_add(seen, g_ascii_strdown(*name, -1)))
                fail_msg("%s stands twice", *name);
    }
}

static void sections_inherit_and_the_command_line_wins(void **state) {
    (void)state;
    struct error err;
    g_autoptr(Config) config = NULL;
    g_autofree char *long_value = g_strnfill(100000, 'x');
    g_autofree char *text = g_strdup_printf("# note\nthreads = 3\nencoding = latin1\n[a]\n  nullValue = ; #\n"
                                            "  threads = 4\n[b]\ntrailer = %s\nencoding = cp1250\n",
                                            long_value);
    assert_int_equal(read_config(text, (const char *[]){"encoding=utf-16", NULL}, &config, &err), 0);
    assert_int_equal(config->section_count, 2);
    const struct options *a = config->sections[0].options, *b = config->sections[1].options;
    assert_string_equal(a->null_value, "; #");
    assert_int_equal(a->threads, 4);
    assert_int_equal(b->threads, 3);
    assert_null(b->null_value);
    assert_string_equal(b->trailer, long_value);
    assert_string_equal(b->encoding, "utf-16");
}

static void a_fault_in_the_file_names_its_line(void **state) {
    (void)state;
    struct error err;
    struct config *config = NULL;
    assert_int_equal(read_config("threads = 1\n\nfromat = csv\n", NULL, &config, &err), ERR_SETTING);
    assert_non_null(strstr(err.message, ".ini:3: there is no option"));
    assert_int_equal(read_config("threads = 1\njust words\n", NULL, &config, &err), ERR_SETTING);
    assert_non_null(strstr(err.message, ".ini:2: expected"));
    assert_int_equal(config_read("/", NULL, &config, &err), ERR_SETTING);
}

static void quotes_enclose_a_value_but_belong_to_sql_and_commands(void **state) {
    (void)state;
    struct error err;
    g_autoptr(Config) config = NULL;
    const char *text =
        "[ a ]\nsep = \" \"\nnullValue = 'N # A'\nquote = \"\nsettle = \"2s\"\nemptyValue = \"\"\n"
        "dateFormat = 'd'yyyy'x'\ncolumn.site = 'erp'\nonCommit = \"/opt/my job\"\ndecode = cat ; true\n";
    assert_int_equal(read_config(text, NULL, &config, &err), 0);
    const struct options *options = config->sections[0].options;
    assert_string_equal(config->sections[0].name, "a");
    assert_string_equal(options->sep, " ");
    assert_string_equal(options->null_value, "N # A");
    assert_string_equal(options->quote, "\"");
    assert_int_equal(options->settle, 2 * G_TIME_SPAN_SECOND);
    assert_string_equal(options->empty_value, "");
    assert_string_equal(options->date_format, "'d'yyyy'x'");
    assert_string_equal(((struct named_value *)options->computed_columns->pdata[0])->value, "'erp'");
    assert_string_equal(options->on_commit, "\"/opt/my job\"");
    assert_string_equal(options->decode, "cat ; true");
}

static void a_line_that_would_not_mean_what_it_says_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"nullValue = NA  # as R writes it\n", ":1: a comment needs a line of its own"},
        {"[a]\nsep = |\nworkerUser = landfs\n", ":3: workerUser is for the whole source"},
        {"[a]\ncloudFiles.MUSTclose = ftpd\n", "is for the whole source"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct error err;
        struct config *config = NULL;
        assert_int_equal(read_config(cases[i][0], NULL, &config, &err), ERR_SETTING);
        assert_non_null(strstr(err.message, cases[i][1]));
    }
}

static void secrets_are_not_described(void **state) {
    (void)state;
    struct error err;
    g_autoptr(Options) options = NULL;
    assert_int_equal(options_parse((const char *[]){"decode=gpg --passphrase p4ss", "threads=2"}, 2, &options, &err),
                     0);
    AUTO_BUF text = {0};
    options_describe(options, &text);
    assert_string_equal(buf_text(&text), "decode = (hidden)\nthreads = 2\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_match_in_any_spelling),
        cmocka_unit_test(a_bad_setting_says_what_would_be_right),
        cmocka_unit_test(no_name_stands_twice_in_the_table),
        cmocka_unit_test(sections_inherit_and_the_command_line_wins),
        cmocka_unit_test(a_fault_in_the_file_names_its_line),
        cmocka_unit_test(quotes_enclose_a_value_but_belong_to_sql_and_commands),
        cmocka_unit_test(a_line_that_would_not_mean_what_it_says_is_refused),
        cmocka_unit_test(secrets_are_not_described),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
