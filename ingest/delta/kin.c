#include "ingest/delta/kin.h"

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

void kin_describe(const struct snapshot *snapshot, const char *source_id, struct table_state *state,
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
