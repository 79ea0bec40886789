/* Entries are changed in place. To cut the log short instead would break every stream, and would open a gap that a slow
 * writer could commit into unseen.
 *
 * R1. What is redacted follows from which files exist, so work that was cut off is found again.
 * R2. A checkpoint of the present version comes first, so no reader of it needs an entry that is being changed.
 * R3. An action keeps its place, so a version that lacks a file fails to read, and never just has fewer rows. */
#include "ingest/delta/erase/redact.h"

#include "base/units.h"
#include "ingest/delta/data/rewrite.h"
#include "ingest/delta/erase/old_files.h"
#include "ingest/delta/log/checkpoint.h"

#include <fcntl.h>
#include <sys/stat.h>

#define HIDDEN_FOLDER "erased/"

struct redactor {
    struct delta_table *table;
    bool hid_partitions;
    GHashTable *present; /* the last part of each key that exists or is live */
};

static int infer_files(struct redactor *redactor, struct error *err) {
    g_autoptr(GHashTable) listed = NULL;
    TRY(list_data_files(redactor->table, &listed, err));
    GHashTableIter each;
    void *key, *file;
    for (g_hash_table_iter_init(&each, listed); g_hash_table_iter_next(&each, &key, NULL);)
        g_hash_table_add(redactor->present, g_strdup(key_name(key)));
    for (g_hash_table_iter_init(&each, redactor->table->snapshot.files); g_hash_table_iter_next(&each, NULL, &file);)
        g_hash_table_add(redactor->present, g_strdup(key_name(((struct live_file *)file)->key)));
    return 0;
}

static bool is_gone(const struct redactor *redactor, const char *key) {
    return key_in_store(redactor->table, key) && !g_hash_table_contains(redactor->present, key_name(key));
}

static bool names_gone_file(const struct redactor *redactor, struct json_members action) {
    g_autofree char *key = member_text(action, "path") ? key_of_path(member_text(action, "path")) : NULL;
    return key && is_gone(redactor, key);
}

/* Appends an action on a file, without its bounds, its folders and its partition values. False if it has none. */
static bool redact_action(struct redactor *redactor, const char *kind, struct json_members action, struct buf *out) {
    const char *path = member_text(action, "path");
    struct json_members statistics = members_in(member_text(action, "stats"), action.arena);
    struct json_members values = member_members(action, "partitionValues");
    bool has_folder = strchr(path, '/') && !g_str_has_prefix(path, HIDDEN_FOLDER), has_values = false;
    for (size_t i = 0; i < values.count; i++)
        has_values |= values.each[i].value.tag != TAG_NULL;
    if (!has_folder && !has_values && !member_members(statistics, "minValues").count &&
        !member_members(statistics, "maxValues").count)
        return false;
    redactor->hid_partitions |= has_folder || has_values;
    buf_printf(out, "{\"%s\":{", kind);
    append_text_member(out, "path", has_folder ? arena_printf(action.arena, HIDDEN_FOLDER "%s", key_name(path)) : path);
    append_key(out, "partitionValues");
    buf_append_byte(out, '{');
    for (size_t i = 0; i < values.count; i++)
        append_text_member(out, values.each[i].name, NULL);
    buf_append_byte(out, '}');
    int64_t rows = member_integer(statistics, "numRecords", -1);
    if (rows >= 0)
        append_text_member(out, "stats", arena_printf(action.arena, "{\"numRecords\":%" G_GINT64_FORMAT "}", rows));
    append_other_members(out, action, (const char *const[]){"path", "partitionValues", "stats", NULL});
    buf_append_text(out, "}}\n");
    return true;
}

/* Other engines record the condition of a DELETE, an UPDATE or a MERGE. */
static bool redact_condition(struct json_members information, struct buf *out) {
    struct json_members parameters = member_members(information, "operationParameters");
    const char *condition = member_text(parameters, "predicate");
    if (!condition || g_str_equal(condition, "[]"))
        return false;
    buf_append_text(out, "{\"commitInfo\":{");
    append_other_members(out, information, (const char *const[]){"operationParameters", NULL});
    buf_append_text(out, ",\"operationParameters\":{\"predicate\":\"[]\"");
    append_other_members(out, parameters, (const char *const[]){"predicate", NULL});
    buf_append_text(out, "}}}\n");
    return true;
}

/* Engines take a commit's time from its file, so that is kept where it can be. */
static int replace_entry(struct store *store, const char *key, struct span bytes, struct error *err) {
    struct object_info old = {0};
    int rc = store_stat(store, key, &old, err);
    TRY(rc == -ENOENT ? 0 : rc);
    TRY(delete_checksum(store, key, err));
    TRY(store_put(store, key, bytes, false, err));
    g_autofree char *path = g_build_filename(store_location(store), key, NULL);
    if (rc == 0 && !store_is_remote(store))
        utimensat(AT_FDCWD, path, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, timespec_of_time(old.modified)}, 0);

    return 0;
}

static int redact_commit(void *context, const char *key, char **lines, struct error *err) {
    struct redactor *redactor = context;
    AUTO_BUF files = {0};
    AUTO_BUF commit = {0};
    AUTO_ARENA arena = {0};
    const char *information = NULL;
    bool names_any = false, has_changed = false;
    for (; *lines; lines++, arena_reset(&arena)) {
        struct json_members actions = members_in(*lines, &arena);
        const struct json_member *action = file_action_of(actions);
        struct json_members body = action ? members_of(action->value, &arena) : (struct json_members){.arena = &arena};
        bool is_of_gone_file = names_gone_file(redactor, body);
        names_any |= is_of_gone_file;
        if (is_of_gone_file && redact_action(redactor, action->name, body, &files))
            has_changed = true;
        else if (!information && member_members(actions, "commitInfo").count)
            information = *lines;
        else if (**lines)
            buf_printf(&files, "%s\n", *lines);
    }
    if (names_any && redact_condition(member_members(members_in(information, &arena), "commitInfo"), &commit))
        has_changed = true;
    else if (information)
        buf_printf(&commit, "%s\n", information);
    buf_append(&commit, files.data, files.len);
    return has_changed ? replace_entry(redactor->table->store, key, buf_span(&commit), err) : 0;
}

static gboolean is_tombstone_of_gone_file(void *identity, G_GNUC_UNUSED void *tombstone, void *redactor) {
    g_autofree char *key = g_strndup(identity, strcspn(identity, "\n"));
    return is_gone(redactor, key);
}

static int redact_snapshot(struct redactor *redactor, struct snapshot *snapshot, struct error *err) {
    AUTO_BUF adds = {0};
    g_autoptr(GPtrArray) files = snapshot_files(snapshot);
    for (size_t i = 0; i < files->len; i++) {
        AUTO_ARENA arena = {0};
        const struct live_file *file = files->pdata[i];
        if (is_gone(redactor, file->key) && redact_action(redactor, "add", live_file_action(file, &arena), &adds))
            g_hash_table_remove(snapshot->files, file->identity);
    }
    g_hash_table_foreach_remove(snapshot->tombstones, is_tombstone_of_gone_file, redactor);
    return snapshot_apply_commit(snapshot, buf_span(&adds), snapshot->version, err);
}

/* The entries that only save a reader work, and that repeat what the commits say. */
struct summaries {
    int64_t version, time;   /* of the present commit */
    GPtrArray *keys;         /* of those before it */
    GPtrArray *sidecars;     /* the same */
    struct log_entry oldest; /* checkpoint; LOG_OTHER if there is none */
    bool needs_sidecars;     /* a later checkpoint may */
};

static int note_summary(void *context, const char *name, const struct object_info *info,
                        G_GNUC_UNUSED struct error *err) {
    struct summaries *summaries = context;
    struct log_entry entry = log_parse_name(name);
    bool is_checkpoint = entry.kind == LOG_CHECKPOINT || entry.kind == LOG_V2_CHECKPOINT;
    bool is_earlier = entry.version < summaries->version;
    summaries->needs_sidecars |= entry.kind == LOG_V2_CHECKPOINT && !is_earlier;
    if (is_checkpoint && is_earlier && (!summaries->oldest.kind || entry.version < summaries->oldest.version))
        summaries->oldest = entry;
    if (name_fits("_sidecars/[!.]*", name) && info->modified <= summaries->time)
        g_ptr_array_add(summaries->sidecars, g_strconcat(LOG_FOLDER "/", name, NULL));
    else if (((is_checkpoint || entry.kind == LOG_CHECKSUM) && is_earlier) || name_fits("0*.compacted.json", name))
        g_ptr_array_add(summaries->keys, g_strconcat(LOG_FOLDER "/", name, NULL));
    return 0;
}

/* The commits before the oldest checkpoint may have expired, and then every earlier version that is left starts there.
 * Returns 1 if it is now at `key`. */
static int redact_oldest_checkpoint(struct redactor *redactor, const struct log_entry *oldest, const char *key,
                                    struct error *err) {
    AUTO_SNAPSHOT snapshot;
    AUTO_BUF bytes = {0};
    int64_t rows;
    snapshot_init(&snapshot, true);
    int rc = oldest->kind ? checkpoint_read(redactor->table->store, oldest, &snapshot, err) : -ENOENT;
    if (rc < 0)
        return rc == -ENOENT || rc == ERR_DAMAGED ? 0 : rc;
    TRY(redact_snapshot(redactor, &snapshot, err));
    TRY(checkpoint_encode(&snapshot, &bytes, &rows, err));
    TRY(replace_entry(redactor->table->store, key, buf_span(&bytes), err));
    return 1;
}

static int redact_summaries(struct redactor *redactor, struct error *err) {
    struct store *store = redactor->table->store;
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free),
                         sidecars = g_ptr_array_new_with_free_func(g_free);
    struct summaries found = {redactor->table->snapshot.version, g_get_real_time(), keys, .sidecars = sidecars};
    TRY(store_list(
        store,
        &(struct store_listing){.folder = LOG_FOLDER, .recursive = true, .visit = note_summary, .context = &found},
        err));
    g_autofree char *oldest_key = log_key(found.oldest.version, ".checkpoint.parquet");
    int keeps_oldest = redact_oldest_checkpoint(redactor, &found.oldest, oldest_key, err);
    TRY(keeps_oldest);
    if (!found.needs_sidecars)
        g_ptr_array_extend_and_steal(keys, g_steal_pointer(&sidecars));
    for (size_t i = 0; i < keys->len; i++) {
        if (keeps_oldest && g_str_equal(keys->pdata[i], oldest_key))
            continue;
        TRY(delete_with_checksum(store, keys->pdata[i], err));
    }
    return 0;
}

int redact_log(struct delta_table *table, const struct delta_progress *progress, struct error *err) {
    g_autoptr(GHashTable) present = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct redactor redactor = {table, .present = present};
    TRY(infer_files(&redactor, err));
    g_hash_table_foreach_remove(table->snapshot.tombstones, is_tombstone_of_gone_file, &redactor);
    TRY(checkpoint_write(table, err));
    if (table->checkpoint_version != table->snapshot.version)
        return error_set(err, -EAGAIN,
                         "another writer has overwritten the commit that erased the rows; run this again");
    TRY(redact_summaries(&redactor, err));
    TRY(each_commit(table, redact_commit, &redactor, progress, err));
    return redactor.hid_partitions;
}
