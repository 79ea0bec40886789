/* Reads the log.
 *
 * L1. A refresh reads the commits after the one it knows, and then checks that this one is still the same object.
 *     Clean-up deletes the oldest first, so a log that was cleaned, replaced or put back from a copy is noticed, and
 *     read afresh.
 * L2. A log with a gap is refused: a commit into the gap would be seen by nobody.
 * L3. Work that relies on the list of files first checks that no recent commit was overwritten (overwritten.c). */
#include "ingest/delta/log/log.h"

#include "ingest/delta/log/checkpoint.h"

#include <fnmatch.h>
#include <inttypes.h>

enum { VERSION_DIGITS = 20, PART_DIGITS = 10, LOAD_TRIES = 3, MAX_RECENT = 128 };

char *log_key(int64_t version, const char *suffix) {
    return g_strdup_printf(LOG_FOLDER "/%020" PRId64 "%s", version, suffix);
}

bool name_fits(const char *pattern, const char *name) {
    return fnmatch(pattern, name, 0) == 0;
}

static bool is_number(const char *text, size_t digits) {
    return strspn(text, "0123456789") == digits;
}

struct log_entry log_parse_name(const char *name) {
    struct log_entry entry = {.kind = LOG_OTHER};
    if (!is_number(name, VERSION_DIGITS) || !g_str_has_prefix(name, "00"))
        return entry;
    entry.version = g_ascii_strtoll(name, NULL, 10);
    const char *suffix = name + VERSION_DIGITS;
    if (g_str_equal(suffix, ".json")) {
        entry.kind = LOG_COMMIT;
    } else if (g_str_equal(suffix, ".crc")) {
        entry.kind = LOG_CHECKSUM;
    } else if (g_str_equal(suffix, ".checkpoint.parquet")) {
        entry.kind = LOG_CHECKPOINT;
    } else if (name_fits(".checkpoint.??????????.??????????.parquet", suffix)) {
        const char *part = suffix + strlen(".checkpoint."), *parts = part + PART_DIGITS + 1;
        entry.parts = g_ascii_strtoll(parts, NULL, 10);
        if (is_number(part, PART_DIGITS) && is_number(parts, PART_DIGITS) && entry.parts > 0)
            entry.kind = LOG_CHECKPOINT;
    } else if (name_fits(".checkpoint." UUID_PATTERN ".json", suffix) ||
               name_fits(".checkpoint." UUID_PATTERN ".parquet", suffix)) {
        if (g_strlcpy(entry.suffix, suffix, sizeof entry.suffix) < sizeof entry.suffix)
            entry.kind = LOG_V2_CHECKPOINT;
    }
    return entry;
}

int64_t log_checkpoint_hint(struct delta_table *table) {
    AUTO_BUF text = {0};
    AUTO_ARENA arena = {0};
    struct error ignored;
    struct json_members hint;
    if (store_get(table->store, LAST_CHECKPOINT_KEY, &text, &ignored) < 0 ||
        !members_parse(buf_span(&text), &arena, &hint))
        return -1;
    return member_integer(hint, "version", -1);
}

static void forget(struct delta_table *table) {
    bool track_files = table->snapshot.files;
    snapshot_clear(&table->snapshot);
    snapshot_init(&table->snapshot, track_files);
    table->head = (struct object_info){0};
    table->checkpoint_version = -1;
    table->first_read = 0;
    g_array_set_size(table->recent, 0);
}

static int apply_commit(struct delta_table *table, int64_t version, struct snapshot *snapshot, struct object_info *info,
                        struct error *err) {
    g_autofree char *key = log_key(version, ".json");
    AUTO_BUF commit = {0};
    TRY(store_fetch(table->store, key, &commit, info, err));
    snapshot->commit_time = info->modified;
    return error_prefix(err, snapshot_apply_commit(snapshot, buf_span(&commit), version, err), "%s/%s is damaged",
                        store_location(table->store), key);
}

int log_read_commit(struct delta_table *table, int64_t version, struct snapshot *alone, struct error *err) {
    struct object_info info;
    return apply_commit(table, version, alone, &info, err);
}

void log_note_recent(struct delta_table *table, int64_t version) {
    struct recent_commit commit = {version, g_get_monotonic_time(), table->head};
    if (table->recent->len == MAX_RECENT)
        g_array_remove_index(table->recent, 0);
    g_array_append_val(table->recent, commit);
}

static int read_new_commits(struct delta_table *table, struct error *err) {
    for (;;) {
        struct object_info info;
        int rc = apply_commit(table, table->snapshot.version + 1, &table->snapshot, &info, err);
        if (rc < 0)
            return rc == -ENOENT ? 0 : rc;
        table->head = info;
        if (info.modified > g_get_real_time() - OVERWRITE_WINDOW)
            log_note_recent(table, table->snapshot.version);
    }
}

struct inference_of_log {
    int64_t newest;      /* of any commit or checkpoint */
    GArray *checkpoints; /* struct log_entry: one for each file */
};

static int note_entry(void *context, const char *name, const struct object_info *info,
                      G_GNUC_UNUSED struct error *err) {
    struct inference_of_log *found = context;
    struct log_entry entry = log_parse_name(name);
    if (!info || entry.kind == LOG_OTHER || entry.kind == LOG_CHECKSUM)
        return 0;
    found->newest = MAX(found->newest, entry.version);
    if (entry.kind != LOG_COMMIT)
        g_array_append_val(found->checkpoints, entry);
    return 0;
}

static int newest_first(const void *left, const void *right) {
    const struct log_entry *a = left, *b = right;
    if (a->version != b->version)
        return a->version < b->version ? 1 : -1;
    return a->parts != b->parts ? (a->parts > b->parts ? 1 : -1) : strcmp(a->suffix, b->suffix);
}

/* A checkpoint has no commitInfo, so its own commit is read for that and for L1. */
static int read_checkpoint_commit(struct delta_table *table, struct error *err) {
    AUTO_SNAPSHOT alone;
    snapshot_init(&alone, false);
    int rc = apply_commit(table, table->snapshot.version, &alone, &table->head, err);
    table->snapshot.commit_time = alone.commit_time;
    table->snapshot.in_commit_timestamp = alone.in_commit_timestamp;
    return rc == -ENOENT ? 0 : rc;
}

/* One that lacks a part or is damaged is passed over: an older one and the commits say the same. */
static int read_newest_checkpoint(struct delta_table *table, GArray *checkpoints, struct error *err) {
    g_array_sort(checkpoints, newest_first);
    for (size_t i = 0; i < checkpoints->len; i++) {
        const struct log_entry *entry = &g_array_index(checkpoints, struct log_entry, i);
        if (i > 0 && newest_first(entry - 1, entry) == 0)
            continue;
        int rc = checkpoint_read(table->store, entry, &table->snapshot, err);
        if (rc == 0) {
            table->snapshot.version = table->checkpoint_version = entry->version;
            table->first_read = entry->version + 1;
            return read_checkpoint_commit(table, err);
        }
        forget(table);
        if (rc != -ENOENT && rc != ERR_DAMAGED)
            return rc;
    }
    return 0;
}

static int check_whole(const struct delta_table *table, const struct inference_of_log *found, struct error *err) {
    const struct snapshot *snapshot = &table->snapshot;
    const char *location = store_location(table->store);
    if (snapshot->version < found->newest)
        return error_set(err, ERR_DAMAGED,
                         "the log of %s lacks version %" PRId64 " but goes on to %" PRId64
                         ", and no checkpoint that can be read bridges the gap; restore " LOG_FOLDER " from a backup",
                         location, snapshot->version + 1, found->newest);
    if (snapshot->version >= 0 && (!snapshot->protocol_action || !snapshot->metadata.action))
        return error_set(err, ERR_DAMAGED, "the log of %s has no protocol or no metaData", location);
    return 0;
}

/* Lists the log from `hint` on, or all of it for -1. */
static int load_from(struct delta_table *table, int64_t hint, struct error *err) {
    forget(table);
    g_autoptr(GArray) checkpoints = g_array_new(false, false, sizeof(struct log_entry));
    struct inference_of_log found = {.newest = -1, .checkpoints = checkpoints};
    g_autofree char *after = hint < 0 ? NULL : g_strdup_printf("%020" PRId64, hint);
    TRY(store_list(
        table->store,
        &(struct store_listing){.folder = LOG_FOLDER, .after = after, .visit = note_entry, .context = &found}, err));
    TRY(read_newest_checkpoint(table, checkpoints, err));
    if (hint >= 0 && table->snapshot.version < 0)
        return load_from(table, -1, err);
    if (found.newest >= 0)
        TRY(read_new_commits(table, err));
    return check_whole(table, &found, err);
}

static int load(struct delta_table *table, struct error *err) {
    int rc = ERR_DAMAGED;
    /* Another writer's clean-up can take entries away between the listing and the reading. */
    for (int tries = 0; rc == ERR_DAMAGED && tries < LOAD_TRIES; tries++)
        rc = load_from(table, log_checkpoint_hint(table), err);
    if (rc < 0)
        forget(table);
    return rc;
}

int delta_refresh(struct delta_table *table, struct error *err) {
    if (!table->head.version[0])
        return load(table, err);
    g_autofree char *key = log_key(table->snapshot.version, ".json");
    struct object_info known = table->head, now;
    int64_t erasures = snapshot_erasures(&table->snapshot);
    int rc = read_new_commits(table, err);
    /* What an erasure took out of the log must not reach a later checkpoint from memory. */
    if (rc == 0 && table->snapshot.files && snapshot_erasures(&table->snapshot) != erasures)
        return load(table, err);
    if (rc == 0)
        rc = store_stat(table->store, key, &now, err);
    if (rc == 0 && g_str_equal(known.version, now.version))
        return 0;
    if (rc == 0 || rc == -ENOENT || rc == ERR_DAMAGED)
        return load(table, err);
    if (!g_str_equal(known.version, table->head.version))
        forget(table);
    return rc;
}

int delta_confirm(struct delta_table *table, struct error *err) {
    int64_t settled = g_get_monotonic_time() - OVERWRITE_WINDOW;
    for (size_t i = table->recent->len; i-- > 0;) {
        const struct recent_commit *commit = &g_array_index(table->recent, struct recent_commit, i);
        g_autofree char *key = log_key(commit->version, ".json");
        struct object_info now;
        int rc = store_stat(table->store, key, &now, err);
        if (rc == 0 && !g_str_equal(now.version, commit->info.version))
            return load(table, err);
        TRY(rc == -ENOENT ? 0 : rc);
        if (rc == -ENOENT || commit->seen < settled)
            g_array_remove_index(table->recent, i);
    }
    return 0;
}

int log_track_files(struct delta_table *table, struct error *err) {
    if (table->snapshot.files)
        return delta_confirm(table, err);
    snapshot_clear(&table->snapshot);
    snapshot_init(&table->snapshot, true);
    return load(table, err);
}

int log_require_files(struct delta_table *table, struct error *err) {
    TRY(log_track_files(table, err));
    if (table->snapshot.version < 0)
        return error_set(err, -ENOENT, "there is no Delta table at %s", store_location(table->store));
    return 0;
}
