#include "state/ledger/deliveries.h"

#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void rows_in_the_table_are_never_owed_again(void **unused) {
    (void)unused;
    for (enum stage from = 0; from < STAGE_COUNT; from++)
        for (enum stage to = 0; to < STAGE_COUNT; to++)
            assert_false(stage_is_in(from, STAGES_HISTORY) && stage_is_in(to, STAGES_PENDING) &&
                         stage_may_follow(from, to));
}

static void only_a_ready_delivery_is_refused_by_the_worker(void **unused) {
    (void)unused;
    const enum stage refusals[] = {STAGE_CUT, STAGE_UNREADABLE, STAGE_UNDECIDED, STAGE_NO_FORMAT};
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++)
        for (enum stage from = 0; from < STAGE_COUNT; from++)
            assert_int_equal(stage_may_follow(from, refusals[i]), from == STAGE_READY || from == refusals[i]);
}

static void states_are_found_by_name(void **unused) {
    (void)unused;
    for (enum delivery_state state = 0; state < STATE_COUNT; state++)
        assert_int_equal(state_named(state_name(state)), state);
    assert_int_equal(state_named("Failed"), STATE_FAILED);
    assert_int_equal(state_named("lost"), STATE_NONE);
}

struct ledger_rig {
    char *directory;
    struct ledger *ledger;
    struct arena arena;
};

static int open_ledger(void **state) {
    struct ledger_rig *rig = *state = g_new0(struct ledger_rig, 1);
    struct error err;
    rig->directory = g_dir_make_tmp("ledger-XXXXXX", NULL);
    return ledger_open(rig->directory, LEDGER_PAGES_FOR_CLOSES, &rig->ledger, &err);
}

static int remove_ledger(void **state) {
    struct ledger_rig *rig = *state;
    g_autofree char *file = g_build_filename(rig->directory, LEDGER_FILE, NULL);
    ledger_close(rig->ledger);
    int rc = g_remove(file) | g_remove(rig->directory);
    arena_free(&rig->arena);
    g_free(rig->directory);
    g_free(rig);
    return rc;
}

static void a_delivery_reads_back_as_it_was_stored(void **state) {
    struct ledger_rig *rig = *state;
    struct delivery stored = {.number = 7,
                              .stage = STAGE_LOADED,
                              .id = "id",
                              .path = "caf\xe9/it's.csv",
                              .file = {.inode = INT64_MIN + 1, .born = 2, .size = 3, .modified = -4, .changed = 5},
                              .commit_time = 6,
                              .mark = {.size = 3, .hash = {1, UINT64_MAX}, .next_row_index = 9, .header = "a,b"},
                              .move_location = "/archive/a.csv"},
                    read;
    ledger_put(rig->ledger, &stored);
    assert_true(ledger_head(rig->ledger, &stored.file, &read, &rig->arena));
    assert_true(same_stat(&read.file, &stored.file));
    assert_memory_equal(&read.mark.hash, &stored.mark.hash, sizeof read.mark.hash);
    assert_string_equal(read.path, stored.path);
    assert_string_equal(read.mark.header, "a,b");
    assert_string_equal(read.move_location, stored.move_location);
    assert_null(read.reason);
    stored.file.born++;
    assert_false(ledger_head(rig->ledger, &stored.file, &read, &rig->arena));
}

static void tallies_and_agenda_follow_random_changes(void **state) {
    enum { COUNT = 50 };
    struct ledger_rig *rig = *state;
    struct delivery all[COUNT] = {0}, read;
    struct error err;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int step = 0; step < 2000; step++) {
        int at = g_rand_int_range(random, 0, COUNT);
        all[at] = (struct delivery){.number = at + 1,
                                    .stage = g_rand_boolean(random) ? STAGE_SETTLING : STAGE_UNREADABLE,
                                    .due = g_rand_int_range(random, 1, 5),
                                    .table = g_rand_int_range(random, 0, 3),
                                    .id = "id",
                                    .path = "path",
                                    .file.size = step,
                                    .stored_tally = all[at].stored_tally,
                                    .stored_stage = all[at].stored_stage};
        if (g_rand_int_range(random, 0, 5) == 0)
            ledger_erase(rig->ledger, &all[at]);
        else
            ledger_put(rig->ledger, &all[at]);
        if (step % 100 == 99)
            assert_int_equal(ledger_commit(rig->ledger, &err), 0);
    }
    assert_true(ledger_is_consistent(rig->directory));
    struct agenda agenda = {.state = STATE_WAITING, .until = 3};
    int64_t bytes = 0;
    for (int due = 1; due < 5; due++) {
        for (int at = 0; at < COUNT; at++) {
            if (!all[at].stored_tally.files || all[at].stage != STAGE_SETTLING || all[at].due != due)
                continue;
            bytes += all[at].file.size;
            assert_int_equal(ledger_next(rig->ledger, &agenda, &read, &rig->arena), due <= agenda.until);
            assert_true(due > agenda.until || read.number == at + 1);
        }
    }
    assert_int_equal(ledger_outstanding(rig->ledger).bytes, bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_in_the_table_are_never_owed_again),
        cmocka_unit_test(only_a_ready_delivery_is_refused_by_the_worker),
        cmocka_unit_test(states_are_found_by_name),
        cmocka_unit_test_setup_teardown(a_delivery_reads_back_as_it_was_stored, open_ledger, remove_ledger),
        cmocka_unit_test_setup_teardown(tallies_and_agenda_follow_random_changes, open_ledger, remove_ledger),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
