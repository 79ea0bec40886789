#include "state/loading/containers.h"

#include "state/core/journal.h"
#include "state/core/open_files.h"
#include "state/loading/reload.h"

#define STATES_OPEN (STATES(WAITING) | STATES(READY) | STATES(INCOMPLETE) | STATES(FAILED))

void container_let_go(struct core *core, const struct delivery *container) {
    FOR_EACH_PART(part, core, container->number) {
        delivery_disturb(core, part.number);
        part.container = part.due = 0;
        part.presence = container->presence;
        /* The commit of a ready one may be under way, and will look for its row. */
        if (part.stage == STAGE_READY)
            delivery_move(core, &part, STAGE_DISCARDED, "its file changed or left before it was loaded");
        else if (part.commit_time)
            delivery_save(core, &part);
        else
            delivery_forget(core, &part);
    }
}

/* What befalls a file befalls its parts. */
static void follow(struct core *core, const struct delivery *container, struct delivery *part) {
    const char *path = part_path_in(core, container, part->part);
    bool was_renamed = !g_str_equal(path, part->path);
    bool has_left = part->presence == PRESENCE_CURRENT && container->presence != PRESENCE_CURRENT;
    if (!was_renamed && part->presence == container->presence && part->archive_time == container->archive_time)
        return;
    if (has_left && stage_state(part->stage) == STATE_IGNORED) {
        delivery_forget(core, part);
        return;
    }
    if (was_renamed)
        delivery_disturb(core, part->number);
    delivery_rename(core, part, path);
    if (has_left && delivery_is(part, STAGES_FAILED | STAGES(CUT)))
        delivery_enter(part, STAGE_DISCARDED,
                       arena_printf(&core->scratch,
                                    "it could not be loaded (%s), and its file has since changed or left",
                                    part->reason));
    part->file.changed = container->file.changed;
    part->presence = container->presence;
    part->archive_time = container->archive_time;
    part->move_location = container->move_location;
    delivery_save(core, part);
    /* Numbers give the order in which a path's versions arrived. */
    struct delivery moved = *part, last;
    if (was_renamed && part->stage == STAGE_READY && !delivery_claimed(core, part->number) &&
        ledger_last_at(core->ledger, path, (struct search){.stages = STAGES_ALL}, &last, &core->scratch) &&
        last.number > part->number)
        delivery_renumber(core, &moved);
}

/* If the spool turns out to have it after all, it is split again. */
static void discard(struct core *core, struct delivery *container, const struct delivery *part) {
    const char *reason = arena_printf(&core->scratch, "it was overwritten or deleted without %s", part->part);
    if (delivery_is_spooled(container))
        reason = arena_printf(&core->scratch, "%s; for 30 days `landfs retry @%s` can still load that", reason,
                              container->id);
    else
        container->processed_time = 0;
    delivery_move(core, container, STAGE_DISCARDED, reason);
}

static void distribute(struct core *core, struct delivery *container) {
    FOR_EACH_PART(part, core, container->number) {
        if (part.stage == STAGE_DISCARDED && container->presence != PRESENCE_CURRENT &&
            (delivery_is_spooled(container) || !part_was_replaced(core, &part))) {
            discard(core, container, &part);
            return;
        }
    }
    delivery_enter(container, STAGE_DISTRIBUTED, NULL);
    container->commit_time = core->clock.wall;
    container->mark.size = container->file.size;
    container->doubt = DOUBT_NONE;
    if (container->presence == PRESENCE_CURRENT && !open_file_find(core, &container->file))
        journal_forget_loaded(core, &container->file);
    parts_arm_cleanup(core, container);
    delivery_save(core, container);
    spool_drop_partials(core, container);
}

void container_reopen(struct core *core, struct delivery *container) {
    reload_find_bytes(core, container);
    delivery_enter(container, STAGE_SPLIT, NULL);
    container->commit_time = container->feed = 0;
    parts_arm_cleanup(core, container);
    delivery_save(core, container);
}

static void reconcile(struct core *core, struct container_change change) {
    struct delivery container = {.number = change.number, .presence = PRESENCE_REMOVED};
    if (!delivery_get(core, change.number, &container) || !delivery_is(&container, STAGES_SPLIT)) {
        container_let_go(core, &container);
        return;
    }
    if (change.is_own) {
        FOR_EACH_PART(part, core, container.number) {
            follow(core, &container, &part);
        }
    }
    bool is_open = ledger_has_part(core->ledger, container.number, STATES_OPEN);
    if (is_open && container.stage == STAGE_DISTRIBUTED)
        container_reopen(core, &container);
    else if (!is_open && container.stage == STAGE_SPLIT)
        distribute(core, &container);
    else if (!delivery_is_head(&container) &&
             !ledger_next_part(core->ledger, container.number, &(struct delivery){0}, &core->scratch))
        delivery_forget(core, &container); /* a second look at the file has its parts now */
}

void containers_reconcile(struct core *core) {
    for (struct container_change change; deliveries_take_container(core, &change);)
        reconcile(core, change);
}
