/* Brings the ledger and the spool into agreement. An entry is made before the ledger hears of it and removed after, so
 * where they differ the entry counts. If its version did reach the table, the replay of the manifests says so. */
#include "state/core/history.h"
#include "state/core/open_files.h"
#include "state/intake/loss.h"
#include "state/intake/observe.h"
#include "state/intake/readiness.h"
#include "state/model/keys.h"

#define DISCARDED_KEPT (30 * G_TIME_SPAN_DAY)

static void put_in_spool(struct core *core, struct delivery *delivery, const struct spool_entry *entry,
                         const char *location, bool is_link) {
    delivery->storage = is_link ? STORAGE_SPOOL_LINK : STORAGE_SPOOL_COPY;
    delivery->presence = is_link ? PRESENCE_REMOVED : PRESENCE_OVERWRITTEN;
    delivery->location = location;
    if (delivery->processed_time || delivery_is(delivery, STAGES_OWED)) {
        delivery_save(core, delivery);
    } else if (entry->purpose == SPOOL_UNSETTLED && delivery->stage != STAGE_DISCARDED) {
        delivery->due = core->clock.now;
        delivery_move(core, delivery, STAGE_AWAITS_SUCCESSOR, NULL);
        core_timers_at(core, delivery->due);
    } else {
        delivery->doubt = entry->id ? entry->doubt : delivery->doubt;
        delivery->evidence = entry->id ? entry->evidence : delivery->evidence;
        readiness_decide(core, delivery);
    }
}

static bool is_for_this_run(const struct core *core, const struct spool_entry *entry) {
    return core->setup.role == KEEPER_MOUNT || g_str_equal(entry->table, core->setup.destination);
}

/* It keeps its place among the versions of its path. */
static void take_number(struct core *core, struct delivery *delivery, const struct spool_entry *entry) {
    delivery->number = delivery->discovery_time = delivery_number_of(entry->id);
    delivery->id = entry->id;
    core->clock.last_number = MAX(core->clock.last_number, delivery->number);
}

static void restore(struct core *core, const struct spool_entry *entry, const struct file_stat *stat,
                    const char *location, bool is_number_free) {
    struct delivery delivery = delivery_new(core, entry->path, &entry->file, entry->origin);
    delivery.location = location;
    if (is_number_free)
        take_number(core, &delivery, entry);
    else
        spool_assign(core, &delivery);
    delivery.file.changed = entry->file.changed ? entry->file.changed : stat->changed;
    delivery.change = entry->change == CHANGE_APPENDED ? CHANGE_UNKNOWN : entry->change;
    delivery.extent = entry->extent;
    delivery.source = entry->source;
    struct error ignored;
    struct decision decision = core_route(core, entry->path);
    if (decision.splitter || readiness_route(core, &delivery, decision.route, &ignored) == 0)
        put_in_spool(core, &delivery, entry, location, same_file(stat, &entry->file));
    /* A row from before the ledger failed has come to stand for a later version of the file. */
    struct delivery head;
    if (ledger_head(core->ledger, &entry->file, &head, &core->scratch) && delivery_is(&head, STAGES_PENDING) &&
        head.number < delivery.number)
        delivery_renumber(core, &head);
    if (delivery.storage == STORAGE_SPOOL_COPY)
        observe_discard_prefixes(core, &delivery);
}

/* Its versions take it for a file under a hidden name. */
static void review_open_log(struct core *core, const struct spool_entry *entry, const struct file_stat *stat,
                            const char *location) {
    struct delivery head;
    if (open_file_find(core, stat) || !is_for_this_run(core, entry))
        return;
    bool has_head = delivery_head(core, location, stat, &head);
    bool is_still_named = core_finds(core, entry->path, stat);
    if (is_still_named || (has_head && same_size_and_time(&head.file, stat) &&
                           (head.commit_time ? head.mark.size == stat->size : !delivery_is(&head, STAGES_PENDING)))) {
        spool_discard(core, entry->name);
    } else if (has_head) {
        head.location = location;
        delivery_save(core, &head);
        observe_file(core, location, stat);
    } else {
        struct delivery rest = delivery_new(core, entry->path, stat, ORIGIN_LISTED);
        if (!delivery_get(core, delivery_number_of(entry->id), &head))
            take_number(core, &rest, entry);
        rest.location = location;
        rest.handed_over = true;
        readiness_decide(core, &rest);
    }
}

static bool is_over(const struct delivery *delivery) {
    return delivery->commit_time || delivery->storage == STORAGE_SPOOL_COPY ||
           delivery_is(delivery, STAGES(DISMISSED) | STAGES(RESET)) ||
           (delivery->stage == STAGE_DISCARDED && delivery->processed_time);
}

/* While the ledger fails, one id may come to stand for several versions, even of one size and time. */
static bool describes(const struct spool_entry *entry, const struct delivery *delivery, bool is_link) {
    if (delivery->commit_time)
        return entry->file.modified == delivery->file.modified;
    return same_size_and_time(&entry->file, &delivery->file) &&
           (is_link || !entry->file.changed || entry->file.changed == delivery->file.changed);
}

void core_found_in_spool(struct core *core, const struct spool_entry *entry, const struct file_stat *stat) {
    const char *location = arena_printf(&core->scratch, SPOOL_PATH "%s", entry->name);
    if (spool_is_busy(core, entry->name))
        return;
    if (entry->id && entry->purpose == SPOOL_OPEN_LOG) {
        review_open_log(core, entry, stat, location);
        return;
    }
    struct delivery delivery;
    bool has_row = ledger_last_aliased(core->ledger, key_of_stem(location), (struct search){.stages = STAGES_ALL},
                                       &delivery, &core->scratch) ||
                   delivery_get(core, delivery_number_of(entry->name), &delivery);
    if (has_row && g_strcmp0(delivery.location, location) == 0) {
        if (delivery_is(&delivery, STAGES_GIVEN_UP) && core->clock.wall - stat->changed > DISCARDED_KEPT) {
            delivery_release_spool(core, &delivery);
            delivery_save(core, &delivery);
        }
        return;
    }
    /* A link is whole even if a power cut took its note. A copy without one was never relied on. */
    bool is_link = has_row && same_file(stat, &delivery.file);
    bool is_its_version = has_row && g_str_has_prefix(entry->name, delivery.id) &&
                          (entry->id ? describes(entry, &delivery, is_link) : is_link);
    const char *place = is_its_version ? delivery_place(&delivery) : entry->path;
    bool was_never_removed = place && core_finds(core, place, stat);
    if (was_never_removed || (is_its_version ? is_over(&delivery) : !entry->id)) {
        spool_discard(core, entry->name);
    } else if (is_its_version) {
        delivery_release_spool(core, &delivery);
        /* The ledger may have missed a rename too. */
        if (entry->id)
            delivery_rename(core, &delivery, entry->path);
        put_in_spool(core, &delivery, entry, location, is_link);
    } else if (is_for_this_run(core, entry)) {
        restore(core, entry, stat, location, !has_row);
    }
}
