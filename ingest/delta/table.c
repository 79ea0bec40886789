#include "ingest/delta/log/evolve.h"
#include "ingest/delta/manifest/history.h"
#include "ingest/delta/manifest/peer_shards.h"
#include "ingest/schema/types/render.h"

#include <inttypes.h>

void table_set_options(struct delta_table *table, const struct options *options) {
    options_free(table->options);
    table->options = options_copy(options);
    table->compression = options->compression;
    table->encodings = options->parquet_encodings;
    table->metadata_column = table->options->metadata_column;
    table->may_overlap = options->given.include_existing_files;
}

int delta_open(const char *location, const struct options *options, struct delta_table **table, struct error *err) {
    struct store *store;
    TRY(delta_check_options(options, err));
    TRY(store_open(location, options, &store, err));
    *table = g_new(struct delta_table, 1);
    **table = (struct delta_table){
        .store = store, .recent = g_array_new(false, false, sizeof(struct recent_commit)), .checkpoint_version = -1};
    table_set_options(*table, options);
    snapshot_init(&(*table)->snapshot, false);
    return 0;
}

void delta_close(struct delta_table *table) {
    if (!table)
        return;
    snapshot_clear(&table->snapshot);
    g_array_unref(table->recent);
    store_close(table->store);
    options_free(table->options);
    g_free(table);
}

struct store *delta_store(struct delta_table *table) {
    return table->store;
}

const struct field *delta_schema(const struct delta_table *table) {
    return schema_is_placeholder(&table->snapshot) ? NULL : table->snapshot.metadata.schema;
}

const char *const *delta_partition_columns(const struct delta_table *table) {
    return delta_schema(table) && !delta_schema(table)->is_outline
               ? (const char *const *)table->snapshot.metadata.partition_columns
               : NULL;
}

int delta_check_expected(struct delta_table *table, const struct job *job, struct error *err) {
    const char *location = store_location(table->store);
    if (job->table_id && table->snapshot.version < 0)
        return error_set(err, -ESTALE, "the table %s is gone", location);
    if (job->table_id && !g_str_equal(job->table_id, table->snapshot.metadata.id))
        return error_set(err, -ESTALE, "%s is no longer the table that was being loaded", location);
    const struct transaction *last = snapshot_source(&table->snapshot, job->source_id);
    int64_t batch = last ? last->version : 0;
    if (batch != job->previous_batch)
        return error_set(err, -ESTALE, "%s is at batch %" PRId64 " of this source, and the ledger at batch %" PRId64,
                         location, batch, job->previous_batch);
    if (kin_stamp(&table->snapshot, job->source_id) != job->kin_stamp)
        return error_set(err, -ESTALE, "a run that splits this source another way has loaded into %s", location);
    if (job->table_id && history_rolled_back(table, job->source_id))
        return error_set(err, -ESTALE, "%s was restored to a version before the last load", location);
    bool is_first_load = !last && job->input_count > 0 && !job->inputs[0].adopt;
    return is_first_load && !table->may_overlap ? peer_shards_check_overlap(table, job, err) : 0;
}

int delta_note_bad_records(struct delta_table *table, const char *location, struct error *err) {
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, location, -1);
    g_autofree char *key = g_strconcat(BAD_RECORDS_NOTES "/", name, NULL);
    int rc = store_stat(table->store, key, &(struct object_info){0}, err);
    return rc == -ENOENT ? store_put(table->store, key, span_of(location), false, err) : rc;
}

static gboolean is_own_app(void *app, G_GNUC_UNUSED void *transaction, G_GNUC_UNUSED void *context) {
    return g_str_has_prefix(app, OWN_APP_PREFIX);
}

static bool has_own_source(const struct snapshot *snapshot) {
    return g_hash_table_find(snapshot->transactions, is_own_app, NULL);
}

int delta_describe(struct delta_table *table, const char *source_id, struct table_state *state, struct arena *arena,
                   struct error *err) {
    const struct snapshot *snapshot = &table->snapshot;
    if (snapshot->version >= 0 && !has_own_source(snapshot))
        TRY(log_track_files(table, err));
    TRY(history_trace(table, source_id, err));
    const struct transaction *last = snapshot_source(snapshot, source_id);
    const struct field *schema = delta_schema(table);
    AUTO_BUF text = {0};
    if (schema)
        render_schema(&text, schema);
    *state = (struct table_state){
        .exists = snapshot->version >= 0,
        .has_foreign_rows = snapshot->files && !has_own_source(snapshot) && g_hash_table_size(snapshot->files) > 0,
        .rolled_back = history_rolled_back(table, source_id),
        .id = arena_strdup(arena, snapshot->metadata.id),
        .version = snapshot->version,
        .batch = last ? last->version : 0,
        .commit_time = snapshot->commit_time,
        .schema_json = schema ? arena_strdup(arena, snapshot->metadata.schema_json) : NULL,
        .schema_text = schema ? arena_strdup(arena, buf_text(&text)) : NULL,
        .maintenance_due = table->maintenance_due,
    };
    peer_shards_describe(snapshot, source_id, state, arena);
    return 0;
}
