#include "ingest/delta/manifest/history.h"

#include <xxhash.h>

static int64_t reach(const struct delta_table *table) {
    return store_is_remote(table->store) ? 1000 : 100000;
}

static void take_earlier_commit(struct snapshot *snapshot, const struct snapshot *alone) {
    g_array_prepend_vals(snapshot->restores, alone->restores->data, alone->restores->len);
    GHashTableIter each;
    void *app;
    for (g_hash_table_iter_init(&each, alone->transactions); g_hash_table_iter_next(&each, &app, NULL);) {
        struct transaction *known = g_hash_table_lookup(snapshot->transactions, app);
        if (known && known->log_version < 0)
            known->log_version = alone->version;
    }
}

static int read_back(struct delta_table *table, const struct transaction *last, struct error *err) {
    while (last->log_version < 0 && table->first_read > MAX(0, table->checkpoint_version - reach(table))) {
        AUTO_SNAPSHOT alone;
        snapshot_init(&alone, false);
        int rc = log_read_commit(table, table->first_read - 1, &alone, err);
        if (rc == -ENOENT || rc == ERR_DAMAGED) {
            table->first_read = 0;
            return 0;
        }
        TRY(rc);
        take_earlier_commit(&table->snapshot, &alone);
        table->first_read--;
    }
    return 0;
}

static uint64_t hash_of_keys(GHashTable *set) {
    uint64_t sum = 0;
    GHashTableIter each;
    void *key;
    for (g_hash_table_iter_init(&each, set); g_hash_table_iter_next(&each, &key, NULL);)
        sum ^= XXH3_64bits(key, strlen(key));
    return sum;
}

/* A RESTORE to a time names no version. It went to the last one that had the same files as it has: the one since which
 * every add has had its remove. */
static int find_target(struct delta_table *table, struct restore *restore, struct error *err) {
    uint64_t difference = 0;
    for (int64_t version = restore->version; version > MAX(0, restore->version - reach(table)); version--) {
        AUTO_SNAPSHOT alone;
        snapshot_init(&alone, true);
        int rc = log_read_commit(table, version, &alone, err);
        if (rc < 0)
            return rc == -ENOENT || rc == ERR_DAMAGED ? 0 : rc;
        difference ^= hash_of_keys(alone.files) ^ hash_of_keys(alone.tombstones);
        if (difference == 0) {
            restore->target = version - 1;
            break;
        }
    }
    return 0;
}

int history_trace(struct delta_table *table, const char *source_id, struct error *err) {
    const struct transaction *last = snapshot_source(&table->snapshot, source_id);
    if (!last)
        return 0;
    TRY(read_back(table, last, err));
    for (size_t i = 0; i < table->snapshot.restores->len; i++) {
        struct restore *restore = &g_array_index(table->snapshot.restores, struct restore, i);
        if (restore->target < 0 && restore->version > last->log_version)
            TRY(find_target(table, restore, err));
    }
    return 0;
}

/* A RESTORE can undo an earlier one, so they are followed from the newest. */
int64_t history_restored_version(const struct delta_table *table, const char *source_id) {
    const struct transaction *last = snapshot_source(&table->snapshot, source_id);
    int64_t version = table->snapshot.version;
    for (size_t i = table->snapshot.restores->len; last && i-- > 0;) {
        struct restore restore = g_array_index(table->snapshot.restores, struct restore, i);
        if (restore.version <= version && restore.version > last->log_version)
            version = restore.target;
    }
    return version;
}

bool history_rolled_back(const struct delta_table *table, const char *source_id) {
    const struct transaction *last = snapshot_source(&table->snapshot, source_id);
    return last && history_restored_version(table, source_id) < MAX(last->log_version, 0);
}

int history_find_batch(struct delta_table *table, const char *source_id, int64_t batch, int64_t *version,
                       struct error *err) {
    const struct transaction *last = snapshot_source(&table->snapshot, source_id);
    int64_t first = *version;
    *version = last && last->version == batch ? last->log_version : -1;
    for (int64_t at = first; *version < 0 && at <= table->snapshot.version && at - first < reach(table); at++) {
        AUTO_SNAPSHOT alone;
        snapshot_init(&alone, false);
        int rc = log_read_commit(table, at, &alone, err);
        if (rc < 0)
            return rc == -ENOENT || rc == ERR_DAMAGED ? 0 : rc;
        const struct transaction *found = snapshot_source(&alone, source_id);
        if (found) {
            *version = found->version == batch ? at : -1;
            break;
        }
    }
    return 0;
}
