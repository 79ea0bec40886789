#include "ingest/delta/manifest/other_sources.h"

#include "ingest/delta/manifest/manifest_log.h"
#include "ingest/delta/table.h"

struct feeder {
    const char *source_id;
    const struct transaction *last;
};

static GArray *find_feeders(const struct snapshot *snapshot) {
    GArray *found = g_array_new(false, false, sizeof(struct feeder));
    GHashTableIter each;
    g_hash_table_iter_init(&each, snapshot->transactions);
    for (void *app, *transaction; g_hash_table_iter_next(&each, &app, &transaction);)
        if (g_str_has_prefix(app, OWN_APP_PREFIX))
            g_array_append_vals(found, &(struct feeder){(const char *)app + strlen(OWN_APP_PREFIX), transaction}, 1);
    return found;
}

uint64_t sources_stamp(const struct snapshot *snapshot) {
    g_autoptr(GArray) feeders = find_feeders(snapshot);
    uint64_t stamp = 0;
    for (guint i = 0; i < feeders->len; i++)
        stamp += (uint64_t)g_array_index(feeders, struct feeder, i).last->version;
    return stamp;
}

static bool is_shard_of_same(const char *id, const char *other) {
    size_t length = shard_base_length(id);
    return length == shard_base_length(other) && strncmp(id, other, length) == 0;
}

typedef bool entry_test(const struct outcome *entry);

static bool replaced_all(const struct outcome *entry) {
    return entry->kind == OUTCOME_LOADED && entry->effect == EFFECT_REPLACES_ALL;
}

static bool added_rows(const struct outcome *entry) {
    return entry->kind <= OUTCOME_APPENDED && entry->rows > 0;
}

/* Looks for its last batch with such an entry, back to the table's `*version`. Returns 1 if there is one, and gives
 * that one's version and, unless `name` is NULL, its source. */
static int find_batch(struct delta_table *table, struct feeder feeder, entry_test *test, int64_t *version, char **name,
                      struct error *err) {
    g_autoptr(Chain) chain = manifest_log_open(table, feeder.source_id);
    const struct manifest *manifest;
    for (int64_t batch = feeder.last->version; batch > 0; batch = MIN(manifest->follows, batch - 1)) {
        TRY(manifest_log_find(chain, batch, &manifest, err));
        int64_t committed = MAX(manifest->version, batch == feeder.last->version ? feeder.last->log_version : 0);
        if (committed < *version)
            return 0;
        AUTO_ARENA arena = {0};
        struct outcome *entries;
        size_t count;
        TRY(manifest_entries(manifest, &entries, &count, &arena, err));
        while (count > 0 && !test(&entries[count - 1]))
            count--;
        if (count == 0)
            continue;
        *version = committed;
        if (name)
            *name = g_strdup(manifest->source ? manifest->source : feeder.source_id);
        return 1;
    }
    return 0;
}

int delta_find_other_source(struct delta_table *table, const char *source_id, char **name, struct error *err) {
    g_autoptr(GArray) feeders = find_feeders(&table->snapshot);
    if (table->is_draft || feeders->len == (snapshot_source(&table->snapshot, source_id) ? 1 : 0))
        return 0;
    const struct feeder *first = (const struct feeder *)feeders->data, *end = first + feeders->len;
    int64_t last_snapshot = 0;
    for (const struct feeder *feeder = first; feeder < end; feeder++)
        if (is_shard_of_same(source_id, feeder->source_id))
            TRY(find_batch(table, *feeder, replaced_all, &last_snapshot, NULL, err));
    for (const struct feeder *feeder = first; feeder < end && !*name; feeder++) {
        if (is_shard_of_same(source_id, feeder->source_id))
            continue;
        int rc = find_batch(table, *feeder, added_rows, &last_snapshot, name, err);
        TRY(rc == ERR_DAMAGED ? 0 : rc);
        /* Its manifests are lost, so it counts unless this source is known to have taken over. */
        if (rc == ERR_DAMAGED && MAX(feeder->last->log_version, 0) >= last_snapshot)
            *name = g_strdup(feeder->source_id);
    }
    return 0;
}
