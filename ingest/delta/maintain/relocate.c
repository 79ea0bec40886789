/* Moves landfs's data files whose paths are not portable (paths.h). Release 0.1.0 wrote such paths.
 *
 * A file is copied byte for byte to a new key, so its statistics, deletion vector and row ids still hold. To log the
 * same key in a new spelling would not do: some readers would take the two for one file, and others for two. */
#include "ingest/delta/data/rewrite.h"
#include "ingest/delta/maintain/maintenance.h"

enum { FILES_PER_COMMIT = 1000, BYTES_PER_COMMIT = 256 << 20, COPY_SIZE = 4 << 20 };

struct relocation {
    struct delta_table *table;
    GHashTable *copies; /* a live file's identity to its struct data_file */
};

static bool must_move(const struct delta_table *table, const struct live_file *file) {
    return !file->has_portable_path && !file->unreadable && key_in_store(table, file->key) == file->key &&
           name_fits("*/" DATA_FILE_PREFIX UUID_PATTERN ".parquet", file->key);
}

static int copy_bytes(const struct blob *blob, struct upload *upload, struct error *err) {
    AUTO_BUF scratch = {0};
    for (int64_t at = 0; at < blob->size; at += COPY_SIZE) {
        struct span bytes;
        TRY(blob_view(blob, at, MIN(blob->size - at, COPY_SIZE), &scratch, &bytes, err));
        TRY(upload_write(upload, bytes, err));
    }
    return 0;
}

static int copy_file(struct relocation *relocation, struct live_file *file, struct error *err) {
    struct delta_table *table = relocation->table;
    g_autoptr(Object) object = NULL;
    AUTO_REWRITE copy = {.file = data_file_beside(table, file)};
    int rc = object_open(table->store, file->key, file->size, &object, err);
    if (rc == 0)
        rc = upload_begin(table->store, copy.file->key, &copy.upload, err);
    if (rc == 0)
        rc = copy_bytes(&object->blob, copy.upload, err);
    /* A missing file keeps the path that its backup has. `verify` names it. */
    file->unreadable = rc == -ENOENT;
    if (rc < 0)
        return file->unreadable ? 0 : rc;
    TRY(upload_finish(g_steal_pointer(&copy.upload), err));
    g_hash_table_insert(relocation->copies, g_strdup(file->identity), g_steal_pointer(&copy.file));
    return 0;
}

static void append_moved(const struct live_file *file, const char *key, struct buf *actions) {
    AUTO_ARENA arena = {0};
    struct json_members add = live_file_action(file, &arena);
    g_autofree char *path = path_of_key(key);
    buf_printf(actions, "{\"add\":{\"path\":\"%s\",\"dataChange\":false", path);
    append_other_members(actions, add, (const char *const[]){"path", "dataChange", NULL});
    buf_append_text(actions, "}}\n");
}

/* A copy whose original has gone meanwhile is left to vacuum. */
static int compose(void *context, struct buf *actions, struct error *err) {
    struct relocation *relocation = context;
    struct delta_table *table = relocation->table;
    TRY(delta_check_writable(table, err));
    log_begin_commit(table, "OPTIMIZE", OPTIMIZE_PARAMETERS, false, actions);
    size_t empty = actions->len;
    GHashTableIter each;
    void *identity, *copy;
    for (g_hash_table_iter_init(&each, relocation->copies); g_hash_table_iter_next(&each, &identity, &copy);) {
        const struct live_file *file = g_hash_table_lookup(table->snapshot.files, identity);
        if (!file)
            continue;
        log_append_remove(file, false, actions);
        append_moved(file, ((struct data_file *)copy)->key, actions);
    }
    return actions->len > empty ? 0 : error_set(err, -ESTALE, "another writer has replaced the same files");
}

static int copy_some(struct relocation *relocation, struct error *err) {
    GHashTableIter each;
    void *file;
    int64_t bytes = 0;
    g_hash_table_iter_init(&each, relocation->table->snapshot.files);
    while (g_hash_table_size(relocation->copies) < FILES_PER_COMMIT && bytes < BYTES_PER_COMMIT &&
           g_hash_table_iter_next(&each, NULL, &file)) {
        if (!must_move(relocation->table, file))
            continue;
        TRY(copy_file(relocation, file, err));
        bytes += ((struct live_file *)file)->unreadable ? 0 : ((struct live_file *)file)->size;
    }
    return 0;
}

static int64_t count_to_move(const struct delta_table *table) {
    g_autoptr(GPtrArray) files = snapshot_files(&table->snapshot);
    int64_t count = 0;
    for (size_t i = 0; i < files->len; i++)
        count += must_move(table, files->pdata[i]);
    return count;
}

int relocate(struct delta_table *table, struct delta_upkeep *upkeep, struct error *err) {
    if (upkeep->dry_run) {
        upkeep->files_moved = count_to_move(table);
        return 0;
    }
    for (;;) {
        g_autoptr(GHashTable) copies =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)data_file_free);
        struct relocation relocation = {table, copies};
        TRY(copy_some(&relocation, err));
        if (g_hash_table_size(copies) == 0)
            return 0;
        int rc = log_commit(table, compose, &relocation, err);
        TRY(rc == -ESTALE ? 0 : rc);
        upkeep->files_moved += rc == 0 ? g_hash_table_size(copies) : 0;
    }
}
