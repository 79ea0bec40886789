/* The file `<batch>` holds one manifest. The fold `<batch>-<after>.zst` holds the chain from that batch back to, but
 * not including, `after`.
 *
 * M1. No file is ever changed. One is deleted only when a durable fold spans a wider range, so whoever misses a file
 *     finds its manifests by listing again, and two processes may fold at once.
 * M2. A replay reports nothing before the commit that it follows is durable. */
#include "ingest/delta/manifest/manifest_log.h"

#include "ingest/codec/block.h"
#include "ingest/delta/log/log.h"
#include "ingest/delta/manifest/history.h"

#include <inttypes.h>

enum {
    BATCH_DIGITS = 20,
    FOLD_AT = 32,
    FOLD_SIZE = 8 << 20,
    MAX_FOLD_SIZE = 1 << 30,
    FIND_TRIES = 3,
    ENTRIES_AT_A_TIME = 4096,
    REMOTE_VERSION_LOOKUPS = 100,
};

/* The batches above `after`, up to `last`. */
struct range {
    int64_t after, last;
    bool folded;
};

struct manifest_log {
    struct delta_table *table;
    const char *source_id;
    char *folder;
    /* The file that was read last. */
    struct range range;
    struct buf bytes;
    struct arena arena;
    GHashTable *manifests; /* by batch */
};

static char *folder_of(const char *source_id) {
    g_autofree char *escaped = g_uri_escape_string(source_id, NULL, false);
    bool usable = strlen(escaped) <= MAX_FOLDER_NAME && *escaped && *escaped != '.';
    g_autofree char *name =
        usable ? g_strdup(escaped) : g_compute_checksum_for_string(G_CHECKSUM_SHA256, source_id, -1);
    return g_strconcat(OWN_FOLDER "/", name, NULL);
}

static struct range range_of_batch(int64_t batch) {
    return (struct range){batch - 1, batch, false};
}

static char *key_of(const char *folder, struct range range) {
    return range.folded ? g_strdup_printf("%s/%020" PRId64 "-%020" PRId64 ".zst", folder, range.last, range.after)
                        : g_strdup_printf("%s/%020" PRId64, folder, range.last);
}

int manifest_log_stage(struct delta_table *table, const char *source_id, const struct manifest *manifest,
                       const struct outcome *entries, size_t count, struct error *err) {
    g_autofree char *folder = folder_of(source_id);
    g_autofree char *key = key_of(folder, range_of_batch(manifest->batch));
    AUTO_BUF bytes = {0};
    manifest_encode(manifest, entries, count, &bytes);
    int rc = store_stage(table->store, key, buf_span(&bytes), err);
    return rc == -EEXIST ? error_set(err, -ESTALE, "the batch number %" PRId64 " was used before", manifest->batch)
                         : rc;
}

struct manifest_log *manifest_log_open(struct delta_table *table, const char *source_id) {
    struct manifest_log *chain = g_new(struct manifest_log, 1);
    *chain = (struct manifest_log){.table = table,
                                   .source_id = source_id,
                                   .folder = folder_of(source_id),
                                   .manifests = g_hash_table_new(g_int64_hash, g_int64_equal)};
    return chain;
}

void manifest_log_close(struct manifest_log *chain) {
    g_hash_table_destroy(chain->manifests);
    arena_free(&chain->arena);
    buf_free(&chain->bytes);
    g_free(chain->folder);
    g_free(chain);
}

static int note_range(void *ranges, const char *name, const struct object_info *info, G_GNUC_UNUSED struct error *err) {
    if (!info || strspn(name, "0123456789") != BATCH_DIGITS)
        return 0;
    struct range range = range_of_batch(g_ascii_strtoll(name, NULL, 10));
    if (name_fits("-0???????????????????.zst", name + BATCH_DIGITS))
        range = (struct range){g_ascii_strtoll(name + BATCH_DIGITS + 1, NULL, 10), range.last, true};
    if (range.folded || !name[BATCH_DIGITS])
        g_array_append_val(ranges, range);
    return 0;
}

static int oldest_first(const void *left, const void *right) {
    const struct range *a = left, *b = right;
    return (a->last > b->last) - (a->last < b->last);
}

static int list_ranges(struct manifest_log *chain, GArray *ranges, struct error *err) {
    TRY(store_list(chain->table->store,
                   &(struct store_listing){.folder = chain->folder, .visit = note_range, .context = ranges}, err));
    g_array_sort(ranges, oldest_first);
    return 0;
}

static int index_file(struct manifest_log *chain, struct error *err) {
    if (chain->range.folded) {
        AUTO_BUF packed = chain->bytes;
        chain->bytes = (struct buf){0};
        if (codec_decompress(CODEC_ZSTD, buf_span(&packed), MAX_FOLD_SIZE, &chain->bytes, err) < 0)
            return ERR_DAMAGED;
    }
    for (struct span rest = buf_span(&chain->bytes); rest.len;) {
        struct manifest *manifest = arena_alloc(&chain->arena, sizeof *manifest);
        TRY(manifest_parse(&rest, manifest, &chain->arena, err));
        g_hash_table_replace(chain->manifests, &manifest->batch, manifest);
    }
    return 0;
}

/* -ENOENT unless the file is there and holds the batch. */
static int read_file(struct manifest_log *chain, struct range range, int64_t batch, struct error *err) {
    g_hash_table_remove_all(chain->manifests);
    arena_reset(&chain->arena);
    chain->bytes.len = 0;
    chain->range = range;
    g_autofree char *key = key_of(chain->folder, range);
    TRY(store_get(chain->table->store, key, &chain->bytes, err));
    TRY(error_prefix(err, index_file(chain, err), "cannot use the manifest %s/%s", store_location(chain->table->store),
                     key));
    return g_hash_table_contains(chain->manifests, &batch) ? 0 : -ENOENT;
}

static int read_fold(struct manifest_log *chain, int64_t batch, struct error *err) {
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct range));
    TRY(list_ranges(chain, ranges, err));
    int rc = -ENOENT;
    for (size_t i = 0; rc == -ENOENT && i < ranges->len; i++) {
        struct range range = g_array_index(ranges, struct range, i);
        if (range.folded && range.after < batch && batch <= range.last)
            rc = read_file(chain, range, batch, err);
    }
    return rc;
}

int manifest_log_find(struct manifest_log *chain, int64_t batch, const struct manifest **manifest, struct error *err) {
    int rc = g_hash_table_contains(chain->manifests, &batch) ? 0 : read_file(chain, range_of_batch(batch), batch, err);
    for (int tries = 0; rc == -ENOENT && tries < FIND_TRIES; tries++)
        rc = read_fold(chain, batch, err);
    if (rc == -ENOENT)
        return error_set(
            err, ERR_DAMAGED,
            "the manifest of batch %" PRId64 " is missing from %s/%s, so landfs cannot tell which files "
            "were loaded; restore that folder from a backup or, if the table is a clone, copy it from the original",
            batch, store_location(chain->table->store), chain->folder);
    *manifest = g_hash_table_lookup(chain->manifests, &batch);
    return rc;
}

int manifest_log_last_batch(struct manifest_log *chain, int64_t *batch, struct error *err) {
    const struct transaction *last = snapshot_source(&chain->table->snapshot, chain->source_id);
    *batch = last ? last->version : 0;
    int64_t restored = history_restored_version(chain->table, chain->source_id);
    if (!history_rolled_back(chain->table, chain->source_id) || restored < 0)
        return 0;
    while (*batch > 0) {
        const struct manifest *manifest;
        TRY(manifest_log_find(chain, *batch, &manifest, err));
        int64_t version = manifest->version;
        if (version <= restored)
            TRY(history_find_batch(chain->table, chain->source_id, *batch, &version, err));
        if (version <= restored)
            break;
        *batch = manifest->follows;
    }
    return 0;
}

/* Newest first. */
static int list_batches(struct manifest_log *chain, int64_t after, GArray *batches, struct error *err) {
    int64_t batch;
    TRY(manifest_log_last_batch(chain, &batch, err));
    while (batch > after) {
        const struct manifest *manifest;
        TRY(manifest_log_find(chain, batch, &manifest, err));
        g_array_append_val(batches, batch);
        if (manifest->previous < after)
            return error_set(err, -ESTALE, "%s has later batches of this source, but never got its batch %" PRId64,
                             store_location(chain->table->store), after);
        batch = manifest->follows;
    }
    return 0;
}

int delta_replay(struct delta_table *table, const char *source_id, int64_t after_batch, manifest_visitor *visit,
                 void *context, struct error *err) {
    TRY(history_trace(table, source_id, err));
    g_autoptr(Chain) chain = manifest_log_open(table, source_id);
    g_autoptr(GArray) batches = g_array_new(false, false, sizeof(int64_t));
    TRY(list_batches(chain, MAX(after_batch, 0), batches, err));
    g_autofree char *head = log_key(table->snapshot.version, ".json");
    if (batches->len)
        TRY(store_secure(table->store, head, err));
    AUTO_ARENA arena = {0};
    for (size_t i = batches->len; i-- > 0; arena_reset(&arena)) {
        const struct manifest *manifest;
        TRY(manifest_log_find(chain, g_array_index(batches, int64_t, i), &manifest, err));
        int64_t version = store_is_remote(table->store) && i >= REMOTE_VERSION_LOOKUPS ? -1 : manifest->version;
        if (version >= 0)
            TRY(history_find_batch(table, source_id, manifest->batch, &version, err));
        struct outcome *entries;
        size_t count;
        TRY(manifest_entries(manifest, &entries, &count, &arena, err));
        for (size_t j = 0; j < count; j++)
            entries[j].table_version = version;
        for (size_t done = 0; done < count; done += ENTRIES_AT_A_TIME)
            TRY(visit(context, entries + done, MIN(count - done, ENTRIES_AT_A_TIME), err));
    }
    return 0;
}

static int write_fold(struct manifest_log *chain, struct range fold, struct span manifests, const GArray *ranges,
                      struct error *err) {
    struct store *store = chain->table->store;
    AUTO_BUF packed = {0};
    codec_compress(CODEC_ZSTD, manifests, &packed);
    g_autofree char *fold_key = key_of(chain->folder, fold);
    int rc = store_put(store, fold_key, buf_span(&packed), true, err);
    TRY(rc == -EEXIST ? store_secure(store, fold_key, err) : rc);
    for (size_t i = 0; i < ranges->len; i++) {
        struct range range = g_array_index(ranges, struct range, i);
        g_autofree char *key = key_of(chain->folder, range);
        if (range.after >= fold.after && range.last <= fold.last && !g_str_equal(key, fold_key))
            TRY(store_delete(store, key, err));
    }
    return 0;
}

/* Takes in an older fold only if that is not much larger than what has been gathered, so that each entry is copied a
 * logarithmic number of times. Returns 1 if single manifests are left. */
static int gather(struct manifest_log *chain, struct range *fold, struct buf *manifests, struct error *err) {
    while (fold->after > 0) {
        bool same_file = manifests->len && g_hash_table_contains(chain->manifests, &fold->after);
        const struct manifest *manifest;
        TRY(manifest_log_find(chain, fold->after, &manifest, err));
        if (!same_file && chain->range.folded && chain->bytes.len > MIN(manifests->len * 3 / 2, FOLD_SIZE / 2))
            return 0;
        if (!same_file && manifests->len >= FOLD_SIZE)
            return !chain->range.folded;
        buf_append(manifests, manifest->bytes.data, manifest->bytes.len);
        fold->after = manifest->follows;
    }
    return 0;
}

int manifest_log_compact(struct manifest_log *chain, struct error *err) {
    const struct transaction *last = snapshot_source(&chain->table->snapshot, chain->source_id);
    if (!last)
        return 0;
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct range));
    TRY(list_ranges(chain, ranges, err));
    size_t singles = 0;
    for (size_t i = 0; i < ranges->len; i++) {
        struct range range = g_array_index(ranges, struct range, i);
        if (range.last <= last->version)
            singles = range.folded ? 0 : singles + 1;
    }
    struct range fold = {last->version, last->version, true};
    for (int more = singles >= FOLD_AT; more; fold.last = fold.after) {
        AUTO_BUF manifests = {0};
        more = gather(chain, &fold, &manifests, err);
        TRY(more);
        if (manifests.len)
            TRY(write_fold(chain, fold, buf_span(&manifests), ranges, err));
    }
    return 0;
}
