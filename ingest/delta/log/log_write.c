/* Extends the log.
 *
 * W1. Every commit is composed from a snapshot that was just refreshed, and composed anew after each lost race.
 * W2. A commit holds a random id, so finding its own bytes at its version proves that it won.
 * W3. -ESTALE comes only before a try, and so means that nothing was committed: callers then delete their files.
 * W4. No commit names a data file that was begun before an erasure, which may therefore delete any such file. */
#include "ingest/delta/log/log.h"

#include "base/escape.h"
#include "ingest/delta/log/properties.h"
#include "ingest/delta/log/row_tracking.h"

enum { MAX_RACES = 200, LOCAL_PAUSE = 500, REMOTE_PAUSE = 20000, MAX_DOUBLINGS = 7 };

static int64_t now_in_milliseconds(void) {
    return g_get_real_time() / 1000;
}

void log_begin_commit(const struct delta_table *table, const char *operation, const char *parameters, bool blind,
                      struct buf *actions) {
    g_autofree char *id = g_uuid_string_random();
    int64_t now = now_in_milliseconds();
    buf_append_text(actions, "{\"commitInfo\":{");
    if (property_is_true(&table->snapshot, "delta.enableInCommitTimestamps"))
        append_integer_member(actions, "inCommitTimestamp", MAX(now, table->snapshot.in_commit_timestamp + 1));
    append_integer_member(actions, "timestamp", now);
    if (table->snapshot.version >= 0)
        append_integer_member(actions, "readVersion", table->snapshot.version);
    /* Only a MERGE updates rows. The others copy them with their ids. */
    if (property_is_true(&table->snapshot, ROW_TRACKING_PROPERTY) && !g_str_equal(operation, "MERGE"))
        buf_append_text(actions, ",\"tags\":{\"delta.rowTracking.preserved\":\"true\"}");
    buf_printf(actions,
               ",\"operation\":\"%s\",\"operationParameters\":%s,\"isBlindAppend\":%s,"
               "\"engineInfo\":\"landfs/" LANDFS_VERSION "\",\"txnId\":\"%s\"}}\n",
               operation, parameters, blind ? "true" : "false", id);
}

void append_transaction_body(const char *app, int64_t version, int64_t updated, struct buf *out) {
    buf_append_byte(out, '{');
    append_text_member(out, "appId", app);
    append_integer_member(out, "version", version);
    if (updated >= 0)
        append_integer_member(out, "lastUpdated", updated);
    buf_append_byte(out, '}');
}

void log_begin_file_action(const char *kind, const struct data_file *file, struct buf *actions) {
    g_autofree char *path = path_of_key(file->key);
    buf_printf(actions, "{\"%s\":{\"path\":\"%s\",\"partitionValues\":{", kind, path);
    for (size_t i = 0; i < file->partition_count; i++)
        append_text_member(actions, file->partition_columns[i], file->partition_values[i]);
    buf_append_byte(actions, '}');
    append_integer_member(actions, "size", file->size);
}

void log_append_add(const struct data_file *file, bool data_change, struct buf *actions) {
    log_begin_file_action("add", file, actions);
    append_integer_member(actions, "modificationTime", now_in_milliseconds());
    append_text_member(actions, "stats", file->statistics);
    buf_printf(actions, ",\"dataChange\":%s}}\n", data_change ? "true" : "false");
}

void log_append_remove(const struct live_file *file, bool data_change, struct buf *actions) {
    AUTO_ARENA arena = {0};
    static const char *const repeated[] = {"deletionVector", "baseRowId", "defaultRowCommitVersion"};
    struct json_members add = live_file_action(file, &arena);
    buf_append_text(actions, "{\"remove\":{");
    append_text_member(actions, "path", member_text(add, "path"));
    for (size_t i = 0; i < G_N_ELEMENTS(repeated); i++) {
        if (member_value(add, repeated[i]).tag == TAG_NULL)
            continue;
        append_key(actions, repeated[i]);
        json_append(actions, member_value(add, repeated[i]));
    }
    append_integer_member(actions, "deletionTimestamp", now_in_milliseconds());
    append_integer_member(actions, "size", file->size);
    buf_printf(actions, ",\"extendedFileMetadata\":true,\"partitionValues\":%s,\"dataChange\":%s}}\n", file->partition,
               data_change ? "true" : "false");
}

/* 1 if the version is ours, 0 if it is another writer's. */
static int claim_version(struct delta_table *table, const char *key, struct span actions, struct object_info *info,
                         struct error *err) {
    int rc = store_create(table->store, key, actions, info, err);
    if (rc != -EEXIST)
        return rc < 0 ? rc : 1;
    AUTO_BUF winner = {0};
    TRY(store_fetch(table->store, key, &winner, info, err));
    if (!span_equal(buf_span(&winner), actions))
        return 0;
    TRY(store_secure(table->store, key, err));
    return 1;
}

int log_check_erasures(const struct delta_table *table, int64_t known, struct error *err) {
    if (snapshot_erasures(&table->snapshot) == known)
        return 0;
    return error_set(err, -ESTALE, "rows have just been erased from %s", store_location(table->store));
}

int log_commit(struct delta_table *table, commit_composer *compose, void *context, struct error *err) {
    AUTO_BUF actions = {0};
    int64_t erasures = snapshot_erasures(&table->snapshot);
    for (int races = 0; races < MAX_RACES; races++) {
        int pause = store_is_remote(table->store) ? REMOTE_PAUSE : LOCAL_PAUSE;
        if (races > 1)
            g_usleep(g_random_int_range(0, pause << MIN(races, MAX_DOUBLINGS)));
        TRY(delta_refresh(table, err));
        TRY(log_check_erasures(table, erasures, err));
        actions.len = 0;
        TRY(compose(context, &actions, err));
        TRY(row_tracking_assign(&table->snapshot, &actions, err));
        int64_t version = table->snapshot.version + 1;
        g_autofree char *key = log_key(version, ".json");
        struct object_info info = {0};
        int won = claim_version(table, key, buf_span(&actions), &info, err);
        if (won < 0)
            return won == -ESTALE ? -EIO : won; /* NFS has that code too, and the commit may be there */
        if (won) {
            table->head = info;
            log_note_recent(table, version);
            return snapshot_apply_commit(&table->snapshot, buf_span(&actions), version, err);
        }
    }
    return error_set(err, -EAGAIN, "other writers won %d races in a row for the log of %s; a longer trigger would help",
                     MAX_RACES, store_location(table->store));
}

int delete_checksum(struct store *store, const char *key, struct error *err) {
    const char *name = key_name(key);
    g_autofree char *checksum = g_strdup_printf("%.*s.%s.crc", (int)(name - key), key, name);
    return store_is_remote(store) ? 0 : store_delete(store, checksum, err);
}

int delete_with_checksum(struct store *store, const char *key, struct error *err) {
    TRY(delete_checksum(store, key, err));
    return store_delete(store, key, err);
}
