#include "ingest/delta/manifest/peer_shards.h"

#include "ingest/delta/manifest/manifest_log.h"
#include "ingest/delta/table.h"

static GArray *find_kin(const struct snapshot *snapshot, const char *source_id) {
    GArray *found = g_array_new(false, false, sizeof(struct kin));
    GHashTableIter each;
    g_hash_table_iter_init(&each, snapshot->transactions);
    for (void *app, *transaction; g_hash_table_iter_next(&each, &app, &transaction);) {
        if (!g_str_has_prefix(app, OWN_APP_PREFIX))
            continue;
        struct kin kin = {(const char *)app + strlen(OWN_APP_PREFIX), ((struct transaction *)transaction)->version};
        if (shards_are_kin(source_id, kin.source_id))
            g_array_append_val(found, kin);
    }
    return found;
}

uint64_t kin_stamp(const struct snapshot *snapshot, const char *source_id) {
    g_autoptr(GArray) found = find_kin(snapshot, source_id);
    uint64_t stamp = 0;
    for (guint i = 0; i < found->len; i++)
        stamp += (uint64_t)g_array_index(found, struct kin, i).batch;
    return stamp;
}

void peer_shards_describe(const struct snapshot *snapshot, const char *source_id, struct table_state *state,
                          struct arena *arena) {
    g_autoptr(GArray) found = find_kin(snapshot, source_id);
    state->kin_stamp = kin_stamp(snapshot, source_id);
    state->kin_count = found->len;
    state->kin = arena_alloc(arena, found->len * sizeof(struct kin));
    for (guint i = 0; i < found->len; i++) {
        struct kin kin = g_array_index(found, struct kin, i);
        state->kin[i] = (struct kin){arena_strdup(arena, kin.source_id), kin.batch};
    }
}

static bool lies_below(const char *inner, const char *outer) {
    return g_str_has_prefix(inner, outer) && inner[strlen(outer)] == '/';
}

static int refuse_known_input(void *inputs_by_path, const struct outcome *entries, size_t count, struct error *err) {
    for (const struct outcome *entry = entries; entry < entries + count; entry++) {
        const struct job_input *input = entry->path ? g_hash_table_lookup(inputs_by_path, entry->path) : NULL;
        if (input && input->size == entry->mark.size && input->modified == entry->modified)
            return error_set(err, ERR_SETTING,
                             "the table has %s from this very folder, under another source id, so it would load twice; "
                             "state includeExistingFiles=false (only new files) or true (every file)",
                             input->path);
    }
    return 0;
}

/* Hosts may share a name, and a folder may be made anew, so only a file that both have shows them to be one source. */
static int check_namesake(struct delta_table *table, const struct job *job, const char *other_id, struct error *err) {
    g_autoptr(GHashTable) inputs = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < job->input_count; i++)
        g_hash_table_insert(inputs, (char *)job->inputs[i].path, &job->inputs[i]);
    int rc = delta_replay(table, other_id, 0, refuse_known_input, inputs, err);
    return rc == ERR_DAMAGED ? 0 : rc;
}

static int check_other(struct delta_table *table, const struct job *job, struct kin other, struct error *err) {
    g_autoptr(Chain) chain = manifest_log_open(table, other.source_id);
    const struct manifest *last;
    int rc = manifest_log_find(chain, other.batch, &last, err);
    /* Another source's damaged manifests are no reason to hold this one up. */
    if (rc < 0 || !last->source)
        return rc == ERR_DAMAGED ? 0 : rc;
    if (g_str_equal(job->source, last->source) && !shards_are_kin(job->source_id, other.source_id))
        return check_namesake(table, job, other.source_id, err);
    if (!lies_below(job->source, last->source) && !lies_below(last->source, job->source))
        return 0;
    return error_set(err, ERR_SETTING,
                     "the table %s is fed from %s, so the files that %s shares with it would load twice; go on with "
                     "that source, or state includeExistingFiles=false (only new files) or true (every file)",
                     store_location(table->store), last->source, job->source);
}

int peer_shards_check_overlap(struct delta_table *table, const struct job *job, struct error *err) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, table->snapshot.transactions);
    for (void *app, *transaction; g_hash_table_iter_next(&each, &app, &transaction);)
        if (g_str_has_prefix(app, OWN_APP_PREFIX))
            TRY(check_other(
                table, job,
                (struct kin){(const char *)app + strlen(OWN_APP_PREFIX), ((struct transaction *)transaction)->version},
                err));
    return 0;
}
