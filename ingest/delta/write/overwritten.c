/* Finds this source's commits that another writer has overwritten. Open-source Spark sees that a version is free and
 * then writes it, on local disk and on S3, so it can replace a commit that came in between.
 *
 * The manifest of such a batch is still there, and so is the version that it names, but no commit holds its txn. */
#include "ingest/delta/change/merge.h"
#include "ingest/delta/change/replacement.h"
#include "ingest/delta/manifest/history.h"
#include "ingest/delta/manifest/manifest_log.h"

#include <inttypes.h>

enum { LOCAL_REACH = 10000, REMOTE_REACH = 200 };
/* A version that was written further from the manifest's time belongs to another log, such as that of a clone. */
static const int64_t SAME_RACE = G_TIME_SPAN_HOUR;

/* 1 if it was. A log that no longer tells is given the benefit of the doubt. */
static int was_overwritten(struct delta_table *table, const char *source_id, const struct manifest *manifest,
                           struct error *err) {
    int64_t version = manifest->version;
    for (; version <= MIN(table->snapshot.version, manifest->version + LOCAL_REACH); version++) {
        AUTO_SNAPSHOT alone;
        snapshot_init(&alone, false);
        int rc = log_read_commit(table, version, &alone, err);
        if (rc < 0)
            return rc == -ENOENT || rc == ERR_DAMAGED ? 0 : rc;
        if (version == manifest->version && imaxabs(alone.commit_time - manifest->time) > SAME_RACE)
            return 0;
        const struct transaction *found = snapshot_source(&alone, source_id);
        if (found)
            return version > manifest->version && found->version > manifest->batch;
    }
    const struct transaction *last = snapshot_source(&table->snapshot, source_id);
    return version > manifest->version && (!last || last->version < manifest->batch);
}

static bool was_restored_since(const struct snapshot *snapshot, int64_t version) {
    const GArray *restores = snapshot->restores;
    return restores->len && g_array_index(restores, struct restore, restores->len - 1).version >= version;
}

static int add_entries(const struct manifest *manifest, GArray *entries, struct arena *arena, struct error *err) {
    struct manifest copy;
    struct span bytes = arena_copy(arena, manifest->bytes);
    struct outcome *found;
    size_t count;
    TRY(manifest_parse(&bytes, &copy, arena, err));
    TRY(manifest_entries(&copy, &found, &count, arena, err));
    g_array_prepend_vals(entries, found, count);
    return 0;
}

/* Leaves no entries if the table lacks the ledger's last batches for any other cause. */
static int find_entries(struct delta_table *table, const struct job *job, int64_t table_batch, GArray *entries,
                        bool *explains_gap, struct arena *arena, struct error *err) {
    g_autoptr(Chain) chain = manifest_log_open(table, job->source_id);
    int64_t batch = MAX(job->batch, table_batch), left = store_is_remote(table->store) ? REMOTE_REACH : LOCAL_REACH;
    int64_t audited = job->batch > table_batch ? MIN(job->audited_batch, table_batch) : job->audited_batch;
    for (; batch > audited && left > 0; left--) {
        const struct manifest *manifest;
        int rc = manifest_log_find(chain, batch, &manifest, err);
        if (rc == ERR_DAMAGED || rc == -EOPNOTSUPP)
            break;
        int overwritten = rc < 0 ? rc : was_overwritten(table, job->source_id, manifest, err);
        TRY(overwritten);
        if (batch > table_batch && (!overwritten || was_restored_since(&table->snapshot, manifest->version)))
            break;
        if (overwritten)
            TRY(add_entries(manifest, entries, arena, err));
        *explains_gap |= overwritten && batch > table_batch && manifest->previous == table_batch;
        batch = manifest->follows;
    }
    if (job->batch > table_batch && !*explains_gap)
        g_array_set_size(entries, 0);
    return 0;
}

static int compose_removal(void *replacement, struct buf *actions, struct error *err) {
    replacement_begin_commit(replacement, actions);
    size_t empty = actions->len;
    TRY(replacement_append_actions(replacement, actions, err));
    return actions->len > empty ? 0 : error_set(err, -ESTALE, "the rows are gone already");
}

/* The rows that the lost commits took out are back in the table. */
static int redo_removals(struct delta_table *table, const GArray *entries, struct error *err) {
    struct delta_batch batch = {.entry_count = entries->len, .entries = (const struct outcome *)entries->data};
    struct replacement *replacement = replacement_new(table, &batch);
    if (!replacement)
        return 0;
    int rc = log_track_files(table, err);
    if (rc == 0)
        rc = log_commit(table, compose_removal, replacement, err);
    replacement_finish(replacement, rc);
    return rc == -ESTALE ? 0 : rc;
}

struct key_repair {
    struct delta_table *table;
    int64_t since;
};

static int compose_repair(void *context, struct buf *actions, struct error *err) {
    const struct key_repair *repair = context;
    log_begin_commit(repair->table, "DELETE", "{}", false, actions);
    size_t empty = actions->len;
    TRY(merge_append_repair(repair->table, repair->since, actions, err));
    return actions->len > empty ? 0 : error_set(err, -ESTALE, "no key has two rows");
}

/* The files that a lost merge took out are back, beside the copies that later commits made of their other rows. */
static int repair_keys(struct delta_table *table, const struct outcome *first_lost, struct error *err) {
    if (table->options->write_mode != WRITE_MODE_MERGE || !delta_schema(table))
        return 0;
    TRY(log_track_files(table, err));
    int rc = log_commit(table, compose_repair, &(struct key_repair){table, first_lost->commit_time - SAME_RACE}, err);
    return rc == -ESTALE ? 0 : rc;
}

int delta_find_overwritten(struct delta_table *table, const struct job *job, struct reply *reply, struct arena *arena,
                           struct error *err) {
    const struct table_state *state = &reply->table;
    if (!state->exists || state->rolled_back)
        return 0;
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct outcome));
    TRY(find_entries(table, job, state->batch, entries, &reply->table.overwritten, arena, err));
    if (entries->len == 0)
        return 0;
    reply->outcome_count = entries->len;
    reply->outcomes = memcpy(arena_alloc(arena, entries->len * sizeof(struct outcome)), entries->data,
                             entries->len * sizeof(struct outcome));
    if (job->dry_run)
        return 0;
    TRY(redo_removals(table, entries, err));
    return repair_keys(table, reply->outcomes, err);
}
