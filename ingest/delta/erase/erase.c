/* E1. The commit takes every such row out, and records neither the rows nor the condition.
 * E2. It is made even if no row is left, since it ends all work in flight on files that were begun before it (W4 in
 *     log_write.c). So those of landfs's files that were listed before it, and are not live after it, may be deleted.
 * E3. A file that cannot be searched counts as a copy. */
#include "ingest/delta/erase/erase.h"

#include "ingest/delta/change/deleted_rows.h"
#include "ingest/delta/change/removal.h"
#include "ingest/delta/data/change_feed.h"
#include "ingest/delta/data/each_file.h"
#include "ingest/delta/data/scan.h"
#include "ingest/delta/erase/bad_records.h"
#include "ingest/delta/erase/old_files.h"
#include "ingest/delta/erase/redact.h"
#include "ingest/delta/log/features.h"
#include "ingest/delta/maintain/maintenance.h"

#include <pthread.h>
#include <unistd.h>

/* The nodes of the plan. */
enum { CONDITION, DELIVERY_ID, FILE_PATH, SOURCE };

struct erasure {
    struct delta_table *table;
    bool dry_run;
    struct delta_progress progress;
    char *schema_json; /* that the condition was compiled for */
    const char *condition;
    struct scan_plan plan;
    struct row_removal *removal;
    struct data_file *no_changes;
    pthread_mutex_t lock; /* guards the lists of `report`, and `known_ids` */
    GHashTable *known_ids;
    size_t noted; /* of the report's deliveries */
    struct erasure_report report;
};

static void free_delivery(void *data) {
    struct erased_delivery *delivery = data;
    g_free(delivery->id);
    g_free(delivery->path);
    g_free(delivery->source);
    g_free(delivery);
}

static int compile(struct erasure *erasure, const char *condition, struct error *err) {
    const struct delta_table *table = erasure->table;
    const struct field *schema = delta_schema(table);
    AUTO_ARENA arena = {0};
    const char *texts[] = {condition, origin_expression(table, schema, DELIVERY_ID_FIELD, &arena),
                           origin_expression(table, schema, "file_path", &arena),
                           origin_expression(table, schema, "source", &arena), NULL};
    if (scan_plan_compile(&erasure->plan, schema, texts, err) < 0)
        return error_prefix(err, ERR_SETTING, "--where");
    if (sql_type(erasure->plan.nodes[CONDITION]).kind != TYPE_BOOLEAN)
        return error_set(err, ERR_SETTING, "--where needs a condition, such as \"email = 'ann@example.org'\"");
    return 0;
}

int erasure_new(struct delta_table *table, const char *condition, bool dry_run, const struct delta_progress *progress,
                struct erasure **erasure, struct error *err) {
    TRY(log_require_files(table, err));
    TRY(delta_check_schema(table, err));
    TRY(features_check_removable(table, err));
    *erasure = g_new(struct erasure, 1);
    **erasure = (struct erasure){
        table,
        dry_run,
        *progress,
        g_strdup(table->snapshot.metadata.schema_json),
        condition,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .known_ids = g_hash_table_new(g_str_hash, g_str_equal),
        .report = {.copies = g_ptr_array_new_with_free_func(g_free),
                   .strangers = g_ptr_array_new_with_free_func(g_free),
                   .deliveries = g_ptr_array_new_with_free_func(free_delivery),
                   .bad_records = g_ptr_array_new_with_free_func(g_free)},
    };
    return compile(*erasure, condition, err);
}

void erasure_free(struct erasure *erasure) {
    if (!erasure)
        return;
    g_hash_table_destroy(erasure->known_ids);
    g_ptr_array_unref(erasure->report.copies);
    g_ptr_array_unref(erasure->report.strangers);
    g_ptr_array_unref(erasure->report.deliveries);
    g_ptr_array_unref(erasure->report.bad_records);
    data_file_free(erasure->no_changes);
    scan_plan_clear(&erasure->plan);
    g_free(erasure->schema_json);
    g_free(erasure);
}

const struct erasure_report *erasure_report(const struct erasure *erasure) {
    return &erasure->report;
}

static char *text_of(const struct erasure *erasure, size_t node, struct sql_row *row) {
    struct sql_value value;
    bool has_text = sql_evaluate(erasure->plan.nodes[node], row, &value) && !value.is_null && value.text.len;
    return has_text ? g_strndup((const char *)value.text.data, value.text.len) : g_strdup("");
}

static void note_delivery(struct erasure *erasure, struct sql_row *row) {
    g_autofree char *id = text_of(erasure, DELIVERY_ID, row);
    pthread_mutex_lock(&erasure->lock);
    if (*id && !g_hash_table_contains(erasure->known_ids, id)) {
        struct erased_delivery delivery = {g_steal_pointer(&id), text_of(erasure, FILE_PATH, row),
                                           text_of(erasure, SOURCE, row)};
        g_hash_table_add(erasure->known_ids, delivery.id);
        g_ptr_array_add(erasure->report.deliveries, g_memdup2(&delivery, sizeof delivery));
    }
    pthread_mutex_unlock(&erasure->lock);
}

struct erasure_marking {
    struct erasure *erasure;
    struct row_marks *marks;
};

static int mark_rows(void *context, const struct column *rows, struct error *err) {
    const struct erasure_marking *marking = context;
    AUTO_ARENA arena = {0};
    struct sql_row row = {.columns = (const struct column *const *)rows->children, .arena = &arena};
    for (struct sql_value picks; row.row < rows->length; row.row++, marking->marks->rows++) {
        if (!sql_evaluate(marking->erasure->plan.nodes[CONDITION], &row, &picks))
            return error_set(err, ERR_SETTING,
                             "--where cannot be evaluated for one of the rows: %s; to compare text, "
                             "put the value in single quotes",
                             row.problem);
        if (picks.is_null || !picks.exact)
            continue;
        marks_set(marking->marks, marking->marks->rows);
        note_delivery(marking->erasure, &row);
    }
    return 0;
}

static int mark_file(struct erasure *erasure, const struct live_file *file, struct row_marks *marks,
                     struct error *err) {
    g_autoptr(ParquetReader) reader = parquet_reader_new(NULL);
    return scan_live_file(erasure->table, reader, file, erasure->plan.columns, mark_rows,
                          &(struct erasure_marking){erasure, marks}, err);
}

/* Whether it has such a row, even under a deletion vector. */
static int holds_copies(struct erasure *erasure, const struct live_file *file, struct error *err) {
    struct live_file whole = *file;
    struct row_marks marks = {0};
    whole.has_vector = false;
    int rc = mark_file(erasure, &whole, &marks, err);
    buf_free(&marks.bits);
    return rc == ERR_DAMAGED || rc == ERR_SETTING ? 1 : rc < 0 ? rc : marks.marked > 0;
}

static int choose(void *erasure, const struct live_file *file, struct row_choice *choice, struct error *err) {
    TRY(mark_file(erasure, file, &choice->marks, err));
    int has_hidden = file->has_vector ? holds_copies(erasure, file, err) : 0;
    choice->must_rewrite = has_hidden > 0;
    return MIN(has_hidden, 0);
}

static void append_erasure(const struct delta_table *table, struct buf *actions) {
    buf_append_text(actions, "{\"txn\":");
    append_transaction_body(ERASE_APP, snapshot_erasures(&table->snapshot) + 1, g_get_real_time() / 1000, actions);
    buf_append_text(actions, "}\n");
}

/* With no file of changes at all, the feed's readers would take the rewritten files for changes. */
static int append_no_changes(struct erasure *erasure, struct buf *actions, struct error *err) {
    struct delta_table *table = erasure->table;
    g_autoptr(Field) schema = stored_schema(table);
    AUTO_CHANGE_FILE empty = {0};
    discard_data_file(table, g_steal_pointer(&erasure->no_changes));
    struct live_file nowhere = {.key = DATA_FILE_PREFIX, .partition = "{}"};
    TRY(change_file_begin(&empty, table, schema, data_file_beside(table, &nowhere), "delete", err));
    TRY(rewrite_finish(&empty.rewrite, &erasure->no_changes, err));
    log_append_change(erasure->no_changes, actions);
    return 0;
}

/* For each delivery that has been found since the last call. */
static int note_deleted_rows(struct erasure *erasure, struct error *err) {
    const GPtrArray *deliveries = erasure->report.deliveries;
    for (; !erasure->dry_run && erasure->noted < deliveries->len; erasure->noted++)
        TRY(deleted_rows_note(erasure->table, ((struct erased_delivery *)deliveries->pdata[erasure->noted])->id, err));
    return 0;
}

static int compose(void *context, struct buf *actions, struct error *err) {
    struct erasure *erasure = context;
    struct delta_table *table = erasure->table;
    if (g_strcmp0(erasure->schema_json, table->snapshot.metadata.schema_json) != 0)
        return error_set(err, -ESTALE, "another writer has just altered the table");
    TRY(removal_prepare(erasure->removal, err));
    TRY(note_deleted_rows(erasure, err));
    struct removal_totals totals = removal_totals(erasure->removal);
    erasure->report.rows = totals.rows;
    erasure->report.files_rewritten = totals.files;
    log_begin_commit(table, "DELETE", "{}", false, actions);
    append_erasure(table, actions);
    removal_append_actions(erasure->removal, actions);
    bool hides_changes = totals.files && !erasure->dry_run && change_feed_is_on(&table->snapshot);
    return hides_changes ? append_no_changes(erasure, actions, err) : 0;
}

static int commit_removal(struct erasure *erasure, struct error *err) {
    struct removal_settings settings = {{{choose, erasure}}, erasure->progress, erasure->dry_run, true};
    erasure->removal = removal_new(erasure->table, &settings);
    AUTO_BUF unused = {0};
    int rc = erasure->dry_run ? compose(erasure, &unused, err) : log_commit(erasure->table, compose, erasure, err);
    removal_free(g_steal_pointer(&erasure->removal), delta_commit_was_refused(rc));
    return rc == -ESTALE ? error_set(err, rc, "the table was altered or erased from meanwhile; run this again") : rc;
}

static bool uses_partitions(const struct erasure *erasure) {
    const struct field *columns = erasure->plan.columns;
    for (size_t i = 0; i < columns->child_count; i++)
        if (is_partition_column(erasure->table, columns->children[i]->name))
            return true;
    return false;
}

static int search_old_file(void *context, const struct live_file *file, G_GNUC_UNUSED size_t index, struct error *err) {
    struct erasure *erasure = context;
    struct live_file placed = *file;
    placed.partition = file->partition ? file->partition : "{}";
    int holds = !file->partition && uses_partitions(erasure) ? 1 : holds_copies(erasure, &placed, err);
    struct erasure_report *report = &erasure->report;
    pthread_mutex_lock(&erasure->lock);
    if (holds > 0)
        g_ptr_array_add(((const struct old_file *)file)->is_ours ? report->copies : report->strangers,
                        g_strdup(file->key));
    pthread_mutex_unlock(&erasure->lock);
    return MIN(holds, 0);
}

static int compare_keys(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static int compare_deliveries(const void *left, const void *right) {
    const struct erased_delivery *a = *(void *const *)left, *b = *(void *const *)right;
    int order = strcmp(a->source, b->source);
    return order ? order : strcmp(a->path, b->path);
}

int erasure_remove_rows(struct erasure *erasure, struct error *err) {
    struct delta_table *table = erasure->table;
    g_autoptr(GHashTable) earlier = NULL;
    g_autoptr(GPtrArray) old_files = NULL;
    TRY(list_data_files(table, &earlier, err));
    TRY(commit_removal(erasure, err));
    TRY(find_old_files(table, earlier, &erasure->progress, &old_files, err));
    TRY(work_on_each_file(table, old_files, search_old_file, erasure, &erasure->progress, err));
    TRY(note_deleted_rows(erasure, err));
    TRY(bad_records_search(table, erasure->condition, erasure->report.deliveries, erasure->report.bad_records, err));
    g_ptr_array_sort(erasure->report.bad_records, compare_keys);
    g_ptr_array_sort(erasure->report.copies, compare_keys);
    g_ptr_array_sort(erasure->report.strangers, compare_keys);
    g_ptr_array_sort(erasure->report.deliveries, compare_deliveries);
    return 0;
}

/* The name of a partition's folder is a value too. Returns whether it is gone. */
static bool remove_if_empty(const char *folder, int depth) {
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    bool is_empty = true;
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        bool is_partition = strchr(name, '=') || g_str_equal(name, "_change_data");
        is_empty &= is_partition && !g_file_test(path, G_FILE_TEST_IS_SYMLINK) && remove_if_empty(path, depth + 1);
    }
    return entries && is_empty && depth > 0 && rmdir(folder) == 0;
}

/* It makes running writers read the log afresh. */
static int compose_notice(void *table, struct buf *actions, G_GNUC_UNUSED struct error *err) {
    log_begin_commit(table, "DELETE", "{}", true, actions);
    append_erasure(table, actions);
    return 0;
}

int erasure_delete_copies(struct erasure *erasure, struct error *err) {
    struct delta_table *table = erasure->table;
    const GPtrArray *copies = erasure->report.copies;
    if (erasure->dry_run)
        return 0;
    for (size_t i = 0; i < copies->len; i++) {
        TRY(delete_with_checksum(table->store, copies->pdata[i], err));
        TRY(progress_report(&erasure->progress, (int64_t)i, copies->len, err));
    }
    if (!store_is_remote(table->store))
        remove_if_empty(store_location(table->store), 0);
    int hid_partitions = redact_log(table, &erasure->progress, err);
    return hid_partitions > 0 ? log_commit(table, compose_notice, table, err) : hid_partitions;
}
