#include "state/intake/prune.h"

#include "state/core/history.h"

/* A later delivery may still have to be compared with it, if that has not loaded or its file is not known. */
static bool is_needed(struct core *core, const struct delivery *delivery) {
    struct delivery last;
    struct search search = {.stages = STAGES_HISTORY | STAGES_PENDING};
    if (delivery_get(core, delivery->container, &last) ||
        (history_last_of_file(core, delivery, search, &last) && !last.commit_time))
        return true;
    if (core->setup.is_bucket && delivery->archive_time)
        return false;
    struct file_stat file;
    if (!core->setup.is_bucket && core_look(core, delivery_place(delivery), &file) == -ENOENT)
        return false;
    return delivery->presence == PRESENCE_CURRENT && !core->setup.is_bucket && same_file(&file, &delivery->file)
               ? true
               : !ledger_last_at(core->ledger, delivery->path, search, &last, &core->scratch) ||
                     last.number <= delivery->number || !last.commit_time;
}

int prune(struct core *core, struct task *task, int64_t *last) {
    int64_t age = common_options(core)->max_file_age, before = core->clock.wall - age;
    if (age < 0 || (*last && core->clock.now - *last < MIN(age, G_TIME_SPAN_DAY)))
        return 0;
    *last = core->clock.now;
    ledger_set_number(core->ledger, "pruned_before", before);
    for (struct delivery delivery = {0};
         ledger_get_next(core->ledger, &delivery, &core->scratch) && delivery.number < before;) {
        bool is_over = !delivery_is(&delivery, STAGES_PENDING) && !delivery.due && !delivery_is_spooled(&delivery);
        if (is_over && MAX(delivery.commit_time, delivery.archive_time) < before && !is_needed(core, &delivery))
            delivery_forget(core, &delivery);
        TRY(task_pace(core, task));
    }
    return 0;
}
