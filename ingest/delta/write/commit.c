/* Publishes one batch. True after a crash at any point:
 *
 * C1. Every data file and manifest that the log leads to is durable.
 * C2. A batch is committed only on top of the txn that its job expects, so none is committed twice.
 * C3. The rows that a batch adds and those that it takes out change in one commit. */
#include "ingest/delta/change/draft.h"
#include "ingest/delta/change/edits.h"
#include "ingest/delta/change/replacement.h"
#include "ingest/delta/log/constraints.h"
#include "ingest/delta/log/evolve.h"
#include "ingest/delta/log/physical.h"
#include "ingest/delta/log/properties.h"
#include "ingest/delta/manifest/history.h"
#include "ingest/delta/manifest/manifest_log.h"
#include "ingest/delta/manifest/other_sources.h"

enum { MAINTENANCE_STEP = 10 };

struct commit {
    struct delta_table *table;
    const struct delta_batch *batch;
    char *planned_schema;   /* the table's, as JSON, when the batch was planned */
    char *planned_metadata; /* its whole `metaData` then, if the batch depends on that; otherwise NULL */
    int64_t planned_erasures;
    uint64_t planned_sources;
    struct replacement *replacement; /* NULL for an append */
    bool staged;
    int64_t follows;
    int64_t last_version; /* of this source's commit before this one */
};

/* The manifest serves every try: it does not depend on what other writers do, short of a RESTORE. */
static int stage_manifest(struct commit *commit, struct error *err) {
    const struct job *job = commit->batch->job;
    struct manifest manifest = {
        .batch = job->batch,
        .previous = job->previous_batch,
        .version = commit->table->snapshot.version + 1,
        .time = g_get_real_time(),
        .source = job->source,
    };
    g_autoptr(Chain) chain = manifest_log_open(commit->table, job->source_id);
    TRY(manifest_log_last_batch(chain, &manifest.follows, err));
    if (commit->staged)
        return manifest.follows == commit->follows ? 0 : error_set(err, -ESTALE, "the table has just been restored");
    commit->staged = true;
    commit->follows = manifest.follows;
    return manifest_log_stage(commit->table, job->source_id, &manifest, commit->batch->entries,
                              commit->batch->entry_count, err);
}

static void append_transaction(const struct job *job, struct buf *actions) {
    g_autofree char *app = g_strconcat(OWN_APP_PREFIX, job->source_id, NULL);
    buf_append_text(actions, "{\"txn\":");
    append_transaction_body(app, job->batch, g_get_real_time() / 1000, actions);
    buf_append_text(actions, "}\n");
}

/* Whether data files are right only for the very metadata that they were written under. */
static bool binds_data_files(const struct delta_table *table) {
    return column_mapping_of(&table->snapshot) != MAPPING_NONE || constraints_exist(&table->snapshot.metadata);
}

static int check_metadata(const struct commit *commit, struct error *err) {
    bool matters = commit->batch->file_count > 0 && (commit->planned_metadata || binds_data_files(commit->table));
    if (matters && g_strcmp0(commit->planned_metadata, commit->table->snapshot.metadata.action) != 0)
        return error_set(err, -ESTALE, "another writer has just altered the table");
    return 0;
}

static int append_changes(const struct commit *commit, struct buf *actions, struct error *err) {
    const struct delta_batch *batch = commit->batch;
    struct delta_table *table = commit->table;
    if (batch->draft) {
        log_begin_commit(table, "WRITE", REBUILD_PARAMETERS, false, actions);
        return draft_append_actions(table, batch, actions, err);
    }
    if (commit->replacement)
        replacement_begin_commit(commit->replacement, actions);
    else
        log_begin_commit(table, "WRITE", "{\"mode\":\"Append\"}", true, actions);
    bool as_planned = g_strcmp0(commit->planned_schema, table->snapshot.metadata.schema_json) == 0;
    TRY(evolve_append_actions(&table->snapshot, batch, as_planned, actions, err));
    if (commit->replacement)
        return replacement_append_actions(commit->replacement, actions, err);
    for (size_t i = 0; i < batch->file_count; i++)
        log_append_add(batch->files[i], true, actions);
    return 0;
}

static int commit_to_draft(const struct commit *commit, struct error *err) {
    AUTO_BUF actions = {0};
    TRY(append_changes(commit, &actions, err));
    return draft_apply(commit->table, buf_span(&actions), err);
}

static int compose(void *context, struct buf *actions, struct error *err) {
    struct commit *commit = context;
    struct delta_table *table = commit->table;
    const struct delta_batch *batch = commit->batch;
    TRY(history_trace(table, batch->job->source_id, err));
    TRY(delta_check_expected(table, batch->job, err));
    TRY(delta_check_writable(table, err));
    TRY(check_metadata(commit, err));
    TRY(log_check_erasures(table, commit->planned_erasures, err));
    if (batch->replaces_all && sources_stamp(&table->snapshot) != commit->planned_sources)
        return error_set(err, -ESTALE, "another source has just loaded into the table");
    const struct transaction *last = snapshot_source(&table->snapshot, batch->job->source_id);
    commit->last_version = last ? MAX(last->log_version, 0) : 0;
    TRY(append_changes(commit, actions, err));
    append_transaction(batch->job, actions);
    return stage_manifest(commit, err);
}

int delta_commit(struct delta_table *table, const struct delta_batch *batch, struct error *err) {
    if (!table->is_draft && batch->job->batch <= batch->job->previous_batch)
        return error_set(err, -ESTALE, "the batch number is not above the last one");
    g_autofree char *planned_schema = g_strdup(table->snapshot.metadata.schema_json);
    g_autofree char *planned_metadata = binds_data_files(table) ? g_strdup(table->snapshot.metadata.action) : NULL;
    struct commit commit = {table,
                            batch,
                            planned_schema,
                            planned_metadata,
                            snapshot_erasures(&table->snapshot),
                            sources_stamp(&table->snapshot),
                            .replacement = replacement_new(table, batch)};
    int rc = commit.replacement ? log_track_files(table, err) : 0;
    if (rc == 0)
        rc = table->is_draft ? commit_to_draft(&commit, err) : log_commit(table, compose, &commit, err);
    replacement_finish(commit.replacement, rc);
    int64_t step = MIN(MAINTENANCE_STEP, property_checkpoint_interval(&table->snapshot));
    table->maintenance_due = rc == 0 && table->snapshot.version / step != commit.last_version / step;
    return rc;
}
