/* Deletes what the table no longer needs.
 *
 * V1. A data file is deleted only if it is known to be the table's: the log removed it, or landfs named it and it lies
 *     where this table's files do. Whatever else somebody keeps in the folder stays.
 * V2. Files are told apart by the last part of their key, so no spelling of a path can make a live file look unused.
 * V3. The log is cleaned oldest first, and only below a checkpoint that has just been read.
 * V4. Protected checkpoints stand in for commits that use a dropped feature. They go all at once, after those commits.
 */
#include "ingest/delta/data/change_feed.h"
#include "ingest/delta/log/checkpoint.h"
#include "ingest/delta/log/log.h"
#include "ingest/delta/log/properties.h"
#include "ingest/delta/maintain/maintenance.h"

struct doomed {
    char *key;
    int64_t size;
};

struct vacuum_sweep {
    struct delta_table *table;
    GArray *doomed;
    int64_t now, retention;

    GHashTable *last_used;   /* the last part of a key to its tombstone, or to NULL while it is live */
    int64_t expired_version; /* the last commit that is past the log's retention */
    GArray *checkpoints;     /* int64_t */
};

static void clear_doomed(void *doomed) {
    g_free(((struct doomed *)doomed)->key);
}

static GArray *doomed_new(void) {
    GArray *doomed = g_array_new(false, false, sizeof(struct doomed));
    g_array_set_clear_func(doomed, clear_doomed);
    return doomed;
}

static int by_key(const void *left, const void *right) {
    const char *a = ((const struct doomed *)left)->key, *b = ((const struct doomed *)right)->key;
    int checkpoints_last = (strstr(a, ".checkpoint.") != NULL) - (strstr(b, ".checkpoint.") != NULL);
    return checkpoints_last ? checkpoints_last : strcmp(a, b);
}

static int delete_doomed(struct vacuum_sweep *sweep, struct delta_upkeep *upkeep, struct error *err) {
    g_array_sort(sweep->doomed, by_key);
    int64_t total = upkeep->bytes_removed;
    for (size_t i = 0; i < sweep->doomed->len; i++)
        total += g_array_index(sweep->doomed, struct doomed, i).size;
    for (size_t i = 0; i < sweep->doomed->len; i++) {
        struct doomed file = g_array_index(sweep->doomed, struct doomed, i);
        if (!upkeep->dry_run)
            TRY(store_delete(sweep->table->store, file.key, err));
        upkeep->files_removed++;
        upkeep->bytes_removed += file.size;
        if (upkeep->file)
            upkeep->file(upkeep->context, file.key, file.size);
        TRY(progress_report(&upkeep->progress, upkeep->bytes_removed, total, err));
    }
    return 0;
}

static void note_uses(struct vacuum_sweep *sweep) {
    GHashTableIter each;
    void *value;
    for (g_hash_table_iter_init(&each, sweep->table->snapshot.tombstones);
         g_hash_table_iter_next(&each, NULL, &value);) {
        struct tombstone *tombstone = value;
        g_autofree char *key = g_strndup(tombstone->identity, strcspn(tombstone->identity, "\n"));
        const struct tombstone *other = g_hash_table_lookup(sweep->last_used, key_name(key));
        if (!other || other->deleted < tombstone->deleted)
            g_hash_table_insert(sweep->last_used, g_strdup(key_name(key)), tombstone);
    }
    for (g_hash_table_iter_init(&each, sweep->table->snapshot.files); g_hash_table_iter_next(&each, NULL, &value);)
        g_hash_table_insert(sweep->last_used, g_strdup(key_name(((struct live_file *)value)->key)), NULL);
}

bool lies_among_data_files(const struct delta_table *table, const char *key) {
    g_auto(GStrv) columns = physical_partition_columns(table);
    key += g_str_has_prefix(key, CHANGE_DATA_FOLDER) ? strlen(CHANGE_DATA_FOLDER) : 0;
    for (char **column = columns; *column; column++) {
        if (!key_has_partition_folder(key, *column))
            return false;
        key = strchr(key, '/') + 1;
    }
    return !strchr(key, '/');
}

static bool is_tombstone_of(const struct tombstone *tombstone, const char *key) {
    return g_str_has_prefix(tombstone->identity, key) && strcspn(tombstone->identity, "\n") == strlen(key);
}

static bool is_unused(const struct vacuum_sweep *sweep, const char *key, const struct object_info *info) {
    const char *name = key_name(key);
    if (name_fits("." UUID_PATTERN ".tmp", name))
        return (g_str_has_prefix(key, LOG_FOLDER "/") || g_str_has_prefix(key, OWN_FOLDER "/")) &&
               info->modified < sweep->now - ORPHAN_AGE;
    void *tombstone;
    if (g_hash_table_lookup_extended(sweep->last_used, name, NULL, &tombstone))
        return tombstone && ((struct tombstone *)tombstone)->deleted <= sweep->now - sweep->retention &&
               is_tombstone_of(tombstone, key);
    return name_fits(DATA_FILE_PREFIX UUID_PATTERN ".parquet", name) && lies_among_data_files(sweep->table, key) &&
           info->modified < sweep->now - MAX(sweep->retention, ORPHAN_AGE);
}

static int judge_file(void *context, const char *key, const struct object_info *info, G_GNUC_UNUSED struct error *err) {
    struct vacuum_sweep *sweep = context;
    if (is_unused(sweep, key, info))
        g_array_append_vals(sweep->doomed, &(struct doomed){g_strdup(key), info->size}, 1);
    return 0;
}

int vacuum_data(struct delta_table *table, struct delta_upkeep *upkeep, struct error *err) {
    g_autoptr(GArray) doomed = doomed_new();
    g_autoptr(GHashTable) last_used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    upkeep->retention = property_file_retention(&table->snapshot);
    struct vacuum_sweep sweep = {table, doomed, g_get_real_time(), upkeep->retention, .last_used = last_used};
    note_uses(&sweep);
    TRY(store_list(table->store,
                   &(struct store_listing){.folder = "", .recursive = true, .visit = judge_file, .context = &sweep},
                   err));
    /* The commit that removed a file must not be lost after the file is. */
    g_autofree char *head = log_key(table->snapshot.version, ".json");
    if (doomed->len && !upkeep->dry_run)
        TRY(store_secure(table->store, head, err));
    return delete_doomed(&sweep, upkeep, err);
}

static int infer_entry(void *context, const char *name, const struct object_info *info,
                       G_GNUC_UNUSED struct error *err) {
    struct vacuum_sweep *sweep = context;
    struct log_entry entry = log_parse_name(name);
    if (info && entry.kind == LOG_COMMIT && info->modified <= sweep->now - sweep->retention)
        sweep->expired_version = MAX(sweep->expired_version, entry.version);
    if (info && entry.kind == LOG_CHECKPOINT && entry.parts == 0)
        g_array_append_val(sweep->checkpoints, entry.version);
    return 0;
}

static int judge_entry(void *context, const char *name, const struct object_info *info,
                       G_GNUC_UNUSED struct error *err) {
    struct vacuum_sweep *sweep = context;
    struct log_entry entry = log_parse_name(name);
    if (info && entry.kind != LOG_OTHER && entry.version < sweep->expired_version)
        g_array_append_vals(sweep->doomed, &(struct doomed){g_strconcat(LOG_FOLDER "/", name, NULL), info->size}, 1);
    return 0;
}

int vacuum_log(struct delta_table *table, struct delta_upkeep *upkeep, struct error *err) {
    g_autoptr(GArray) doomed = doomed_new();
    g_autoptr(GArray) checkpoints = g_array_new(false, false, sizeof(int64_t));
    struct vacuum_sweep sweep = {table, doomed, g_get_real_time(), property_log_retention(&table->snapshot),
                                 .checkpoints = checkpoints};
    struct store_listing listing = {.folder = LOG_FOLDER, .visit = infer_entry, .context = &sweep};
    TRY(store_list(table->store, &listing, err));
    int64_t kept = 0;
    for (size_t i = 0; i < checkpoints->len; i++)
        if (g_array_index(checkpoints, int64_t, i) <= sweep.expired_version)
            kept = MAX(kept, g_array_index(checkpoints, int64_t, i));
    if (kept == 0 || kept < property_integer(&table->snapshot, "delta.requireCheckpointProtectionBeforeVersion", 0, 0))
        return 0;
    AUTO_SNAPSHOT trial;
    snapshot_init(&trial, true);
    g_autofree char *key = log_key(kept, ".checkpoint.parquet");
    int rc = checkpoint_read(table->store, &(struct log_entry){.version = kept}, &trial, err);
    if (rc < 0)
        return rc == -ENOENT ? 0 : rc;
    TRY(store_secure(table->store, key, err));
    sweep.expired_version = kept;
    listing.visit = judge_entry;
    TRY(store_list(table->store, &listing, err));
    return delete_doomed(&sweep, upkeep, err);
}
