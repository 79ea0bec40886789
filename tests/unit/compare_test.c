/* The worker's half of the rule for what is new: whole loads, with no table. */
#include "ingest/load/load.h"
#include "tests/support/read_cases.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Files are made by shell commands, in a folder of their own. `rows A B` prints a header and those records. */
#define FUNCTIONS "lines() { seq -f '%.0f,text' $1 $2; }; rows() { echo id,v; lines $1 $2; }; "

static char *folder;
static struct arena arena;

static struct job_input make_file(const char *name, const char *command) {
    static int64_t number;
    g_autofree char *script = g_strdup_printf("%s { %s; } >%s", FUNCTIONS, command, name);
    int status;
    assert_true(g_spawn_sync(folder, (char *[]){"/bin/sh", "-ec", script, NULL}, NULL, 0, NULL, NULL, NULL, NULL,
                             &status, NULL));
    assert_int_equal(status, 0);
    const char *path = arena_printf(&arena, "%s/%s", folder, name);
    GStatBuf file;
    assert_int_equal(g_stat(path, &file), 0);
    return (struct job_input){.id = "id",
                              .number = ++number,
                              .path = path,
                              .location = path,
                              .size = file.st_size,
                              .modified = G_TIME_SPAN_DAY,
                              .guarded = true,
                              .follows = -1,
                              .expected_rows = -1};
}

static struct outcome *load_all(struct job_input *inputs, size_t count, const char *settings) {
    g_autofree char *all = g_strconcat("finalLineEnd=optional & threads=3", settings ? " & " : NULL, settings, NULL);
    struct options *options = options_from(all);
    struct job job = {.kind = JOB_LOAD, .source = "test", .input_count = count, .inputs = inputs};
    struct load_host host = {.source = AT_FDCWD};
    struct load *load;
    struct error err;
    assert_int_equal(load_prepare(&job, options, NULL, &host, &load, &err), 0);
    struct outcome *outcomes =
        memcpy(arena_alloc(&arena, count * sizeof *outcomes), load_outcomes(load), count * sizeof *outcomes);
    for (struct outcome *outcome = outcomes; outcome < outcomes + count; outcome++) {
        const char **texts[] = {&outcome->reason, &outcome->mark.header, &outcome->mark.sample,
                                &outcome->mark.hasher_state};
        for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
            *texts[i] = arena_strdup(&arena, *texts[i]);
    }
    load_free(load);
    options_free(options);
    return outcomes;
}

static const char *describe(const struct outcome *outcome) {
    static const char *const kinds[] = {
        [OUTCOME_LOADED] = "loaded",         [OUTCOME_APPENDED] = "appended",  [OUTCOME_DUPLICATE] = "duplicate",
        [OUTCOME_INCOMPLETE] = "incomplete", [OUTCOME_FAILED] = "failed",      [OUTCOME_IGNORED] = "ignored",
        [OUTCOME_CHANGED] = "changed",       [OUTCOME_UNDECIDED] = "undecided"};
    const char *kind = outcome->replaces ? "replaces" : kinds[outcome->kind];
    return outcome->rows ? arena_printf(&arena, "%s %d", kind, (int)outcome->rows) : kind;
}

static void relate(struct job_input *input, int64_t number, struct load_mark mark) {
    input->related = arena_alloc(&arena, sizeof *input->related);
    input->related_count = 1;
    *input->related = (struct related_load){number, mark, .is_compared = true, .is_earlier_version = true};
}

static void assert_same_mark(const struct load_mark *a, const struct load_mark *b) {
    assert_true(a->size == b->size && hashes_equal(a->hash, b->hash));
    assert_true(a->content_size == b->content_size && hashes_equal(a->content_hash, b->content_hash));
    assert_int_equal(a->next_row_index, b->next_row_index);
    /* Beyond its two ends, what a sample holds depends on the steps in which the records came. */
    assert_int_equal(strcspn(a->sample, "/~"), strcspn(b->sample, "/~"));
    assert_memory_equal(a->sample, b->sample, strcspn(a->sample, "+/~"));
}

struct pair {
    const char *old_name, *old, *new_name, *new, *expected, *settings;
    enum rewrite_policy policy;
};

#define MEMBER(name, command) command " >m/" name ".csv; "
#define ZIP_OF(members) "mkdir m; " members "cd m; zip -q - * | cat; cd ..; rm -r m"
#define JSON(first, last) "seq -f '{\"id\":%.0f,\"in\":{\"a\":[1,2]}}' " #first " " #last
#define ARRAY(first, last, gap) \
    "echo [; seq -s, -f '{\"id\":%.0f,\"in\":{\"a\":" gap "1}}' " #first " " #last "; echo ]"
#define UTF16 " | iconv -t utf-16"

static const struct pair pairs[] = {
    {"a.csv", "rows 1 5", "b.csv", "rows 1 5", .expected = "duplicate"},
    {"a.csv", "rows 1 5", "b.csv", "rows 1 7", .expected = "appended 2"},
    {"a.csv", "rows 1 5", "b.csv", "rows 6 9", .expected = "loaded 4"},
    {"a.csv", "rows 1 5", "b.csv", "rows 6 9", .expected = "replaces 4", .policy = REWRITE_REPLACE},
    {"a.csv", "rows 1 5", "b.csv", "rows 6 9", .expected = "failed", .policy = REWRITE_REFUSE},
    {"a.csv", "true", "b.csv", "rows 1 5", .expected = "loaded 5"},
    {"a.csv", "echo id,v", "b.csv", "rows 1 5", .expected = "appended 5"},
    {"a.csv", "rows 1 5", "b.csv", "true", .expected = "loaded"},
    /* Content is what is left after unpacking. */
    {"a.csv", "rows 1 5", "b.csv.gz", "rows 1 5 | gzip", .expected = "duplicate"},
    {"a.csv.gz", "rows 1 5 | gzip", "b.csv", "rows 1 5", .expected = "duplicate"},
    {"a.csv.gz", "rows 1 90000 | gzip -1", "b.csv.zst", "rows 1 90000 | zstd -1", .expected = "duplicate"},
    {"a.csv.gz", "rows 1 90000 | gzip -1", "b.csv.gz", "rows 1 90002 | gzip -2", .expected = "appended 2"},
    {"a.csv.gz", "rows 1 5 | gzip", "b.csv.gz", "rows 1 5 | gzip; lines 6 8 | gzip", .expected = "appended 3"},
    {"a.csv.gz", "rows 1 5 | gzip", "b.csv", "rows 1 6", .expected = "appended 1"},
    {"a.csv", "rows 1 5", "b.csv.gz", "rows 1 5 | gzip | head -c -3", .expected = "incomplete"},
    {"a.csv", "rows 1 5" UTF16, "b.csv", "rows 1 7" UTF16, .expected = "appended 2"},
    {"a.csv", "rows 1 5" UTF16, "b.csv.gz", "rows 1 7" UTF16 " | gzip", .expected = "appended 2"},
    {"a.csv", "printf '\\357\\273\\277'; rows 1 5", "b.csv.gz", "{ printf '\\357\\273\\277'; rows 1 7; } | gzip",
     .expected = "appended 2"},
    {"a.csv.enc", "rows 1 5 | base64", "b.csv.enc", "rows 1 5 | base64 -w 8", .expected = "duplicate",
     .settings = "decode=base64 -d"},
    {"a.csv.enc", "rows 1 5 | base64", "b.csv.gz.enc", "rows 1 6 | gzip | base64", .expected = "appended 1",
     .settings = "decode=base64 -d"},
    {"a.csv.enc", "rows 1 5" UTF16 " | base64", "b.csv.enc", "rows 1 6" UTF16 " | base64", .expected = "appended 1",
     .settings = "decode=base64 -d"},
    {"a.csv", "rows 1 5", "b.zip", ZIP_OF(MEMBER("a", "rows 1 5")), .expected = "duplicate"},
    {"a.zip", ZIP_OF(MEMBER("a", "rows 1 300000")), "b.csv", "rows 1 300000", .expected = "duplicate"},
    {"a.csv", "rows 1 5", "b.zip", ZIP_OF(MEMBER("a", "rows 1 6") MEMBER("b", "rows 7 8")), .expected = "appended 3"},
    {"a.zip", ZIP_OF(MEMBER("a", "rows 1 5")), "b.zip", ZIP_OF(MEMBER("a", "rows 1 5") MEMBER("b", "rows 6 8")),
     .expected = "appended 3"},
    {"a.zip", ZIP_OF(MEMBER("a", "rows 1 5") MEMBER("b", "rows 6 8")), "b.zip",
     ZIP_OF(MEMBER("a", "rows 0 5") MEMBER("b", "rows 6 8")), .expected = "undecided"},
    /* A member that comes again, however few its records. */
    {"a.zip", ZIP_OF(MEMBER("a", "rows 1 1") MEMBER("b", "rows 2 90")), "b.zip",
     ZIP_OF(MEMBER("a", "rows 1 1") MEMBER("b", "rows 102 190")), .expected = "undecided"},
    {"a.zip", ZIP_OF(MEMBER("a", "rows 1 50") MEMBER("b", "rows 51 60") MEMBER("c", "rows 61 99")), "b.zip",
     ZIP_OF(MEMBER("a", "rows 101 150") MEMBER("b", "rows 51 60") MEMBER("c", "rows 161 199")),
     .expected = "undecided"},
    {"a.zip", ZIP_OF(MEMBER("a", "rows 1 2") MEMBER("b", "rows 3 4")), "b.zip",
     ZIP_OF(MEMBER("a", "rows 1 2 | sed s/2/5/") MEMBER("b", "rows 6 7")), .expected = "loaded 4"},
    {"a.zip", ZIP_OF(MEMBER("a", "rows 1 1") MEMBER("b", "rows 2 4")), "b.zip",
     ZIP_OF(MEMBER("c", "rows 1 1") MEMBER("d", "rows 5 7")), .expected = "loaded 4"},
    /* A cut record. */
    {"a.csv", "printf 'id\\n1\\n25'", "b.csv", "printf 'id\\n1\\n2500\\n3\\n'", .expected = "replaces 3"},
    {"a.csv", "printf 'id\\n1\\n25'", "b.csv.gz", "printf 'id\\n1\\n2500\\n' | gzip", .expected = "replaces 2"},
    {"a.csv", "printf 'id\\n1\\n25'", "b.zip", ZIP_OF(MEMBER("a", "printf 'id\\n1\\n2500\\n'")),
     .expected = "replaces 2"},
    {"a.csv", "printf 'id\\n1\\n25'", "b.csv", "printf 'id\\n1\\n2500'", .expected = "undecided"},
    {"a.csv", "printf 'id\\n1\\n25'", "b.csv", "printf 'id\\n1\\n2500'", .expected = "incomplete",
     .settings = "tail=1s", .policy = REWRITE_ADD},
    {"a.csv", "printf 'id\\n1\\n25'", "b.csv", "printf 'id\\n1\\n25\\n3'", .expected = "appended 1"},
    {"a.txt", "echo one", "b.txt", "echo one; echo two", .expected = "undecided", .settings = "wholeText=true"},
    /* Shared records. */
    {"a.csv", "rows 1 5", "b.csv", "rows 1 5 | sed 3s/text/new/", .expected = "undecided"},
    {"a.csv", "rows 1 5", "b.csv", "rows 1 5 | sed 3s/text/new/", .expected = "loaded 5", .policy = REWRITE_ADD},
    {"a.csv", "rows 1 5", "b.csv", "rows 1 5 | sed 3s/text/new/", .expected = "replaces 5", .policy = REWRITE_REPLACE},
    {"a.csv", "rows 1 5", "b.csv", "rows 1 5 | sed 's/$/\\r/'", .expected = "undecided"},
    {"a.csv", "rows 1 5", "b.csv", "rows 1 5 | sed 's/,/;/; 1s/id/key/'", .expected = "undecided"},
    {"a.csv", "rows 1 10", "b.csv", "rows 1 5", .expected = "undecided"},
    {"a.csv", "rows 1 10", "b.csv", "rows 7 16", .expected = "loaded 10"},
    {"a.csv", "rows 1 2", "b.csv", "rows 0 2", .expected = "loaded 3"},
    {"a.csv", "rows 1 1; yes 2,text | head -n 50", "b.csv", "echo id,v; yes 2,text | head -n 40; lines 1 1",
     .expected = "loaded 41"},
    {"a.csv", "rows 1 90000", "b.csv", "rows 1 90000 | sed 500s/text/new/", .expected = "undecided"},
    {"a.csv", "rows 1 90000", "b.csv", "echo id,v; lines 1 90000 | sort -r", .expected = "undecided"},
    {"a.csv", "rows 1 90000", "b.csv", "rows 1 1000", .expected = "undecided"},
    {"a.csv", "rows 1 90000", "b.csv", "rows 30000 120000", .expected = "undecided"},
    {"a.csv", "rows 30000 120000", "b.csv", "rows 1 90000", .expected = "undecided"},
    {"a.csv", "rows 1 90000", "b.csv", "rows 89001 179000", .expected = "loaded 90000"},
    {"a.csv", "rows 1 1000", "b.csv", "rows 1 1000 | awk 'NR % 4'", .expected = "undecided"},
    {"a.csv", "rows 1 1000", "b.csv", "rows 1 3; lines 2001 2100", .expected = "loaded 103"},
    /* Neither end is shared. */
    {"a.csv", "rows 1 40", "b.csv", "rows 101 108; lines 9 32; lines 133 140", .expected = "undecided"},
    {"a.csv", "rows 1 1000", "b.csv", "rows 9 992", .expected = "undecided"},
    {"a.csv", "rows 1 90000", "b.csv", "rows 20000 80000; lines 100001 130000", .expected = "undecided"},
    {"a.csv", "rows 1 90000", "b.csv", "rows 40001 62500", .expected = "undecided"},
    {"a.csv.gz", "rows 1 90000 | gzip -1", "b.csv", "rows 9 89992 | awk 'NR % 4'", .expected = "undecided"},
    {"a.csv", "rows 1 90000", "b.csv", "rows 40001 62500; lines 100001 170000", .expected = "loaded 92500"},
    {"a.json", ARRAY(1, 5, ""), "b.json", ARRAY(1, 6, " "), .expected = "undecided"},
    {"a.json", JSON(1, 5), "b.json", JSON(1, 6), .expected = "appended 1"},
    {"a.json", JSON(1, 5), "b.json", JSON(6, 11), .expected = "loaded 6"},
};

/* A later version comes to the same whether the earlier one was committed before, or is in the same batch. */
static void each_pair_has_its_outcome_however_it_is_read(void **state) {
    (void)state;
    int wrong = 0;
    for (const struct pair *pair = pairs; pair < pairs + G_N_ELEMENTS(pairs); pair++) {
        struct job_input inputs[] = {make_file(pair->old_name, pair->old), make_file(pair->new_name, pair->new)};
        struct outcome afresh = *load_all(&inputs[1], 1, pair->settings);
        inputs[1].policy = pair->policy;
        for (int way = 0; way < 4; way++) {
            g_autofree char *settings = g_strconcat(way & 1 ? "pieceSize=200k" : "pieceSize=1g",
                                                    pair->settings ? " & " : NULL, pair->settings, NULL);
            struct job_input batch[] = {inputs[0], inputs[1]};
            if (way & 2)
                batch[1].follows = 0;
            else
                relate(&batch[1], batch[0].number, load_all(batch, 1, settings)->mark);
            const struct outcome *found = way & 2 ? load_all(batch, 2, settings) + 1 : load_all(batch + 1, 1, settings);
            if (!g_str_equal(describe(found), pair->expected) && ++wrong) {
                print_error("`%s`, then `%s`: %s (%s), not %s\n", pair->old, pair->new, describe(found), found->reason,
                            pair->expected);
                break;
            }
            bool names_old =
                found->kind == OUTCOME_APPENDED || found->kind == OUTCOME_DUPLICATE || found->kind == OUTCOME_UNDECIDED;
            assert_int_equal(found->continues, names_old ? batch[0].number : 0);
            if (found->kind <= OUTCOME_DUPLICATE)
                assert_same_mark(&found->mark, &afresh.mark);
        }
    }
    assert_int_equal(wrong, 0);
}

static void a_sample_is_as_manifests_have_it(void **state) {
    (void)state;
    struct job_input input = make_file("a.csv", "printf 'id,v\\n1,a\\n'");
    assert_string_equal(load_all(&input, 1, NULL)->mark.sample, "BaR5T2");
}

static void a_file_that_grew_in_small_steps_is_sampled_throughout(void **state) {
    (void)state;
    struct load_mark mark = {0};
    for (int last = 3; last <= 400; last += 1 + last / 16) {
        struct job_input input = make_file("a.csv", arena_printf(&arena, "rows 1 %d", last));
        if (mark.size)
            relate(&input, 1, mark);
        mark = load_all(&input, 1, NULL)->mark;
    }
    for (int first = 10; first < 300; first += 40) {
        struct job_input excerpt = make_file("a.csv", arena_printf(&arena, "rows %d %d", first, first + 70));
        relate(&excerpt, 1, mark);
        assert_string_equal(describe(load_all(&excerpt, 1, NULL)), "undecided");
    }
}

static void a_load_of_format_3_is_compared_by_its_stored_bytes(void **state) {
    (void)state;
    struct job_input input = make_file("a.csv.gz", "rows 1 5 | gzip");
    struct load_mark old = load_all(&input, 1, NULL)->mark;
    old = (struct load_mark){old.size, old.hash, 5, old.header, .content_size = old.size, .content_hash = old.hash};
    relate(&input, 1, old);
    assert_string_equal(describe(load_all(&input, 1, NULL)), "duplicate");
    input = make_file("a.csv.gz", "rows 1 5 | gzip; lines 6 7 | gzip");
    relate(&input, 1, old);
    const struct outcome *longer = load_all(&input, 1, NULL);
    assert_string_equal(describe(longer), "appended 2");
    input = make_file("a.csv", "rows 1 7");
    relate(&input, 2, longer->mark);
    assert_string_equal(describe(load_all(&input, 1, NULL)), "duplicate");
}

static void a_version_follows_the_nearest_one_that_is_accepted(void **state) {
    (void)state;
    const char *versions[][2] = {
        {"rows 1 2", "loaded 2"},       {"rows 1 3; printf '\\377,x\\n'", "failed"},
        {"rows 1 4; echo 5", "failed"}, {"rows 1 50000", "appended 49998"},
        {"rows 1 50000", "duplicate"},  {"rows 1 50001; echo 1.5,widens", "appended 2"},
        {"lines 7 8", "loaded 2"},      {"lines 7 9", "appended 1"},
    };
    struct job_input inputs[G_N_ELEMENTS(versions)];
    for (int i = 0; i < (int)G_N_ELEMENTS(versions); i++) {
        inputs[i] = make_file(arena_printf(&arena, "%d.csv", i), versions[i][0]);
        inputs[i].follows = i - 1;
        inputs[i].may_resume = true;
    }
    const struct outcome *found =
        load_all(inputs, G_N_ELEMENTS(inputs), "pieceSize=100k & mode=FAILFAST & inferColumnTypes=true");
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++)
        assert_string_equal(describe(&found[i]), versions[i][1]);
    assert_int_equal(found[3].continues, inputs[0].number);
    assert_string_equal(found[7].mark.header, found[0].mark.header);
}

static void an_append_that_a_mount_saw_reads_no_old_byte(void **state) {
    (void)state;
    for (int last = 100000; last < 100100; last += 7) {
        struct job_input input = make_file("a.csv", arena_printf(&arena, "rows 1 %d", last));
        struct load_mark old = load_all(&input, 1, NULL)->mark;
        input = make_file("a.csv", arena_printf(&arena, "rows 1 %d", last + 200));
        struct load_mark whole = load_all(&input, 1, NULL)->mark;
        /* Only a reading of the old bytes could notice this. */
        input = make_file("a.csv", arena_printf(&arena, "rows 1 %d | sed 70000s/text/TEXT/", last + 200));
        relate(&input, 1, old);
        input.is_append = true;
        assert_same_mark(&load_all(&input, 1, NULL)->mark, &whole);
        *(char *)old.hasher_state ^= 1;
        assert_string_equal(describe(load_all(&input, 1, NULL)), "undecided");
    }
}

static void a_copy_of_a_log_that_has_grown_since_is_a_duplicate_that_is_kept(void **state) {
    (void)state;
    struct job_input log = make_file("a.log", JSON(1, 50));
    struct load_mark mark = load_all(&log, 1, NULL)->mark;
    const char *copies[][2] = {{JSON(1, 3) " | gzip", "duplicate"},
                               {JSON(1, 30) " | gzip", "duplicate"},
                               {JSON(51, 53) " | gzip", "loaded 3"}};
    for (size_t i = 0; i < G_N_ELEMENTS(copies); i++) {
        struct job_input copy = make_file("a.log.1.gz", copies[i][0]);
        relate(&copy, log.number, mark);
        copy.related->is_tailed_log = true;
        const struct outcome *found = load_all(&copy, 1, NULL);
        assert_string_equal(describe(found), copies[i][1]);
        assert_int_equal(found->keep_source, found->kind == OUTCOME_DUPLICATE);
    }
}

static void what_follows_a_cut_file_after_clean_up_needs_a_line_of_its_own(void **state) {
    (void)state;
    const char *sequels[][2] = {{"echo rest", "failed"}, {"printf '\\nnext\\n'", "loaded 2"}};
    for (size_t i = 0; i < G_N_ELEMENTS(sequels); i++) {
        struct job_input input = make_file("a.log", sequels[i][0]);
        input.continues_path = input.path_open_ended = true;
        assert_string_equal(describe(load_all(&input, 1, "format=text & finalLineEnd=auto")), sequels[i][1]);
    }
}

static void endings_for_packing_are_no_part_of_a_path(void **state) {
    (void)state;
    const char *paths[][2] = {
        {"in/a.csv.GZ.gpg", "in/a.csv"}, {"a.zip", "a"}, {"a.gz/b", "a.gz/b"}, {"in/.gz", "in/.gz"},
        {"a.gz.csv", "a.gz.csv"},        {"a.", "a."}};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        assert_int_equal(path_without_endings(paths[i][0]), strlen(paths[i][1]));
}

static int make_folder(void **state) {
    (void)state;
    return (folder = g_dir_make_tmp("landfs-XXXXXX", NULL)) ? 0 : -1;
}

static int remove_folder(void **state) {
    (void)state;
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(names));)
        g_remove(arena_printf(&arena, "%s/%s", folder, name));
    arena_free(&arena);
    return g_rmdir(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_pair_has_its_outcome_however_it_is_read),
        cmocka_unit_test(a_sample_is_as_manifests_have_it),
        cmocka_unit_test(a_file_that_grew_in_small_steps_is_sampled_throughout),
        cmocka_unit_test(a_load_of_format_3_is_compared_by_its_stored_bytes),
        cmocka_unit_test(a_version_follows_the_nearest_one_that_is_accepted),
        cmocka_unit_test(an_append_that_a_mount_saw_reads_no_old_byte),
        cmocka_unit_test(a_copy_of_a_log_that_has_grown_since_is_a_duplicate_that_is_kept),
        cmocka_unit_test(what_follows_a_cut_file_after_clean_up_needs_a_line_of_its_own),
        cmocka_unit_test(endings_for_packing_are_no_part_of_a_path),
    };
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
