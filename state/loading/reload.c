#include "state/loading/reload.h"

#include "base/io.h"
#include "state/core/history.h"
#include "state/core/parts.h"
#include "state/intake/readiness.h"
#include "state/loading/outcomes.h"
#include "state/model/log_names.h"

bool reload_find_bytes(struct core *core, struct delivery *delivery) {
    struct file_stat file;
    struct delivery container;
    if (delivery_is_part(delivery))
        return delivery_get(core, delivery->container, &container) && reload_find_bytes(core, &container);
    if (core->setup.is_bucket)
        return !delivery->archive_time;
    if (delivery->move_location && !delivery_is_spooled(delivery)) {
        delivery->location = delivery->move_location;
        delivery->storage = STORAGE_ARCHIVE;
    }
    if ((delivery->storage == STORAGE_ARCHIVE && is_url(delivery->location)) ||
        !core_has_file(core, delivery_place(delivery), &file))
        return false;
    if (delivery->storage == STORAGE_ARCHIVE)
        delivery->file = (struct file_stat){.size = file.size, .modified = file.modified, .changed = file.changed};
    if (delivery->storage != STORAGE_SOURCE)
        return true;
    /* A manifest tells of a file only by its key, its size and its time. */
    if (delivery->presence == PRESENCE_UNKNOWN && same_size_and_time(&file, &delivery->file))
        delivery->file = file;
    return same_file(&file, &delivery->file) && delivery->presence != PRESENCE_OVERWRITTEN;
}

bool reload_find_load(struct core *core, const struct delivery *delivery, struct delivery *load) {
    struct search search = {STAGES_HISTORY, delivery->number, delivery->table};
    if (delivery->commit_time)
        *load = *delivery;
    else if (!delivery_get(core, delivery->continues, load) && !history_last_of_file(core, delivery, search, load) &&
             !history_last_named(core, path_stem(delivery->path, &core->scratch), search, load))
        return false;
    history_chain_end(core, load);
    return delivery_is(load, STAGES_IN_TABLE);
}

const char *reload_obstacle(struct core *core, const struct delivery *delivery) {
    enum delivery_state state = stage_state(delivery->stage);
    struct delivery load;
    if ((!state_is_committed(state) && state != STATE_FAILED && state != STATE_INCOMPLETE) ||
        !reload_find_load(core, delivery, &load))
        return "it has no rows in the table";
    g_autoptr(GArray) chain = g_array_new(false, false, sizeof(int64_t));
    return history_chain(core, &load, CHAIN_OF_CONTENT, chain);
}

struct delivery reload_begin(struct core *core, struct delivery *load, const struct feed *feed) {
    struct delivery found = *load;
    reload_find_bytes(core, &found);
    struct file_stat now;
    bool is_in_place = found.storage == STORAGE_SOURCE && !core->setup.is_bucket;
    if (is_in_place && load->presence != PRESENCE_EXTENDED && core_look(core, delivery_place(&found), &now) == 0)
        found.file = now;
    struct delivery delivery = delivery_new(core, load->path, &found.file, ORIGIN_OPERATOR);
    delivery.location = found.location;
    delivery.container = load->container;
    delivery.part = load->part;
    delivery.storage = found.storage;
    delivery.presence = load->presence == PRESENCE_UNKNOWN && is_in_place ? PRESENCE_CURRENT : load->presence;
    delivery.order = delivery_is_released(load) ? ORDER_RELOAD_AS_IS : ORDER_RELOAD;
    delivery.continues = load->number;
    delivery.feed = feed->row.number;
    delivery.writer = load->writer;
    delivery.marker_stamp = load->marker_stamp;
    delivery.archive_time = load->archive_time;
    delivery.move_location = load->move_location;
    if (delivery_is_part(load))
        return delivery;
    load->presence = load->presence == PRESENCE_CURRENT ? PRESENCE_EXTENDED : load->presence;
    load->storage = STORAGE_SOURCE;
    load->location = NULL;
    load->due = 0;
    delivery_save(core, load);
    if (delivery_is_spooled(&delivery))
        spool_assign(core, &delivery);
    return delivery;
}

bool reload_give_up(struct core *core, int64_t number, const char *reason) {
    struct delivery reload, load;
    if (!delivery_get(core, number, &reload) || reload.origin != ORIGIN_OPERATOR || delivery_is_spooled(&reload) ||
        !delivery_is(&reload, STAGES_PENDING) || !delivery_get(core, reload.continues, &load) ||
        !same_size_and_time(&load.file, &reload.file))
        return false;
    bool has_file = delivery_is_head(&reload) && same_file(&load.file, &reload.file);
    reload.presence = has_file ? PRESENCE_EXTENDED : reload.presence;
    delivery_move(core, &reload, STAGE_DISMISSED, reason);
    if (has_file) {
        delivery_rename(core, &load, reload.path);
        load.location = reload.location;
        load.presence = PRESENCE_CURRENT;
        delivery_arm_cleanup(core, &load);
        delivery_save(core, &load);
    }
    return true;
}

static bool is_being_reloaded(struct core *core, const struct delivery *load) {
    struct delivery last;
    return history_last_named(core, path_stem(load->path, &core->scratch), (struct search){.stages = STAGES(READY)},
                              &last) &&
           delivery_is_reload(&last) && last.continues == load->number;
}

void reload_overwritten(struct core *core, struct table *table, const struct outcome *entries, size_t count) {
    bool has_reloaded = false;
    for (const struct outcome *entry = entries; entry < entries + count; entry++) {
        struct delivery lost, load, found;
        if (entry->kind > OUTCOME_APPENDED || !delivery_get(core, delivery_number_of(entry->id), &lost) ||
            lost.stage != STAGE_LOADED || !reload_find_load(core, &lost, &load) || is_being_reloaded(core, &load))
            continue;
        found = load;
        const char *obstacle = reload_obstacle(core, &lost);
        if (!obstacle && !reload_find_bytes(core, &found))
            obstacle = arena_printf(&core->scratch, "its bytes are no longer at %s; send the file again",
                                    delivery_place(&found));
        if (obstacle) {
            const char *problem = arena_printf(
                &core->scratch, "another writer overwrote the commit of %s, so the table lacks its rows: %s",
                entry->path, obstacle);
            outcome_remove(core, lost.number, problem);
            table_problem(core, table, problem);
            continue;
        }
        /* A listing may have taken its file for a new one, before the manifests were replayed. */
        struct delivery listed;
        deliveries_save_all(core);
        if (delivery_head(core, load.path, &found.file, &listed) && !listed.commit_time &&
            same_size_and_time(&listed.file, &load.file))
            delivery_forget(core, &listed);
        struct delivery again =
            reload_begin(core, &load, feed_for_section(core, table, core_route(core, load.path).route->section));
        again.origin = ORIGIN_OVERWRITTEN;
        again.restores_deleted = true;
        readiness_decide(core, &again);
        delivery_note(core, &again, "reload", "by landfs, since another writer overwrote its commit");
        has_reloaded = true;
    }
    if (has_reloaded)
        table_problem(core, table, "another writer overwrote a commit; its files are being loaded again");
}
