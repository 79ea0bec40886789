#include "state/core/deliveries.h"

#include "state/core/open_files.h"
#include "state/core/parts.h"
#include "state/model/keys.h"
#include "state/model/log_names.h"
#include "state/model/spool_entry.h"

enum {
    LARGEST_UNSAVED = 64 << 10, /* a larger file takes long enough to load that `status` should show it */
    MAX_SKIPPED = 100000,       /* the rest of a backlog waits in the ledger, and not in memory */
    SMALLEST_WAITED_FOR = 1000, /* of batches: a listing is over before a smaller one has loaded */
};

struct deliveries {
    GHashTable *claims; /* by number */
    size_t claimed_parts;

    struct unsaved unsaved;
    struct tally unsaved_tally;
    bool saves_all; /* this run keeps no more from the ledger */
    /* Of those that it has kept from it, until they have loaded. The stems are there as their keys. */
    GHashTable *skipped_inodes, *skipped_stems;

    GPtrArray *trash, *stale_paths;
    size_t vouched_trash; /* so many were discarded by events that the ledger has */
    GHashTable *busy_entries;
    GTree *containers; /* number to `is_own` */
};

static int compare_keys(const void *a, const void *b) {
    return (a > b) - (a < b);
}

struct deliveries *deliveries_new(void) {
    struct deliveries *all = g_new(struct deliveries, 1);
    *all = (struct deliveries){.claims = g_hash_table_new(g_int64_hash, g_int64_equal),
                               .skipped_inodes = g_hash_table_new(NULL, NULL),
                               .skipped_stems = g_hash_table_new(NULL, NULL),
                               .trash = g_ptr_array_new_with_free_func(g_free),
                               .stale_paths = g_ptr_array_new_with_free_func(g_free),
                               .busy_entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                               .containers = g_tree_new(compare_keys)};
    return all;
}

void deliveries_free(struct deliveries *deliveries) {
    g_hash_table_unref(deliveries->claims);
    g_clear_pointer(&deliveries->unsaved.deliveries, g_ptr_array_unref);
    arena_free(&deliveries->unsaved.arena);
    g_hash_table_unref(deliveries->skipped_inodes);
    g_hash_table_unref(deliveries->skipped_stems);
    g_ptr_array_unref(deliveries->trash);
    g_ptr_array_unref(deliveries->stale_paths);
    g_hash_table_unref(deliveries->busy_entries);
    g_tree_unref(deliveries->containers);
    g_free(deliveries);
}

void deliveries_after_commit(struct core *core, int code) {
    struct deliveries *all = core->deliveries;
    while (code < 0 && all->trash->len > all->vouched_trash) {
        spool_set_busy(core, all->trash->pdata[all->trash->len - 1], false);
        g_ptr_array_remove_index(all->trash, all->trash->len - 1);
    }
    all->vouched_trash = all->trash->len;
}

bool delivery_head(struct core *core, const char *path, const struct file_stat *file, struct delivery *head) {
    /* Without a birth time, an inode under another name may just have been reused. */
    return ledger_head(core->ledger, file, head, &core->scratch) &&
           (file->born || file->links > 1 || same_size_and_time(file, &head->file) ||
            (path && g_str_equal(path, delivery_place(head))));
}

bool delivery_prefix(struct core *core, const struct delivery *delivery, struct delivery *prefix) {
    struct file_stat file = delivery->file;
    struct search search = {.stages = STAGES_ALL & ~STAGES_GIVEN_UP, .before = delivery->number};
    return ledger_last_of_file(core->ledger, &file, search, prefix, &core->scratch) &&
           delivery_is(prefix, STAGES_PENDING) && prefix->storage <= STORAGE_SPOOL_LINK &&
           prefix->presence != PRESENCE_OVERWRITTEN;
}

struct delivery delivery_new(struct core *core, const char *path, const struct file_stat *file, enum origin origin) {
    int64_t number = clock_next_number(&core->clock);
    return (struct delivery){.number = number,
                             .id = delivery_id_for(number, core->setup.seed, &core->scratch),
                             .path = path,
                             .file = *file,
                             .origin = origin,
                             .quiet_since = core->clock.now,
                             .discovery_time = core->clock.wall,
                             .expected_rows = -1};
}

static void announce_problem(struct core *core, const struct delivery *delivery) {
    const struct feed *feed = feed_numbered(core, delivery->feed);
    ledger_count_problem(core->ledger, delivery->table, core->clock.wall);
    table_announce(core, table_numbered(core, delivery->table),
                   (struct keeper_event){.kind = KEEPER_PROBLEM,
                                         .options = feed ? feed_options(feed) : NULL,
                                         .message = delivery->reason,
                                         .id = delivery->id,
                                         .path = delivery->path,
                                         .state = stage_state(delivery->stage)});
}

/* It is about to get a row, or to be forgotten. True if it had been kept from the ledger. */
static bool stop_counting(struct core *core, const struct delivery *delivery) {
    struct deliveries *all = core->deliveries;
    if (delivery->stored_stage != STAGE_READY || delivery->stored_tally.files)
        return false;
    all->unsaved_tally.files--;
    all->unsaved_tally.bytes -= delivery->file.size;
    if (delivery->commit_time && core->status.listing) {
        g_hash_table_remove(all->skipped_inodes, GSIZE_TO_POINTER(delivery->file.inode));
        g_hash_table_remove(all->skipped_stems,
                            GSIZE_TO_POINTER(key_of_stem(path_stem(delivery->path, &core->scratch))));
    }
    return true;
}

static void note_container(struct core *core, const struct delivery *delivery) {
    GTree *changed = core->deliveries->containers;
    bool is_own = stage_state(delivery->stage) == STATE_SPLIT || stage_state(delivery->stored_stage) == STATE_SPLIT;
    void *key = GSIZE_TO_POINTER(is_own ? delivery->number : delivery->container);
    if (key && !g_tree_lookup(changed, key))
        g_tree_insert(changed, key, GINT_TO_POINTER(is_own));
}

bool deliveries_take_container(struct core *core, struct container_change *change) {
    GTreeNode *first = g_tree_node_first(core->deliveries->containers);
    if (!first)
        return false;
    *change = (struct container_change){(int64_t)GPOINTER_TO_SIZE(g_tree_node_key(first)), g_tree_node_value(first)};
    return g_tree_remove(core->deliveries->containers, g_tree_node_key(first));
}

static void offer(struct core *core, const struct delivery *delivery, int64_t bytes) {
    if (delivery->feed) {
        feed_offer(core, feed_numbered(core, delivery->feed), bytes);
        return;
    }
    core->splitting.has_ready = true;
    core_wake_at(core, 0);
}

static void note_departure(struct core *core, const struct delivery *delivery) {
    if (delivery->stored_stage != STAGE_UNDECIDED)
        return;
    core->schedule.decision_made = true;
    core_timers_at(core, 0);
}

void delivery_save(struct core *core, struct delivery *delivery) {
    enum delivery_state state = stage_state(delivery->stage);
    bool has_moved = state != stage_state(delivery->stored_stage);
    bool needs_attention = state == STATE_FAILED || state == STATE_INCOMPLETE;
    bool is_first = stop_counting(core, delivery) || delivery->stored_stage == STAGE_NEW;
    note_container(core, delivery);
    if (delivery->stage != delivery->stored_stage)
        note_departure(core, delivery);
    if (has_moved && (needs_attention || state == STATE_IGNORED || state == STATE_WRITING))
        delivery->due = core->clock.now;
    if (has_moved)
        delivery->ready_since = state == STATE_READY ? core->clock.now : 0;
    if (state == STATE_READY && !delivery_claimed(core, delivery->number))
        offer(core, delivery, has_moved ? delivery->file.size : 0);
    ledger_put(core->ledger, delivery);
    if (is_first)
        delivery_file_under(core, delivery, delivery->path);
    if (has_moved && (needs_attention || state == STATE_WITHDRAWN))
        delivery_note(core, delivery, state_name(state), delivery->reason);
    if (has_moved && needs_attention)
        announce_problem(core, delivery);
}

void delivery_move(struct core *core, struct delivery *delivery, enum stage stage, const char *reason) {
    delivery_enter(delivery, stage, reason);
    delivery_save(core, delivery);
}

void delivery_file_under(struct core *core, const struct delivery *delivery, const char *path) {
    const char *stem = path_stem(path, &core->scratch);
    if (!g_str_equal(stem, delivery->path))
        ledger_add_alias(core->ledger, key_of_stem(stem), delivery->number);
}

/* A rotated copy has to find its log, and a compressed copy and its original each other. */
static void save_relatives(struct core *core, const char *stem) {
    const struct deliveries *all = core->deliveries;
    if (!all->saves_all && (g_hash_table_contains(all->skipped_stems, GSIZE_TO_POINTER(key_of_stem(stem))) ||
                            log_names_of(stem, &core->scratch).count))
        deliveries_save_all(core);
}

void delivery_rename(struct core *core, struct delivery *delivery, const char *path) {
    const char *former = delivery->path;
    delivery->path = path;
    if (g_str_equal(former, path))
        return;
    save_relatives(core, path_stem(path, &core->scratch));
    if (delivery->commit_time)
        delivery_file_under(core, delivery, former);
    else if (delivery->stored_stage != STAGE_NEW)
        ledger_drop_alias(core->ledger, key_of_stem(path_stem(former, &core->scratch)), delivery->number);
    delivery_file_under(core, delivery, path);
}

static void drop_aliases(struct core *core, const struct delivery *delivery) {
    const char *stem = path_stem(delivery->path, &core->scratch);
    if (stem != delivery->path || delivery->commit_time)
        ledger_drop_alias(core->ledger, key_of_stem(stem), delivery->number);
    if (delivery->stage == STAGE_DISCARDED)
        ledger_drop_alias(core->ledger, key_of_partial(delivery->path), delivery->number);
    if (!delivery->commit_time)
        return;
    ledger_drop_alias(core->ledger, key_of_stem_and_time(stem, delivery->file.modified), delivery->number);
    ledger_drop_alias(core->ledger, delivery->file_key, delivery->number);
}

void delivery_forget(struct core *core, struct delivery *delivery) {
    delivery_release_spool(core, delivery);
    note_departure(core, delivery);
    note_container(core, delivery);
    if (stop_counting(core, delivery))
        delivery->stored_stage = STAGE_NEW;
    if (delivery->stored_stage != STAGE_NEW)
        drop_aliases(core, delivery);
    ledger_erase(core->ledger, delivery);
}

void delivery_lose(struct core *core, struct delivery *delivery) {
    if (stage_state(delivery->stage) == STATE_IGNORED) {
        delivery_forget(core, delivery);
    } else if (delivery->stage == STAGE_DISTRIBUTED) {
        delivery->presence = PRESENCE_REMOVED;
        delivery_save(core, delivery);
    } else {
        delivery_move(core, delivery, STAGE_MISSING, "the file was removed or replaced before it was loaded");
    }
}

void delivery_arrive_anew(struct core *core, struct delivery *delivery) {
    bool is_ranked = core_route(core, delivery->path).route->options->write_mode != WRITE_MODE_APPEND;
    if (is_ranked && delivery->number < core->clock.last_number)
        delivery_renumber(core, delivery);
    delivery_renew(delivery);
}

void delivery_renumber(struct core *core, struct delivery *delivery) {
    struct open_file *file = open_file_find(core, &delivery->file);
    int64_t old = delivery->number;
    /* Its number has said that this run did not see all that happened to it. */
    if (old < core->trust.trusted_from && delivery->origin == ORIGIN_CLOSED && !file)
        delivery->origin = ORIGIN_LISTED;
    delivery->arrived_as = delivery->arrived_as ? delivery->arrived_as : old;
    drop_aliases(core, delivery);
    delivery_disturb(core, old);
    ledger_renumber(core->ledger, delivery, clock_next_number(&core->clock));
    delivery->id = delivery_id_for(delivery->number, core->setup.seed, &core->scratch);
    if (g_tree_remove(core->deliveries->containers, GSIZE_TO_POINTER(old)))
        g_tree_insert(core->deliveries->containers, GSIZE_TO_POINTER(delivery->number), GINT_TO_POINTER(true));
    if (file && file->number == old)
        file->number = delivery->number;
    delivery_file_under(core, delivery, delivery->path);
    if (delivery_is_spooled(delivery))
        spool_assign(core, delivery);
    delivery_save(core, delivery);
}

void delivery_note(struct core *core, const struct delivery *delivery, const char *kind, const char *detail) {
    ledger_note(core->ledger, delivery->number, core->clock.wall, kind, detail);
}

bool delivery_wants_cleanup(const struct feed *feed, const struct delivery *delivery) {
    enum clean_source mode = feed->route->options->clean_source;
    if (!delivery_is(delivery, STAGES_DONE))
        return false;
    if (delivery_is_spooled(delivery))
        return true;
    return mode != CLEAN_SOURCE_OFF && delivery_is_head(delivery) && !delivery->location &&
           delivery->mark.size == delivery->file.size && !(mode == CLEAN_SOURCE_DELETE && delivery->keep_source);
}

bool delivery_arm_cleanup(struct core *core, struct delivery *delivery) {
    struct feed *feed = feed_numbered(core, delivery->feed);
    if (delivery->stage == STAGE_DISTRIBUTED)
        parts_arm_cleanup(core, delivery);
    if (!delivery->commit_time || delivery->stage == STAGE_DISTRIBUTED)
        return false;
    bool is_wanted = feed && delivery_wants_cleanup(feed, delivery);
    delivery->due = is_wanted ? feed_clean_at(core, feed, clock_steady_at(&core->clock, delivery->commit_time)) : 0;
    return is_wanted;
}

void delivery_claim(struct core *core, struct claim *claim) {
    g_hash_table_insert(core->deliveries->claims, &claim->number, claim);
    core->deliveries->claimed_parts += claim->is_part;
}

void delivery_unclaim(struct core *core, struct claim *claim) {
    if (delivery_claimed(core, claim->number) != claim)
        return;
    g_hash_table_remove(core->deliveries->claims, &claim->number);
    core->deliveries->claimed_parts -= claim->is_part;
}

struct claim *delivery_claimed(const struct core *core, int64_t number) {
    return g_hash_table_lookup(core->deliveries->claims, &number);
}

void delivery_disturb(struct core *core, int64_t number) {
    struct claim *claim = delivery_claimed(core, number);
    if (claim)
        claim->disturbed = true;
    if (core->deliveries->claimed_parts == 0)
        return;
    FOR_EACH_PART(part, core, number)
    if ((claim = delivery_claimed(core, part.number)))
        claim->disturbed = true;
}

/* Nothing but its own batch may need to find it. */
static bool may_stay_unsaved(struct core *core, const struct delivery *delivery, const char *stem) {
    const struct deliveries *all = core->deliveries;
    const struct feed *feed = feed_numbered(core, delivery->feed);
    return core->setup.role == KEEPER_LOAD && !core->setup.on_request && !all->saves_all && feed &&
           delivery->stage == STAGE_READY && delivery->file.size <= LARGEST_UNSAVED && delivery->file.links == 1 &&
           !core->routing->has_markers && !feed->table->failures &&
           g_hash_table_size(all->skipped_stems) < MAX_SKIPPED &&
           (!all->unsaved.deliveries || (feed == all->unsaved.feed && !feed_is_full(feed))) &&
           (stem == delivery->path || !ledger_mentions(core->ledger, delivery, stem, 0));
}

void delivery_save_lazily(struct core *core, struct delivery *delivery) {
    struct deliveries *all = core->deliveries;
    struct unsaved *unsaved = &all->unsaved;
    const char *stem = path_stem(delivery->path, &core->scratch);
    save_relatives(core, stem);
    if (!may_stay_unsaved(core, delivery, stem)) {
        delivery_save(core, delivery);
        return;
    }
    if (!unsaved->deliveries)
        unsaved->deliveries = g_ptr_array_new();
    unsaved->feed = feed_numbered(core, delivery->feed);
    delivery->id = arena_strdup(&unsaved->arena, delivery->id);
    delivery->path = arena_strdup(&unsaved->arena, delivery->path);
    delivery->stored_stage = STAGE_READY; /* with no tally */
    delivery->ready_since = core->clock.now;
    g_ptr_array_add(unsaved->deliveries,
                    memcpy(arena_alloc(&unsaved->arena, sizeof *delivery), delivery, sizeof *delivery));
    g_hash_table_add(all->skipped_inodes, GSIZE_TO_POINTER(delivery->file.inode));
    g_hash_table_add(all->skipped_stems, GSIZE_TO_POINTER(key_of_stem(stem)));
    all->unsaved_tally.files++;
    all->unsaved_tally.bytes += delivery->file.size;
    feed_offer(core, unsaved->feed, delivery->file.size);
}

bool deliveries_skipped(const struct core *core, const struct file_stat *file) {
    const struct deliveries *all = core->deliveries;
    return !all->saves_all && file->links == 1 && file->changed >= core->clock.started &&
           g_hash_table_contains(all->skipped_inodes, GSIZE_TO_POINTER(file->inode));
}

/* One that took the stem since would have gone through save_relatives. */
bool delivery_is_alone(const struct core *core, const struct delivery *delivery) {
    return delivery->is_unmentioned && !core->deliveries->saves_all;
}

bool deliveries_fill_batch(const struct core *core) {
    const struct unsaved *unsaved = &core->deliveries->unsaved;
    /* One more has been listed, since it may be a compressed copy of the last, and have to go before it. */
    return unsaved->deliveries && unsaved->deliveries->len >= SMALLEST_WAITED_FOR &&
           unsaved->feed->queued_files > feed_options(unsaved->feed)->max_files_per_trigger &&
           unsaved->feed->has_ready && !core->setup.dry_run && !core->trust.needs_repair;
}

struct unsaved deliveries_take_unsaved(struct core *core, const struct feed *feed) {
    struct unsaved *unsaved = &core->deliveries->unsaved, taken = *unsaved;
    if (taken.feed != feed)
        return (struct unsaved){0};
    *unsaved = (struct unsaved){0};
    return taken;
}

void deliveries_save_all(struct core *core) {
    struct unsaved unsaved = deliveries_take_unsaved(core, core->deliveries->unsaved.feed);
    g_autoptr(GPtrArray) deliveries = unsaved.deliveries;
    for (size_t i = 0; deliveries && i < deliveries->len; i++)
        delivery_save(core, deliveries->pdata[i]);
    arena_free(&unsaved.arena);
    core->deliveries->saves_all = true;
}

struct tally deliveries_unsaved(const struct core *core) {
    return core->deliveries->unsaved_tally;
}

void delivery_release_spool(struct core *core, struct delivery *delivery) {
    if (!delivery->location || !g_str_has_prefix(delivery->location, SPOOL_PATH))
        return;
    /* The versions of a deleted log share its one entry, which goes with the last of them. */
    if (!delivery_is_spooled(delivery) && (!delivery_is_head(delivery) || open_file_find(core, &delivery->file)))
        return;
    spool_discard(core, spool_name_of(delivery));
    delivery->presence = delivery->presence == PRESENCE_CURRENT ? PRESENCE_REMOVED : delivery->presence;
    delivery->storage = STORAGE_SOURCE;
    delivery->location = NULL;
}

void spool_assign(struct core *core, const struct delivery *delivery) {
    ledger_add_alias(core->ledger, key_of_stem(delivery->location), delivery->number);
}

void spool_discard(struct core *core, const char *name) {
    g_ptr_array_add(core->deliveries->trash, g_strdup(name));
    spool_set_busy(core, name, true);
    core_wake_at(core, 0);
}

void spool_set_busy(struct core *core, const char *name, bool is_busy) {
    if (is_busy)
        g_hash_table_add(core->deliveries->busy_entries, g_strdup(name));
    else
        g_hash_table_remove(core->deliveries->busy_entries, name);
}

bool spool_is_busy(const struct core *core, const char *name) {
    return g_hash_table_contains(core->deliveries->busy_entries, name);
}

bool spool_give_up(struct core *core, const char *name, struct delivery *delivery) {
    if (!delivery_get(core, delivery_number_of(name), delivery) || !delivery_is(delivery, STAGES_GIVEN_UP) ||
        !delivery_is_spooled(delivery) || !g_str_equal(spool_name_of(delivery), name))
        return false;
    delivery_release_spool(core, delivery);
    delivery_save(core, delivery);
    delivery_note(core, delivery, "dropped", "from the spool, since space was low");
    return true;
}

void spool_keep_partial(struct core *core, const struct delivery *partial) {
    ledger_add_alias(core->ledger, key_of_partial(partial->path), partial->number);
    ledger_set_number(core->ledger, "has_partials", core->trust.has_partials = true);
}

void spool_drop_partials(struct core *core, const struct delivery *loaded) {
    int64_t key = core->trust.has_partials ? key_of_partial(loaded->path) : 0;
    struct search search = {.stages = STAGES_ALL};
    for (struct delivery partial; ledger_last_aliased(core->ledger, key, search, &partial, &core->scratch);) {
        bool is_kept = partial.stage == STAGE_DISCARDED && delivery_is_spooled(&partial);
        search.before = partial.number;
        if (is_kept && partial.file.size > loaded->file.size)
            continue;
        ledger_drop_alias(core->ledger, key, partial.number);
        if (is_kept) {
            delivery_release_spool(core, &partial);
            delivery_save(core, &partial);
        }
    }
}

void path_invalidate(struct core *core, const char *path) {
    if (!core->setup.has_caches)
        return;
    g_ptr_array_add(core->deliveries->stale_paths, g_strdup(path));
    core_wake_at(core, 0);
}

bool deliveries_have_errands(const struct core *core) {
    return core->deliveries->trash->len || core->deliveries->stale_paths->len;
}

void deliveries_take_errands(struct core *core, GPtrArray **trash, GPtrArray **stale_paths) {
    struct deliveries *all = core->deliveries;
    *trash = all->trash;
    *stale_paths = all->stale_paths;
    all->trash = g_ptr_array_new_with_free_func(g_free);
    all->stale_paths = g_ptr_array_new_with_free_func(g_free);
    all->vouched_trash = 0;
}
