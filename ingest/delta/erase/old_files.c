#include "ingest/delta/erase/old_files.h"

#include "ingest/delta/data/change_feed.h"
#include "ingest/delta/maintain/maintenance.h"

static int note_file(void *listed, const char *key, const struct object_info *info, G_GNUC_UNUSED struct error *err) {
    bool is_hidden = *key_name(key) == '.' || g_str_has_prefix(key, LOG_FOLDER "/") ||
                     g_str_has_prefix(key, OWN_FOLDER "/") || g_str_has_prefix(key, "_iceberg/");
    if (!is_hidden)
        g_hash_table_insert(listed, g_strdup(key), g_memdup2(info, sizeof *info));
    return 0;
}

int list_data_files(struct delta_table *table, GHashTable **listed, struct error *err) {
    *listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return store_list(table->store,
                      &(struct store_listing){.folder = "", .recursive = true, .visit = note_file, .context = *listed},
                      err);
}

static int note_commit(void *versions, const char *name, const struct object_info *info,
                       G_GNUC_UNUSED struct error *err) {
    struct log_entry entry = log_parse_name(name);
    if (info && entry.kind == LOG_COMMIT)
        g_array_append_val(versions, entry.version);
    return 0;
}

static int compare_versions(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int each_commit(struct delta_table *table, commit_visitor *visit, void *context, const struct delta_progress *progress,
                struct error *err) {
    g_autoptr(GArray) versions = g_array_new(false, false, sizeof(int64_t));
    TRY(store_list(table->store,
                   &(struct store_listing){.folder = LOG_FOLDER, .visit = note_commit, .context = versions}, err));
    g_array_sort(versions, compare_versions);
    for (size_t i = 0; i < versions->len && g_array_index(versions, int64_t, i) <= table->snapshot.version; i++) {
        g_autofree char *key = log_key(g_array_index(versions, int64_t, i), ".json");
        AUTO_BUF commit = {0};
        int rc = store_get(table->store, key, &commit, err);
        if (rc == -ENOENT)
            continue;
        TRY(rc);
        g_auto(GStrv) lines = g_strsplit(buf_text(&commit), "\n", -1);
        TRY(visit(context, key, lines, err));
        TRY(progress_report(progress, (int64_t)i, versions->len, err));
    }
    return 0;
}

const struct json_member *file_action_of(struct json_members actions) {
    for (size_t i = 0; i < actions.count; i++)
        if (actions.each[i].value.tag == TAG_OBJECT &&
            g_strv_contains((const char *const[]){"add", "remove", "cdc", NULL}, actions.each[i].name))
            return &actions.each[i];
    return NULL;
}

static void free_old_file(void *data) {
    struct old_file *old = data;
    g_free(old->file.key);
    g_free(old->file.partition);
    g_free(old);
}

struct old_file_search {
    struct delta_table *table;
    GHashTable *by_key; /* struct old_file */
};

static struct old_file *named_by_log(const struct old_file_search *search, const char *logged_key) {
    const char *key = key_in_store(search->table, logged_key);
    struct old_file *old = key ? g_hash_table_lookup(search->by_key, key) : NULL;
    if (old)
        old->is_ours = true;
    return old;
}

static int read_commit(void *context, G_GNUC_UNUSED const char *key, char **lines, G_GNUC_UNUSED struct error *err) {
    for (; *lines; lines++) {
        AUTO_ARENA arena = {0};
        const struct json_member *action = file_action_of(members_in(*lines, &arena));
        struct json_members body = action ? members_of(action->value, &arena) : (struct json_members){.arena = &arena};
        g_autofree char *logged = member_text(body, "path") ? key_of_path(member_text(body, "path")) : NULL;
        struct old_file *old = logged ? named_by_log(context, logged) : NULL;
        struct json_value partition = member_value(body, "partitionValues");
        if (old && !old->file.partition && partition.tag == TAG_OBJECT)
            old->file.partition = g_strndup((const char *)partition.text.data, partition.text.len);
    }
    return 0;
}

static void read_tombstones(const struct old_file_search *search) {
    GHashTableIter each;
    void *identity;
    for (g_hash_table_iter_init(&each, search->table->snapshot.tombstones);
         g_hash_table_iter_next(&each, &identity, NULL);) {
        g_autofree char *key = g_strndup(identity, strcspn(identity, "\n"));
        named_by_log(search, key);
    }
}

/* Only landfs's writers know of erasures. Another engine's young file may belong to a commit in flight. */
static bool is_abandoned(const struct delta_table *table, const struct live_file *file) {
    const char *name = key_name(file->key);
    bool is_engines = name_fits("part-*.parquet", name) || name_fits("cdc-*.parquet", name);
    return lies_among_data_files(table, file->key) && (name_fits(DATA_FILE_PREFIX UUID_PATTERN ".parquet", name) ||
                                                       (is_engines && file->modified < g_get_real_time() - ORPHAN_AGE));
}

/* Live files are told by the last part of their key, so that no spelling of a path can make one look unused. */
static void add_files_not_live(const struct old_file_search *search, GHashTable *listed) {
    g_autoptr(GHashTable) live = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter each;
    void *key, *value;
    for (g_hash_table_iter_init(&each, search->table->snapshot.files); g_hash_table_iter_next(&each, NULL, &value);)
        g_hash_table_add(live, (void *)key_name(((struct live_file *)value)->key));
    for (g_hash_table_iter_init(&each, listed); g_hash_table_iter_next(&each, &key, &value);) {
        const struct object_info *info = value;
        struct old_file old = {.file = {.size = info->size, .modified = info->modified, .rows = -1}};
        if (g_hash_table_contains(live, key_name(key)))
            continue;
        old.file.key = g_strdup(key);
        g_hash_table_insert(search->by_key, key, g_memdup2(&old, sizeof old));
    }
}

int find_old_files(struct delta_table *table, GHashTable *earlier, const struct delta_progress *progress,
                   GPtrArray **files, struct error *err) {
    g_autoptr(GHashTable) listed = NULL;
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_old_file);
    struct old_file_search search = {table, by_key};
    *files = g_ptr_array_new_with_free_func(free_old_file);
    TRY(list_data_files(table, &listed, err));
    add_files_not_live(&search, listed);
    read_tombstones(&search);
    TRY(each_commit(table, read_commit, &search, progress, err));
    GHashTableIter each;
    void *value;
    for (g_hash_table_iter_init(&each, by_key); g_hash_table_iter_next(&each, NULL, &value);) {
        struct old_file *old = value;
        if (!old->is_ours &&
            (!g_hash_table_contains(earlier, old->file.key) || !g_str_has_suffix(old->file.key, ".parquet")))
            continue;
        old->is_ours |= is_abandoned(table, &old->file);
        g_ptr_array_add(*files, old);
        g_hash_table_iter_steal(&each);
    }
    return 0;
}
