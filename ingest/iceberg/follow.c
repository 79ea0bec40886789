/* Makes the next table metadata: from the last one and the Delta commits since, or failing that from all live files.
 *
 * F1. A snapshot holds exactly the live files of one Delta version.
 * F2. A snapshot that removes a file is the oldest that is kept, so no vacuum can take a file of a listed snapshot.
 * F3. No snapshot holds a file that Iceberg's readers would misread. Such a file is first rewritten in the Delta table.
 */
#include "ingest/iceberg/iceberg.h"

#include "ingest/delta/log/properties.h"
#include "ingest/delta/maintain/maintenance.h"
#include "ingest/iceberg/changes.h"
#include "ingest/iceberg/data_files.h"
#include "ingest/iceberg/manifests.h"

enum { KEPT_SNAPSHOTS = 20, MAX_TRIES = 50 };

#define FINGERPRINT_KEY "landfs.delta-commit"
#define LAYOUT_KEY "landfs.layout"

struct follow_step {
    struct delta_table *table;
    const struct delta_progress *progress;
    const struct iceberg_metadata *last;
    const cJSON *parent; /* the last snapshot, or NULL */
    struct iceberg_schema schema;
    char *layout;
    struct manifests manifests;
    GPtrArray *outgrown; /* the identities of the files that must be rewritten */
    const char *operation;
};

static struct follow_step step_new(struct delta_table *table, const struct iceberg_metadata *last,
                                   const struct delta_progress *progress) {
    return (struct follow_step){.table = table,
                                .progress = progress,
                                .last = last,
                                .parent = metadata_current_snapshot(last->json),
                                .manifests = manifests_new(table->store),
                                .outgrown = g_ptr_array_new_with_free_func(g_free)};
}

static void step_clear(struct follow_step *step) {
    iceberg_schema_clear(&step->schema);
    g_free(step->layout);
    manifests_clear(&step->manifests);
    g_ptr_array_unref(step->outgrown);
}

static const char *summary_text(const cJSON *snapshot, const char *name) {
    return json_text(json_child(snapshot, "summary"), name);
}

static int64_t delta_version_of(const cJSON *snapshot) {
    const char *text = summary_text(snapshot, DELTA_VERSION_KEY);
    return text ? g_ascii_strtoll(text, NULL, 10) : -1;
}

/* What manifests rest on, beyond the schema. */
static char *describe_layout(const struct follow_step *step) {
    const struct snapshot *snapshot = &step->table->snapshot;
    const char *mapping = property_text(snapshot, "delta.columnMapping.mode");
    g_autofree char *location = metadata_url(step->table->store, NULL);
    AUTO_BUF text = {0};
    buf_printf(&text, "%s %s %s", snapshot->metadata.id, location, mapping ? mapping : "none");
    for (guint i = 0; i < step->schema.partition->len; i++) {
        const struct iceberg_column *column = step->schema.partition->pdata[i];
        g_autofree char *type = iceberg_type_name(column->type);
        buf_printf(&text, " %" G_GINT64_FORMAT " %s", column->id, type);
    }
    return g_compute_checksum_for_data(G_CHECKSUM_MD5, text.data, text.len);
}

static int step_begin(struct follow_step *step, struct error *err) {
    const struct snapshot *snapshot = &step->table->snapshot;
    const cJSON *json = step->last->json, *fields = json_child(metadata_current_schema(json), "fields");
    if (!delta_schema(step->table))
        return error_set(err, -EAGAIN, "the table is gone");
    if (property_is_true(snapshot, "delta.enableDeletionVectors"))
        return error_set(err, -EOPNOTSUPP,
                         "the table has deletion vectors; set delta.enableDeletionVectors to false, and run REORG "
                         "TABLE ... APPLY (PURGE)");
    TRY(iceberg_schema_make(&step->schema, snapshot, fields, json_integer(json, "last-column-id", 0), err));
    step->layout = describe_layout(step);
    step->manifests.schema = &step->schema;
    step->manifests.schema_id =
        json_integer(json, "current-schema-id", -1) + !cJSON_Compare(fields, step->schema.fields, true);
    step->manifests.snapshot_id = (int64_t)g_random_double_range(1, JSON_INTEGER_LIMIT);
    step->manifests.number = step->last->number + 1;
    return 0;
}

static int add_files(struct follow_step *step, const struct snapshot *source, struct error *err) {
    g_autoptr(GPtrArray) files = snapshot_files(source);
    for (guint i = 0; i < files->len; i++) {
        const struct live_file *file = files->pdata[i];
        g_autofree char *url = data_file_url(step->table, file->key);
        int64_t rows;
        int outgrown = data_file_examine(step->table, &step->schema, file, &rows, err);
        TRY(outgrown);
        if (outgrown)
            g_ptr_array_add(step->outgrown, g_strdup(file->identity));
        else if (step->outgrown->len == 0)
            TRY(manifests_add(&step->manifests, file, url, rows, err));
        TRY(progress_report(step->progress, i, files->len, err));
    }
    return 0;
}

static void add_count(cJSON *summary, const char *name, int64_t count) {
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, count);
    cJSON_AddStringToObject(summary, name, text);
}

static void summarize(const struct follow_step *step, const char *fingerprint, cJSON *summary) {
    int64_t files = 0, rows = 0;
    for (guint i = 0; i < step->manifests.list->len; i++) {
        const struct manifest_file *file = &g_array_index(step->manifests.list, struct manifest_file, i);
        files += file->added_files + file->existing_files;
        rows += file->added_rows + file->existing_rows;
    }
    cJSON_AddStringToObject(summary, "operation", step->operation);
    add_count(summary, "total-data-files", files);
    add_count(summary, "total-records", rows);
    add_count(summary, "total-delete-files", 0);
    add_count(summary, "total-position-deletes", 0);
    add_count(summary, "total-equality-deletes", 0);
    add_count(summary, DELTA_VERSION_KEY, step->table->snapshot.version);
    cJSON_AddStringToObject(summary, FINGERPRINT_KEY, fingerprint ? fingerprint : "");
    cJSON_AddStringToObject(summary, LAYOUT_KEY, step->layout);
}

static int make_snapshot(struct follow_step *step, int64_t now, cJSON *snapshot, struct error *err) {
    g_autofree char *list_url = NULL, *fingerprint = NULL;
    TRY(manifests_finish(&step->manifests, &list_url, err));
    int rc = changes_fingerprint(step->table, step->table->snapshot.version, &fingerprint, err);
    TRY(rc == -ENOENT ? 0 : rc);
    json_set_integer(snapshot, "snapshot-id", step->manifests.snapshot_id);
    if (step->parent)
        json_set_integer(snapshot, "parent-snapshot-id", json_integer(step->parent, "snapshot-id", 0));
    json_set_integer(snapshot, "sequence-number", step->manifests.number);
    json_set_integer(snapshot, "timestamp-ms", now);
    json_set_integer(snapshot, "schema-id", step->manifests.schema_id);
    cJSON_AddStringToObject(snapshot, "manifest-list", list_url);
    summarize(step, fingerprint, cJSON_AddObjectToObject(snapshot, "summary"));
    return 0;
}

/* Takes `newest`. Only the schemas of the snapshots that are kept stay. */
static void add_history(const struct follow_step *step, cJSON *newest, cJSON *json) {
    const cJSON *earlier = json_child(step->last->json, "snapshots"), *snapshot;
    int dropped = cJSON_GetArraySize(earlier) - (g_str_equal(step->operation, "append") ? KEPT_SNAPSHOTS - 1 : 0);
    cJSON *snapshots = cJSON_AddArrayToObject(json, "snapshots"), *log = cJSON_AddArrayToObject(json, "snapshot-log");
    cJSON_ArrayForEach(snapshot, earlier) {
        if (dropped-- <= 0)
            cJSON_AddItemToArray(snapshots, cJSON_Duplicate(snapshot, true));
    }
    cJSON_AddItemToArray(snapshots, newest);
    cJSON *schemas = cJSON_AddArrayToObject(json, "schemas");
    cJSON_AddItemToArray(schemas, iceberg_schema_json(step->schema.fields, step->manifests.schema_id));
    cJSON_ArrayForEach(snapshot, snapshots) {
        cJSON *entry = json_append_object(log);
        json_set_integer(entry, "snapshot-id", json_integer(snapshot, "snapshot-id", 0));
        json_set_integer(entry, "timestamp-ms", json_integer(snapshot, "timestamp-ms", 0));
        int64_t id = json_integer(snapshot, "schema-id", -1);
        const cJSON *schema = metadata_item(json_child(step->last->json, "schemas"), "schema-id", id);
        if (!metadata_item(schemas, "schema-id", id))
            cJSON_AddItemToArray(schemas, cJSON_Duplicate(schema, true));
    }
}

static void add_properties(const struct follow_step *step, cJSON *properties) {
    g_autofree char *mapping = cJSON_PrintUnformatted(step->schema.name_mapping);
    g_autofree char *catalogs_folder = metadata_url(step->table->store, ICEBERG_FOLDER "/catalog");
    cJSON_AddStringToObject(properties, "schema.name-mapping.default", mapping);
    /* The data files are Delta's: no Iceberg tool may delete one. */
    cJSON_AddStringToObject(properties, "gc.enabled", "false");
    /* Bounds may be rounded outwards. This keeps Spark from answering min() and max() from them. */
    cJSON_AddStringToObject(properties, "write.metadata.metrics.default", "counts");
    /* A catalog's own files go where no vacuum looks. It also makes Iceberg refuse a write that bypasses a catalog. */
    cJSON_AddStringToObject(properties, "write.metadata.path", catalogs_folder);
    cJSON_AddStringToObject(properties, "write.metadata.delete-after-commit.enabled", "true");
}

static void add_partitioning(const struct follow_step *step, cJSON *json) {
    cJSON *spec = json_append_object(cJSON_AddArrayToObject(json, "partition-specs"));
    json_set_integer(spec, "spec-id", 0);
    cJSON_AddItemToObject(spec, "fields", cJSON_Duplicate(step->schema.partition_fields, true));
    json_set_integer(json, "default-spec-id", 0);
    json_set_integer(json, "last-partition-id", FIRST_PARTITION_FIELD_ID - 1 + step->schema.partition->len);
    cJSON *order = json_append_object(cJSON_AddArrayToObject(json, "sort-orders"));
    json_set_integer(order, "order-id", 0);
    cJSON_AddArrayToObject(order, "fields");
    json_set_integer(json, "default-sort-order-id", 0);
}

static int step_commit(struct follow_step *step, struct error *err) {
    /* Readers refuse a history that goes back in time, as it might between hosts. */
    int64_t now = MAX(g_get_real_time() / 1000, json_integer(step->last->json, "last-updated-ms", 0) + 1);
    g_autoptr(cJSON) snapshot = cJSON_CreateObject();
    TRY(make_snapshot(step, now, snapshot, err));
    g_autofree char *location = metadata_url(step->table->store, NULL), *new_uuid = g_uuid_string_random();
    const char *uuid = json_text(step->last->json, "table-uuid");
    g_autoptr(cJSON) json = cJSON_CreateObject();
    json_set_integer(json, "format-version", 2);
    cJSON_AddStringToObject(json, "table-uuid", uuid ? uuid : new_uuid);
    cJSON_AddStringToObject(json, "location", location);
    json_set_integer(json, "last-sequence-number", step->manifests.number);
    json_set_integer(json, "last-updated-ms", now);
    json_set_integer(json, "last-column-id", step->schema.last_id);
    json_set_integer(json, "current-schema-id", step->manifests.schema_id);
    json_set_integer(json, "current-snapshot-id", step->manifests.snapshot_id);
    cJSON *branch = cJSON_AddObjectToObject(cJSON_AddObjectToObject(json, "refs"), "main");
    json_set_integer(branch, "snapshot-id", step->manifests.snapshot_id);
    cJSON_AddStringToObject(branch, "type", "branch");
    add_partitioning(step, json);
    add_properties(step, cJSON_AddObjectToObject(json, "properties"));
    add_history(step, g_steal_pointer(&snapshot), json);
    return metadata_commit(step->table->store, step->manifests.number, json, err);
}

/* Whether the log still has the very commit that the last snapshot shows. -ESTALE if not. */
static int check_lineage(struct follow_step *step, int64_t version, struct error *err) {
    if (version < 0 || version > step->table->snapshot.version || !step->schema.keeps_manifests ||
        g_strcmp0(summary_text(step->parent, LAYOUT_KEY), step->layout) != 0)
        return -ESTALE;
    g_autofree char *fingerprint = NULL;
    int rc = changes_fingerprint(step->table, version, &fingerprint, err);
    if (rc == -ENOENT && version == step->table->snapshot.version)
        return 0;
    TRY(rc);
    return g_strcmp0(fingerprint, summary_text(step->parent, FINGERPRINT_KEY)) == 0 ? 0 : -ESTALE;
}

static int remove_files(struct follow_step *step, GHashTable *keys, struct error *err) {
    g_autoptr(GHashTable) urls = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter each;
    void *key;
    for (g_hash_table_iter_init(&each, keys); g_hash_table_iter_next(&each, &key, NULL);)
        g_hash_table_add(urls, data_file_url(step->table, key));
    return manifests_remove(&step->manifests, urls, err);
}

/* -ESTALE, -ENOENT or ERR_DAMAGED: the last metadata is of no use. */
static int advance(struct follow_step *step, struct error *err) {
    TRY(step_begin(step, err));
    int64_t version = delta_version_of(step->parent);
    TRY(check_lineage(step, version, err));
    TRY(manifests_read(&step->manifests, step->parent, err));
    if (version == step->table->snapshot.version)
        return 0;
    AUTO_CHANGES changes = changes_new();
    TRY(changes_read(&changes, step->table, version, err));
    int removed = remove_files(step, changes.displaced, err);
    TRY(removed);
    TRY(add_files(step, &changes.added, err));
    step->operation = !removed ? "append" : changes.only_rearranges ? "replace" : "overwrite";
    return step->outgrown->len ? -ESTALE : step_commit(step, err);
}

static int rebuild(struct follow_step *step, struct error *err) {
    TRY(log_require_files(step->table, err));
    TRY(step_begin(step, err));
    TRY(add_files(step, &step->table->snapshot, err));
    step->operation = step->parent ? "overwrite" : "append";
    if (step->outgrown->len == 0)
        return step_commit(step, err);
    TRY(error_prefix(err, compact_each(step->table, step->outgrown, step->progress, err),
                     "files from before a column was widened must be rewritten"));
    return error_set(err, -EAGAIN, "files from before a column was widened keep coming");
}

#define AUTO_STEP __attribute__((cleanup(step_clear))) struct follow_step

/* -EEXIST or -EAGAIN: it must be tried again. */
static int try_to_follow(struct delta_table *table, const struct options *options,
                         const struct delta_progress *progress, struct error *err) {
    AUTO_ICEBERG_METADATA last = {0};
    TRY(metadata_read_newest(table->store, &last, err));
    if (delta_version_of(metadata_current_snapshot(last.json)) > table->snapshot.version)
        TRY(delta_refresh(table, err));
    AUTO_STEP step = step_new(table, &last, progress);
    int rc = advance(&step, err);
    if (rc != -ESTALE && rc != -ENOENT && rc != ERR_DAMAGED)
        return rc;
    /* A table that tracks its files goes on doing so, which a writer has no use for. */
    struct delta_table *whole;
    TRY(delta_open(store_location(table->store), options, &whole, err));
    AUTO_STEP afresh = step_new(whole, &last, progress);
    rc = rebuild(&afresh, err);
    delta_close(whole);
    return rc;
}

int iceberg_follow(struct delta_table *table, const struct options *options, const struct delta_progress *progress,
                   struct error *err) {
    int rc = -EAGAIN;
    for (int tries = 0; (rc == -EEXIST || rc == -EAGAIN) && tries < MAX_TRIES; tries++)
        rc = delta_schema(table) ? try_to_follow(table, options, progress, err) : 0;
    return error_prefix(err, rc, "the rows are in the Delta table, but its Iceberg metadata is not current");
}
