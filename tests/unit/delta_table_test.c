/* Several writers on one real table, with their steps interleaved by hand. */
#include "ingest/delta/log/log.h"
#include "ingest/delta/upkeep.h"
#include "ingest/store/backend.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#define OK(call)                         \
    do {                                 \
        if ((call) < 0)                  \
            fail_msg("%s", err.message); \
    } while (0)

static struct error err;
static char *folder;

struct host {
    const char *id;
    struct options *options;
    struct delta_table *table;
    int64_t batch;
};

static struct host hosts[2];
static struct host *const east = &hosts[0], *const west = &hosts[1];

static void reopen(struct host *host) {
    delta_close(host->table);
    OK(delta_open(folder, host->options, &host->table, &err));
    OK(delta_refresh(host->table, &err));
}

static int set_up(void **state) {
    (void)state;
    folder = g_dir_make_tmp("landfs-XXXXXX", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++) {
        hosts[i] = (struct host){.id = i ? "west" : "east", .options = options_new()};
        reopen(&hosts[i]);
    }
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int tear_down(void **state) {
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++) {
        delta_close(hosts[i].table);
        options_free(hosts[i].options);
    }
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    g_free(folder);
    return 0;
}

/* One row: the delivery `id`, and 1 in the named column. */
static struct data_file *write_row(struct host *host, const struct field *schema, const char *id) {
    g_autoptr(Column) rows = column_for_field(schema);
    column_append(rows->children[1]->children[0], TAG_VALUE, (struct span[]){span_of(id)});
    column_append(rows->children[0], TAG_VALUE, &(int64_t){1});
    column_pad(rows, 1);
    rows->children[1]->tags[0] = TAG_VALUE;
    struct data_file *file = data_file_new(NULL, NULL);
    struct upload *upload;
    const struct parquet_summary *summary;
    OK(upload_begin(delta_store(host->table), file->key, &upload, &err));
    struct parquet_writer *writer = parquet_writer_new(&(struct parquet_settings){.schema = schema}, upload);
    OK(parquet_writer_append(writer, rows, &err));
    OK(parquet_writer_finish(writer, 0, &summary, &err));
    data_file_describe(file, host->table, schema, summary);
    parquet_writer_free(writer);
    OK(upload_finish(upload, &err));
    return file;
}

struct test_load {
    int id, replaces; /* delivery numbers; 0 replaces none */
    const char *column;
    enum type_kind kind;
};

static int try_load(struct host *host, struct test_load load) {
    char ids[2][16 + BUF_PADDING] = {0};
    snprintf(ids[0], sizeof ids[0], "%05d", load.id);
    snprintf(ids[1], sizeof ids[1], "%05d", load.replaces);
    g_autoptr(Field) schema = field_new("", (struct type){.kind = TYPE_STRUCT});
    field_add(schema,
              field_new(load.column ? load.column : "n", (struct type){.kind = load.kind ? load.kind : TYPE_INT}));
    field_add(field_add(schema, field_new("_ingest", schema->type)),
              field_new("delivery_id", (struct type){.kind = TYPE_STRING}));
    struct data_file *file = write_row(host, schema, ids[0]);
    struct job job = {.source_id = host->id, .previous_batch = host->batch, .batch = g_get_real_time()};
    struct outcome entries[] = {{.id = ids[0], .rows = 1}, {.kind = OUTCOME_REMOVED, .id = ids[1]}};
    struct delta_batch batch = {&job, host->options, schema, NULL, 1, &file, load.replaces ? 2 : 1, .entries = entries};
    int rc = delta_commit(host->table, &batch, &err);
    host->batch = rc == 0 ? job.batch : host->batch;
    data_file_free(file);
    return rc;
}

static void load_range(struct host *host, int first, int last) {
    for (int id = first; id <= last; id++)
        OK(try_load(host, (struct test_load){.id = id}));
}

static void fail_on_problem(void *context, const char *message) {
    (void)context;
    fail_msg("%s", message);
}

static int count_rows(void *counts, struct span id, int64_t rows, G_GNUC_UNUSED struct error *unused) {
    char *key = g_strdup_printf("%.*s", SPAN_PRINTF(id));
    g_hash_table_insert(counts, key, GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key)) + rows));
    return 0;
}

/* As a new reader sees it: each delivery from `first` to `last` once, and no other. Returns the count of files. */
static int64_t assert_holds(int first, int last) {
    struct host reader = {.options = east->options};
    reopen(&reader);
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct delta_audit audit = {fail_on_problem, count_rows, .context = counts};
    OK(delta_audit(reader.table, &audit, &err));
    assert_int_equal(audit.rows, last - first + 1);
    for (int id = first; id <= last; id++) {
        g_autofree char *key = g_strdup_printf("%05d", id);
        assert_int_equal(GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key)), 1);
    }
    delta_close(reader.table);
    return audit.files;
}

static void optimize(struct host *host) {
    OK(delta_optimize(host->table, &(struct delta_upkeep){0}, &err));
}

/* Runs `rival` just before the host's next commit is sent, and then gives `reply` in place of success. */
static struct {
    struct store_backend backend;
    void (*rival)(void);
    int reply;
} race;

static int racing_put(struct store *store, const char *key, struct span data, bool if_absent, struct object_info *info,
                      struct error *error) {
    store->backend = &local_backend;
    if (race.rival)
        race.rival();
    int rc = local_backend.put(store, key, data, if_absent, info, error);
    return rc == 0 && race.reply ? error_set(error, race.reply, "the reply was lost") : rc;
}

static void arrange_race(struct host *host, void (*rival)(void), int reply) {
    race.backend = local_backend;
    race.backend.put = racing_put;
    race.rival = rival;
    race.reply = reply;
    delta_store(host->table)->backend = &race.backend;
}

static void west_adds_a_column(void) {
    OK(try_load(west, (struct test_load){.id = 1, .column = "b"}));
}

static void hosts_that_race_to_create_a_table_each_add_their_columns(void **state) {
    (void)state;
    arrange_race(east, west_adds_a_column, 0);
    OK(try_load(east, (struct test_load){.id = 2, .column = "a"}));
    assert_holds(1, 2);
    assert_int_equal(field_find(delta_schema(east->table), "b"), 0);
    assert_int_equal(field_find(delta_schema(east->table), "a"), 1);
    assert_int_equal(field_find(delta_schema(east->table), "_ingest"), 2);
    assert_string_equal(east->table->snapshot.metadata.id, west->table->snapshot.metadata.id);
}

static void a_column_that_the_winner_defined_otherwise_commits_nothing(void **state) {
    (void)state;
    arrange_race(east, west_adds_a_column, 0);
    assert_int_equal(try_load(east, (struct test_load){.id = 2, .column = "b", .kind = TYPE_LONG}), -ESTALE);
    assert_int_equal(try_load(east, (struct test_load){.id = 2, .column = "B"}), -ESTALE);
    assert_int_equal(try_load(east, (struct test_load){.id = 2, .column = "b", .kind = TYPE_DATE}), -ESTALE);
    assert_holds(1, 1);
    assert_int_equal(east->table->snapshot.protocol.reader, 1);
}

static void a_twin_with_the_same_source_id_cannot_commit_on_an_old_batch(void **state) {
    (void)state;
    west->id = east->id;
    arrange_race(east, west_adds_a_column, 0);
    assert_int_equal(try_load(east, (struct test_load){.id = 1, .column = "b"}), -ESTALE);
    assert_holds(1, 1);
}

struct replayed {
    int next;
    int64_t last_version;
};

static int expect_in_order(void *context, const struct outcome *entries, size_t count, struct error *error) {
    (void)error;
    struct replayed *replayed = context;
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(g_ascii_strtoll(entries[i].id, NULL, 10), replayed->next++);
        assert_true(entries[i].table_version > replayed->last_version);
        replayed->last_version = entries[i].table_version;
    }
    return 0;
}

/* Returns the version of the last. */
static int64_t assert_replays(struct host *host, int64_t after, int first, int last) {
    struct replayed replayed = {first, -1};
    OK(delta_refresh(host->table, &err));
    OK(delta_replay(host->table, host->id, after, expect_in_order, &replayed, &err));
    assert_int_equal(replayed.next, last + 1);
    return replayed.last_version;
}

static void a_commit_that_collides_with_its_own_resending_has_won(void **state) {
    (void)state;
    arrange_race(east, NULL, -EEXIST);
    load_range(east, 1, 2);
    assert_holds(1, 2);
}

static void a_commit_whose_reply_was_lost_is_found_and_not_repeated(void **state) {
    (void)state;
    arrange_race(east, west_adds_a_column, 0);
    load_range(east, 2, 2);
    arrange_race(east, NULL, -ETIMEDOUT);
    assert_int_equal(try_load(east, (struct test_load){.id = 3}), -ETIMEDOUT);
    assert_int_equal(try_load(east, (struct test_load){.id = 3}), -ESTALE);
    assert_int_equal(assert_replays(east, 0, 2, 3), 2);
    assert_holds(1, 3);
}

static void a_stale_file_handle_after_a_commit_is_not_taken_for_a_refusal(void **state) {
    (void)state;
    load_range(east, 1, 3);
    arrange_race(east, NULL, -ESTALE);
    assert_int_equal(delta_optimize(east->table, &(struct delta_upkeep){0}, &err), -EIO);
    assert_int_equal(assert_holds(1, 3), 1);
    arrange_race(east, NULL, -ESTALE);
    assert_int_equal(try_load(east, (struct test_load){.id = 4, .replaces = 1}), -EIO);
    assert_holds(2, 4);
}

static void west_compacts(void) {
    optimize(west);
}

static void a_removal_follows_its_rows_into_a_compacted_file(void **state) {
    (void)state;
    load_range(east, 1, 2);
    optimize(east);
    load_range(east, 3, 3);
    arrange_race(east, west_compacts, 0);
    OK(try_load(east, (struct test_load){.id = 4, .replaces = 1}));
    assert_int_equal(assert_holds(2, 4), 2);
}

static void west_replaces_the_first(void) {
    OK(try_load(west, (struct test_load){.id = 4, .replaces = 1}));
}

static void a_compaction_that_loses_an_input_brings_no_rows_back(void **state) {
    (void)state;
    load_range(east, 1, 3);
    OK(delta_refresh(west->table, &err));
    arrange_race(east, west_replaces_the_first, 0);
    optimize(east);
    assert_int_equal(assert_holds(2, 4), 3);
}

static int count_name(void *count, const char *name, const struct object_info *info, struct error *error) {
    (void)name, (void)info, (void)error;
    ++*(int *)count;
    return 0;
}

static void a_long_history_stays_small_and_costs_no_more_requests(void **state) {
    (void)state;
    enum { COMMITS = 300 };
    int64_t batches[COMMITS + 1] = {0}, first_cost = 0;
    for (int id = 1; id <= COMMITS; id++) {
        int64_t before = store_request_count(delta_store(east->table));
        load_range(east, id, id);
        batches[id] = east->batch;
        int64_t cost = store_request_count(delta_store(east->table)) - before;
        first_cost = id == 2 ? cost : first_cost;
        assert_true(id <= 2 || cost <= first_cost + 2);
        if (east->table->maintenance_due)
            OK(delta_maintain(west->table, east->id, west->options, &err));
    }
    assert_in_range(first_cost, 1, 5);
    assert_in_range(assert_holds(1, COMMITS), 1, 30);
    int manifests = 0;
    OK(store_list(delta_store(east->table),
                  &(struct store_listing){.folder = "_landfs/east", .visit = count_name, .context = &manifests}, &err));
    assert_in_range(manifests, 1, 48);
    reopen(east);
    assert_in_range(store_request_count(delta_store(east->table)), 1, 65);
    for (int after = 0; after < COMMITS; after += 37)
        assert_replays(east, batches[after], after + 1, COMMITS);
}

static void a_cleaned_log_is_read_afresh_and_never_written_below_its_checkpoint(void **state) {
    (void)state;
    OK(options_assign(east->options, "tableProperty.delta.logRetentionDuration=interval 0 seconds", &err));
    load_range(east, 1, 1);
    OK(delta_refresh(west->table, &err));
    load_range(west, 2, 5);
    optimize(west);
    struct delta_upkeep upkeep = {0};
    OK(delta_vacuum(west->table, &upkeep, &err));
    assert_int_equal(upkeep.files_removed, 5);
    load_range(east, 6, 6);
    assert_holds(1, 6);
}

static void a_log_with_a_gap_is_refused(void **state) {
    (void)state;
    load_range(east, 1, 3);
    OK(store_delete(delta_store(east->table), "_delta_log/00000000000000000001.json", &err));
    assert_int_equal(delta_refresh(west->table, &err), ERR_DAMAGED);
    assert_non_null(strstr(err.message, "lacks version 1"));
}

static void a_damaged_checkpoint_is_passed_over(void **state) {
    (void)state;
    load_range(east, 1, 3);
    optimize(east);
    OK(store_put(delta_store(east->table), "_delta_log/00000000000000000003.checkpoint.parquet", span_of("PAR1"), false,
                 &err));
    assert_holds(1, 3);
}

static void a_file_that_failed_to_sync_early_stops_the_commit(void **state) {
    (void)state;
    struct store *store = delta_store(east->table);
    OK(store_stage(store, "vanishing", span_of("x"), &err));
    g_autofree char *path = g_build_filename(folder, "vanishing", NULL);
    assert_int_equal(remove(path), 0);
    int rc = 0;
    for (int i = 0; rc == 0 && i < 1000; i++) {
        g_autofree char *key = g_strdup_printf("%d", i);
        rc = store_stage(store, key, span_of("x"), &err);
    }
    assert_int_equal(rc, -ENOENT);
    assert_int_equal(try_load(east, (struct test_load){.id = 1}), -ENOENT);
    assert_non_null(strstr(err.message, "vanishing"));
    load_range(east, 1, 1);
    assert_holds(1, 1);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(hosts_that_race_to_create_a_table_each_add_their_columns),
        TEST(a_column_that_the_winner_defined_otherwise_commits_nothing),
        TEST(a_twin_with_the_same_source_id_cannot_commit_on_an_old_batch),
        TEST(a_commit_that_collides_with_its_own_resending_has_won),
        TEST(a_commit_whose_reply_was_lost_is_found_and_not_repeated),
        TEST(a_stale_file_handle_after_a_commit_is_not_taken_for_a_refusal),
        TEST(a_removal_follows_its_rows_into_a_compacted_file),
        TEST(a_compaction_that_loses_an_input_brings_no_rows_back),
        TEST(a_long_history_stays_small_and_costs_no_more_requests),
        TEST(a_cleaned_log_is_read_afresh_and_never_written_below_its_checkpoint),
        TEST(a_file_that_failed_to_sync_early_stops_the_commit),
        TEST(a_log_with_a_gap_is_refused),
        TEST(a_damaged_checkpoint_is_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
