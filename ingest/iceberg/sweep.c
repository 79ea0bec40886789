/* Deletes metadata that no reader needs any more. The horizon is the newest metadata that is older than the grace.
 *
 * S1. A manifest or list is named after the metadata that it was written for. One whose number is past the horizon
 *     stays, since it may belong to a commit in flight.
 * S2. Later metadata refers to an older file only if the horizon does too, so all others can go. */
#include "ingest/iceberg/iceberg.h"

#include "ingest/delta/log/log.h"
#include "ingest/delta/log/properties.h"
#include "ingest/iceberg/manifests.h"

#define SWEPT_KEY ICEBERG_FOLDER "/swept"

static const int64_t LONGEST_GRACE = G_TIME_SPAN_HOUR;

struct listed {
    char *key;
    int64_t number;
};

struct metadata_sweep {
    int64_t before; /* the time by which the horizon was written */
    int64_t horizon;
    GArray *files; /* struct listed */
};

static void clear_listed(void *listed) {
    g_free(((struct listed *)listed)->key);
}

static int note_file(void *context, const char *name, const struct object_info *info, G_GNUC_UNUSED struct error *err) {
    struct metadata_sweep *sweep = context;
    if (!info)
        return 0;
    int64_t number = metadata_number_of(name);
    if (info->modified <= sweep->before)
        sweep->horizon = MAX(sweep->horizon, number);
    if (name_fits("[1-9]*-" UUID_PATTERN ".avro", name))
        number = g_ascii_strtoll(name, NULL, 10);
    bool is_abandoned =
        name_fits("." UUID_PATTERN ".tmp", name) && info->modified < g_get_real_time() - G_TIME_SPAN_DAY;
    if (number || is_abandoned)
        g_array_append_vals(sweep->files, &(struct listed){g_strconcat(METADATA_FOLDER "/", name, NULL), number}, 1);
    return 0;
}

static int oldest_first(const void *left, const void *right) {
    const struct listed *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

static int keep_snapshots(struct store *store, const cJSON *snapshots, GHashTable *kept, struct error *err) {
    const cJSON *snapshot;
    cJSON_ArrayForEach(snapshot, snapshots) {
        AUTO_MANIFESTS manifests = manifests_new(store);
        g_hash_table_add(kept, metadata_key_of(json_text(snapshot, "manifest-list")));
        TRY(manifests_read(&manifests, snapshot, err));
        for (guint i = 0; i < manifests.list->len; i++)
            g_hash_table_add(kept, metadata_key_of(g_array_index(manifests.list, struct manifest_file, i).url));
    }
    return 0;
}

static int keep_horizon(struct store *store, int64_t number, GHashTable *kept, struct error *err) {
    AUTO_ICEBERG_METADATA metadata = {0};
    TRY(metadata_read(store, number, &metadata, err));
    g_hash_table_add(kept, metadata_key(number));
    return metadata.json ? keep_snapshots(store, json_child(metadata.json, "snapshots"), kept, err) : ERR_DAMAGED;
}

static int keep_published(struct store *store, GHashTable *kept, struct error *err) {
    AUTO_BUF text = {0};
    int rc = store_get(store, PUBLISHED_KEY, &text, err);
    g_autoptr(cJSON) snapshots = cJSON_Parse(buf_text(&text));
    if (rc == 0)
        rc = keep_snapshots(store, snapshots, kept, err);
    return rc == -ENOENT || rc == ERR_DAMAGED ? 0 : rc;
}

int iceberg_sweep(struct delta_table *table, int64_t grace, struct error *err) {
    struct store *store = table->store;
    g_autoptr(GArray) files = g_array_new(false, false, sizeof(struct listed));
    g_array_set_clear_func(files, clear_listed);
    struct metadata_sweep sweep = {.before = grace ? g_get_real_time() - grace : G_MAXINT64, .files = files};
    TRY(store_list(store, &(struct store_listing){.folder = METADATA_FOLDER, .visit = note_file, .context = &sweep},
                   err));
    if (sweep.horizon == 0)
        return 0;
    g_autoptr(GHashTable) kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int rc = keep_horizon(store, sweep.horizon, kept, err);
    if (rc < 0)
        return rc == -ENOENT || rc == ERR_DAMAGED ? 0 : rc; /* another host is sweeping, or has rebuilt it since */
    TRY(keep_published(store, kept, err));
    g_array_sort(files, oldest_first);
    for (guint i = 0; i < files->len; i++) {
        const struct listed *file = &g_array_index(files, struct listed, i);
        if (file->number <= sweep.horizon && !g_hash_table_contains(kept, file->key))
            TRY(store_delete(store, file->key, err));
    }
    return 0;
}

int iceberg_sweep_if_due(struct delta_table *table, struct error *err) {
    int64_t grace = MIN(LONGEST_GRACE, property_file_retention(&table->snapshot));
    struct object_info info;
    int rc = store_stat(table->store, SWEPT_KEY, &info, err);
    if (rc == 0 && ABS(g_get_real_time() - info.modified) < grace)
        return 0;
    TRY(rc == -ENOENT ? 0 : rc);
    TRY(iceberg_sweep(table, grace, err));
    return store_put(table->store, SWEPT_KEY, (struct span){0}, false, err);
}
