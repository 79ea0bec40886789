#include "state/routing/glob.h"
#include "state/routing/routing.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void globs_match_as_documented(void **unused) {
    (void)unused;
    static const struct {
        const char *glob, *text;
        bool matches;
    } cases[] = {
        {"*.csv", "a.csv", true},       {"*.csv", "d/a.csv", false},   {"*.csv", "a.CSV", false},
        {"*.csv", "a.csv\n", false},    {"*.csv", "\xff\n.csv", true}, {"?.csv", "é.csv", true},
        {"a?b", "a/b", false},          {"**/a", "a", true},           {"**/a", "x/y/a", true},
        {"**/a", "xa", false},          {"d/**", "d/x/y", true},       {"[a-c]1", "b1", true},
        {"[^a]", "a", false},           {"x[!a]y", "x/y", false},      {"[]]", "]", true},
        {"{x,y{1,2}}", "y2", true},     {"{x,y{1,2}}", "y", false},    {"a,b}", "a,b}", true},
        {"\\*(a)+.$", "*(a)+.$", true}, {"\\*", "a", false},           {"{who}/in", "acme/in", true},
        {"{who}/in", "a/b/in", false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GRegex) regex = NULL;
        struct error err;
        assert_int_equal(glob_compile(cases[i].glob, GLOB_EXACT, &regex, &err), 0);
        if (glob_matches(regex, cases[i].text) != cases[i].matches)
            fail_msg("%s on %s", cases[i].glob, cases[i].text);
    }
}

static void broken_globs_are_refused(void **unused) {
    (void)unused;
    const char *globs[] = {"[a", "{a,b", "[z-a]", "{x}/{x}"};
    for (size_t i = 0; i < G_N_ELEMENTS(globs); i++) {
        GRegex *regex;
        struct error err;
        assert_int_equal(glob_compile(globs[i], GLOB_EXACT, &regex, &err), ERR_SETTING);
        assert_non_null(strstr(err.message, globs[i]));
    }
}

#define ROUTING(...) routing_with((const char *const[]){__VA_ARGS__, NULL})

static struct routing *routing_with(const char *const *settings) {
    g_autoptr(Config) config = NULL;
    struct routing *routing = NULL;
    struct error err;
    assert_int_equal(config_read(NULL, settings, &config, &err), 0);
    assert_int_equal(routing_compile(&(struct routing_setup){"/in", "/lake", "/cwd", false}, config, &routing, &err),
                     0);
    return routing;
}

/* Frees the routing. The lists are separated by spaces. */
static void expect_choice(struct routing *routing, const char *ignored, const char *taken) {
    AUTO_ARENA arena = {0};
    for (int wanted = 0; wanted < 2; wanted++) {
        g_auto(GStrv) paths = g_strsplit(wanted ? taken : ignored, " ", 0);
        for (char **path = paths; *path; path++)
            if ((routing_decide(routing, *path, &arena).ignored == NULL) != wanted)
                fail_msg("%s", *path);
    }
    routing_free(routing);
}

static void the_names_that_producers_use_while_writing_are_ignored(void **unused) {
    (void)unused;
    expect_choice(ROUTING(NULL),
                  ".a.csv.Xy12Z .~tmp~/a.csv a.csv.filepart a.csv.crdownload a.csv.part a.csv.download/a.csv "
                  "_temporary/0/a.csv a.csv._COPYING_ A.TMP a.temp ~$a.xlsx a.csv~ a.1.partial a.inprogress a.swp "
                  "a.lock a.crc d/thumbs.db desktop.ini",
                  "a.csv d/_day=1/a.csv a_b.csv part.csv a.parts xThumbs.db tmp/a.csv a~b.csv");
}

static void rules_can_be_added_and_excepted(void **unused) {
    (void)unused;
    expect_choice(ROUTING("ignore=*.bak", "ignore=old/", "ignore=x/*/raw", "accept=_keep*", "accept=.in/**"),
                  "a.bak d/old/a.csv x/1/raw/a.csv .d/_keep.csv", "_keep.csv _keeps/a.csv .in/_a.tmp y/x/1/raw/a.csv");
    expect_choice(ROUTING("ignoredPathSegmentRegex=^#"), "#d/a.csv a.tmp", "_a.csv .d/a.csv");
    expect_choice(ROUTING("ignoredPathSegmentRegex="), "a.tmp", "a.csv _a.csv .d/a.csv");
    expect_choice(ROUTING("path=in/eu*"), "in/us/a.csv a.csv", "in/eu.csv in/eu/x/a.csv");
}

static void expect_location(struct routing *routing, const char *path, const char *location) {
    AUTO_ARENA arena = {0};
    struct destination destination;
    struct error err;
    int rc =
        routing_destination(routing, routing_decide(routing, path, &arena).route, path, &destination, &arena, &err);
    assert_string_equal(rc < 0 ? "refused" : destination.location, location);
    routing_free(routing);
}

static void tables_are_named_by_folder_option_or_capture(void **unused) {
    (void)unused;
    expect_location(ROUTING(NULL), "a.csv", "/lake/default");
    expect_location(ROUTING(NULL), "orders/x/a.csv", "/lake/orders");
    expect_location(ROUTING("table=raw/all"), "orders/a.csv", "/lake/raw/all");
    expect_location(ROUTING("table=./t"), "a.csv", "/cwd/t");
    expect_location(ROUTING("path={a}/{b}/**", "table=s3://bucket/{b}_{a}"), "x/y/a.csv", "s3://bucket/y_x");
    expect_location(ROUTING("path=to{a}/**", "table=/lake/{a}"), "to../a.csv", "refused");
    expect_location(ROUTING("path={a}/**", "table=/{a}/t"), "in/a.csv", "refused");
}

static void markers_and_their_files_lead_to_each_other(void **unused) {
    (void)unused;
    static const char *const cases[][3] = {{"marker={name}.done", "d/a.b.csv.done", "d/a.b.csv"},
                                           {"marker=ok_{stem}", "d/ok_a.b", "d/a.b"},
                                           {"marker=_SUCCESS", "d/_SUCCESS", "d/"}};
    AUTO_ARENA arena = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct routing *routing = ROUTING(cases[i][0], "path=d/*.csv");
        assert_string_equal(route_marker_for(routing->routes, "d/a.b.csv", &arena), cases[i][1]);
        assert_string_equal(route_marker_serves(routing->routes, cases[i][1], &arena), cases[i][2]);
        assert_true(routing_decide(routing, cases[i][1], &arena).is_marker);
        assert_false(routing_decide(routing, "d/a.b.csv", &arena).is_marker);
        routing_free(routing);
    }
}

static void a_file_is_split_only_if_a_path_can_match_inside_it(void **unused) {
    (void)unused;
    static const struct {
        const char *setting, *other_setting, *path;
        bool is_split;
    } cases[] = {
        {"path=*.zip/*.csv", NULL, "a.zip", true},
        {"path=*.zip/*.csv", NULL, "d/a.zip", false},
        {"path=*.zip", NULL, "a.zip", false},
        {"path=**", NULL, "a.zip", false},
        {"path=*/*.csv", NULL, "a.tar.gz", true},
        {"path=*/*.csv", NULL, "a.json", false},
        {"path=*.xml/{sheet}", NULL, "a.xml", true},
        {"path=d/*/{type}", NULL, "d/a.dat", false},
        {"path=d/*/{type}", "recordType=1", "d/a.dat", true},
    };
    AUTO_ARENA arena = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct routing *routing = ROUTING(cases[i].setting, cases[i].other_setting);
        if ((routing_decide(routing, cases[i].path, &arena).splitter != NULL) != cases[i].is_split)
            fail_msg("%s on %s", cases[i].setting, cases[i].path);
        routing_free(routing);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(globs_match_as_documented),
        cmocka_unit_test(broken_globs_are_refused),
        cmocka_unit_test(the_names_that_producers_use_while_writing_are_ignored),
        cmocka_unit_test(rules_can_be_added_and_excepted),
        cmocka_unit_test(tables_are_named_by_folder_option_or_capture),
        cmocka_unit_test(markers_and_their_files_lead_to_each_other),
        cmocka_unit_test(a_file_is_split_only_if_a_path_can_match_inside_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
