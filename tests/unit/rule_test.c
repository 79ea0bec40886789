#include "base/rule.h"
#include "state/model/log_names.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct related_load version_of(int64_t size) {
    return (struct related_load){
        .mark = {.size = size, .content_size = size}, .is_compared = true, .is_earlier_version = true};
}

static enum ruling_kind ruling_on(enum rewrite_policy policy, struct related_load load, enum likeness likeness) {
    return rule_decide(policy, &load, &likeness, 1).kind;
}

static void each_likeness_has_its_outcome_under_each_policy(void **unused) {
    (void)unused;
    static const enum ruling_kind expected[][4] = {
        [LIKENESS_SAME] = {RULING_DUPLICATE, RULING_DUPLICATE, RULING_DUPLICATE, RULING_DUPLICATE},
        [LIKENESS_EXTENDS] = {RULING_REST, RULING_REST, RULING_REST, RULING_REST},
        [LIKENESS_COMPLETES] = {RULING_REPLACE, RULING_REPLACE, RULING_REPLACE, RULING_REPLACE},
        [LIKENESS_SIMILAR] = {RULING_ASK, RULING_ADD, RULING_REPLACE, RULING_OVERWRITE},
        [LIKENESS_DIFFERENT] = {RULING_ADD, RULING_ADD, RULING_REPLACE, RULING_OVERWRITE},
    };
    for (enum likeness likeness = LIKENESS_SAME; likeness <= LIKENESS_DIFFERENT; likeness++)
        for (enum rewrite_policy policy = REWRITE_ASK; policy <= REWRITE_REFUSE; policy++)
            assert_int_equal(ruling_on(policy, version_of(10), likeness), expected[likeness][policy]);
    assert_int_equal(rule_decide(REWRITE_REFUSE, NULL, NULL, 0).kind, RULING_ADD);
}

static void the_closest_load_decides_and_of_prefixes_the_longest(void **unused) {
    (void)unused;
    const struct related_load loads[] = {version_of(10), version_of(30), version_of(20), version_of(40)};
    enum likeness likenesses[] = {LIKENESS_EXTENDS, LIKENESS_EXTENDS, LIKENESS_EXTENDS, LIKENESS_SIMILAR};
    assert_ptr_equal(rule_decide(REWRITE_ASK, loads, likenesses, 4).load, &loads[1]);
    likenesses[3] = LIKENESS_SAME;
    assert_ptr_equal(rule_decide(REWRITE_ASK, loads, likenesses, 4).load, &loads[3]);
}

static void a_copy_never_takes_its_original_s_rows_out_unasked(void **unused) {
    (void)unused;
    struct related_load original = version_of(10);
    original.is_earlier_version = false;
    assert_int_equal(ruling_on(REWRITE_REPLACE, original, LIKENESS_SIMILAR), RULING_ASK);
    assert_int_equal(ruling_on(REWRITE_REPLACE, original, LIKENESS_DIFFERENT), RULING_ADD);
}

static void a_retracted_load_is_not_mended_and_one_that_is_not_compared_is_different(void **unused) {
    (void)unused;
    struct related_load retracted = version_of(10), uncompared = version_of(10);
    retracted.is_retracted = true;
    uncompared.is_compared = false;
    assert_int_equal(ruling_on(REWRITE_ASK, retracted, LIKENESS_COMPLETES), RULING_ASK);
    assert_int_equal(ruling_on(REWRITE_ADD, uncompared, LIKENESS_SAME), RULING_ADD);
}

static void a_path_s_stem_lacks_its_packing_and_its_archive_id(void **unused) {
    (void)unused;
    AUTO_ARENA arena = {0};
    assert_string_equal(path_stem("d/a.csv.gz", &arena), "d/a.csv");
    assert_string_equal(path_stem("d/a.6651729988001-3cda5289.csv.zst", &arena), "d/a.csv");
    assert_string_equal(path_stem("d/a.2027.csv", &arena), "d/a.2027.csv");
}

static void a_rotated_name_leads_to_its_log(void **unused) {
    (void)unused;
    AUTO_ARENA arena = {0};
    const char *const rotated[] = {"old/app.log.1", "old/app.log.20270102", "old/app.log-2027-01-02", "old/app.3.log"};
    for (size_t i = 0; i < G_N_ELEMENTS(rotated); i++) {
        struct log_names logs = log_names_of(rotated[i], &arena);
        assert_int_equal(logs.count, 2);
        assert_string_equal(logs.paths[0], "old/app.log");
        assert_string_equal(logs.paths[1], "app.log");
    }
    assert_string_equal(log_names_of("app.log.4", &arena).first_rotation, "app.log.1");
    assert_int_equal(log_names_of("app-1.log", &arena).count, 0);
    assert_int_equal(log_names_of("part-0001.csv", &arena).count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_likeness_has_its_outcome_under_each_policy),
        cmocka_unit_test(the_closest_load_decides_and_of_prefixes_the_longest),
        cmocka_unit_test(a_copy_never_takes_its_original_s_rows_out_unasked),
        cmocka_unit_test(a_retracted_load_is_not_mended_and_one_that_is_not_compared_is_different),
        cmocka_unit_test(a_path_s_stem_lacks_its_packing_and_its_archive_id),
        cmocka_unit_test(a_rotated_name_leads_to_its_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
