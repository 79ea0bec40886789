#include "state/core/parts.h"

#include "state/core/history.h"
#include "state/model/keys.h"
#include "state/model/log_names.h"

struct delivery delivery_holder(struct core *core, const struct delivery *delivery) {
    struct delivery container;
    return delivery_get(core, delivery->container, &container) ? container : *delivery;
}

int64_t delivery_alias(const struct delivery *delivery) {
    if (!delivery->container)
        return key_across_mounts(&delivery->file);
    return key_of_part(key_of_version(delivery->container, delivery->file.modified), delivery->part);
}

const char *part_path_in(struct core *core, const struct delivery *container, const char *name) {
    return name ? arena_printf(&core->scratch, "%s/%s", container->path, name) : container->path;
}

bool part_named(struct core *core, const struct delivery *container, const char *name, stage_set stages,
                struct delivery *part) {
    const char *path = part_path_in(core, container, name);
    for (struct search search = {.stages = stages}; ledger_last_at(core->ledger, path, search, part, &core->scratch);
         search.before = part->number)
        if (part->container == container->number)
            return true;
    return false;
}

bool part_was_replaced(struct core *core, const struct delivery *part) {
    struct delivery last;
    return ledger_last_at(core->ledger, part->path, (struct search){.stages = STAGES_IN_TABLE}, &last,
                          &core->scratch) &&
           (last.container ? last.container : last.number) > part->container;
}

bool part_is_behind(struct core *core, const struct delivery *part, const struct delivery *load) {
    struct search search = {.stages = STAGES_HISTORY, .table = part->table};
    struct delivery own;
    /* A load that is known only from its manifest has no container. */
    bool is_later = load->container ? load->container > part->container : load->file.modified > part->file.modified;
    return is_later && !ledger_last_aliased(core->ledger, delivery_alias(part), search, &own, &core->scratch);
}

static bool has_successor(struct core *core, const struct delivery *load, const char *path, struct search search) {
    struct delivery last;
    return history_last_named(core, path_stem(path, &core->scratch), search, &last) && last.number > load->number;
}

/* Only the first version to be split can have grown from it. */
static bool find_whole_load(struct core *core, const struct delivery *part, struct delivery *whole) {
    struct delivery container = delivery_holder(core, part);
    struct search loads = {STAGES_IN_TABLE, 0, part->table};
    struct search containers = {STAGES_SPLIT, container.number, 0};
    bool is_found = (history_last_of_file(core, &container, loads, whole) && whole->file.size <= container.file.size) ||
                    (history_last_named(core, path_stem(container.path, &core->scratch), loads, whole) &&
                     whole->file.size == container.file.size);
    return is_found && whole->file.size > 0 && !has_successor(core, whole, part->path, loads) &&
           (same_size_and_time(&whole->file, &container.file) ||
            !has_successor(core, whole, container.path, containers));
}

bool parts_find_other_form(struct core *core, const struct delivery *delivery, struct delivery *load) {
    if (delivery_is_part(delivery))
        return find_whole_load(core, delivery, load);
    const char *prefix = arena_printf(&core->scratch, "%s/", delivery->path);
    *load = (struct delivery){.path = prefix};
    while (delivery_was_listed(delivery) &&
           ledger_next_under(core->ledger, prefix, STAGES_IN_TABLE, load, &core->scratch))
        if (load->table == delivery->table && load->file.modified == delivery->file.modified)
            return true;
    return false;
}

struct feed *parts_cleaning_feed(struct core *core, struct delivery *container, int64_t *due) {
    struct feed *chosen = NULL;
    *due = 0;
    container->keep_source = false;
    FOR_EACH_PART(part, core, container->number) {
        struct feed *feed = feed_numbered(core, part.feed);
        if (stage_state(part.stage) == STATE_IGNORED) {
            container->keep_source = true;
        } else if (delivery_is(&part, STAGES_IN_TABLE) && feed->route->options->clean_source != CLEAN_SOURCE_OFF) {
            container->keep_source |= part.keep_source;
            chosen = chosen && chosen->route->archive ? chosen : feed;
            *due = MAX(*due, clock_steady_at(&core->clock, part.commit_time) + feed->route->retention);
        } else if (!delivery_is_abandoned_reload(&part) && !part_was_replaced(core, &part)) {
            return NULL;
        }
    }
    bool has_use = chosen && (chosen->route->archive || !delivery_is_spooled(container));
    return has_use && delivery_wants_cleanup(chosen, container) ? chosen : NULL;
}

void parts_arm_cleanup(struct core *core, struct delivery *container) {
    int64_t due = 0;
    bool is_wanted = container->stage == STAGE_DISTRIBUTED && parts_cleaning_feed(core, container, &due);
    container->due = 0;
    if (!is_wanted && container->stage == STAGE_DISTRIBUTED && delivery_is_spooled(container))
        delivery_release_spool(core, container);
    if (is_wanted == ledger_has_part(core->ledger, container->number, STATES_COMMITTED))
        return;
    FOR_EACH_PART(part, core, container->number) {
        struct feed *feed = feed_numbered(core, part.feed);
        if (!delivery_is(&part, STAGES_IN_TABLE))
            continue;
        part.due = is_wanted ? feed_clean_at(core, feed, MAX(due - feed->route->retention, 1)) : 0;
        delivery_save(core, &part);
    }
}

void part_clear(struct core *core, struct delivery *part) {
    struct delivery container;
    int64_t due;
    part->due = 0;
    part->keep_source |= history_lost_rows(core, part);
    delivery_save(core, part);
    if (ledger_has_part(core->ledger, part->container, STATES_COMMITTED) ||
        !delivery_get(core, part->container, &container))
        return;
    struct feed *feed = parts_cleaning_feed(core, &container, &due);
    if (!feed)
        return;
    container.feed = feed->row.number;
    container.due = feed_clean_at(core, feed, MAX(due - feed->route->retention, 1));
    feed->swept_at = 0;
    delivery_save(core, &container);
}
