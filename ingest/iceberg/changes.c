/* An `add` may name a file that is live already, to change its statistics. Looking for each one among the manifests
 * would cost as much as the table is large, so that is spared where the commit shows that the file is new. */
#include "ingest/iceberg/changes.h"

struct changes changes_new(void) {
    struct changes changes = {.displaced = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                              .only_rearranges = true};
    snapshot_init(&changes.added, true);
    return changes;
}

void changes_clear(struct changes *changes) {
    snapshot_clear(&changes->added);
    g_hash_table_unref(changes->displaced);
}

struct commit_reading {
    struct changes *changes;
    GHashTable *new_files; /* the keys of those that this run of commits has made */
    GPtrArray *made;       /* those of the commit in hand */
    bool appends, compacts;
};

static void read_action(struct commit_reading *reading, const char *kind, struct json_members body) {
    const char *path = member_text(body, "path");
    bool adds = g_str_equal(kind, "add"), changes_rows = !member_is(body, "dataChange", false);
    if (g_str_equal(kind, "commitInfo")) {
        reading->appends = member_is(body, "isBlindAppend", true);
        reading->compacts = g_strcmp0(member_text(body, "operation"), "OPTIMIZE") == 0;
    } else if (path && (adds || g_str_equal(kind, "remove"))) {
        g_autofree char *key = key_of_path(path);
        reading->changes->only_rearranges &= !changes_rows;
        if (adds && (reading->compacts || (reading->appends && changes_rows)))
            g_ptr_array_add(reading->made, g_steal_pointer(&key));
        else if (!g_hash_table_contains(reading->new_files, key))
            g_hash_table_add(reading->changes->displaced, g_steal_pointer(&key));
    }
}

static void read_commit(struct changes *changes, GHashTable *new_files, struct span commit) {
    g_autoptr(GPtrArray) made = g_ptr_array_new();
    struct commit_reading reading = {changes, new_files, .made = made};
    AUTO_ARENA arena = {0};
    for (size_t at = 0; at < commit.len; arena_reset(&arena)) {
        const uint8_t *end = memchr(commit.data + at, '\n', commit.len - at);
        struct span line = {commit.data + at, end ? (size_t)(end - commit.data) - at : commit.len - at};
        at += line.len + 1;
        struct json_members actions;
        members_parse(line, &arena, &actions);
        for (size_t i = 0; i < actions.count; i++)
            read_action(&reading, actions.each[i].name, members_of(actions.each[i].value, &arena));
    }
    for (guint i = 0; i < made->len; i++)
        g_hash_table_add(new_files, made->pdata[i]);
}

int changes_read(struct changes *changes, struct delta_table *table, int64_t version, struct error *err) {
    g_autoptr(GHashTable) new_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    while (++version <= table->snapshot.version) {
        g_autofree char *key = log_key(version, ".json");
        AUTO_BUF commit = {0};
        TRY(store_get(table->store, key, &commit, err));
        TRY(snapshot_apply_commit(&changes->added, buf_span(&commit), version, err));
        read_commit(changes, new_files, buf_span(&commit));
    }
    return 0;
}

int changes_fingerprint(struct delta_table *table, int64_t version, char **fingerprint, struct error *err) {
    g_autofree char *key = log_key(version, ".json");
    AUTO_BUF commit = {0};
    TRY(store_get(table->store, key, &commit, err));
    *fingerprint = g_compute_checksum_for_data(G_CHECKSUM_MD5, commit.data, commit.len);
    return 0;
}
