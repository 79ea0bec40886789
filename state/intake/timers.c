#include "state/intake/timers.h"

#include "state/intake/observe.h"
#include "state/intake/readiness.h"
#include "state/intake/writes.h"

struct timers {
    struct task task;
    struct agenda agenda;
};

static void promote(struct core *core, struct delivery *delivery) {
    bool was_watched = delivery->origin == ORIGIN_CLOSED && delivery->number >= core->trust.trusted_from;
    if (delivery->stage == STAGE_AWAITS_SUCCESSOR)
        loss_weigh_successor(core, delivery);
    else if (was_watched)
        readiness_decide(core, delivery);
    else
        observe_again(core, delivery);
}

static void review_unseen_writer(struct core *core, struct delivery *delivery) {
    if (open_file_find(core, &delivery->file))
        return;
    if (delivery->stage != STAGE_OPEN_ELSEWHERE || core_writers(core, delivery_place(delivery)) != WRITERS_SOME)
        observe_again(core, delivery);
    if (delivery->stage == STAGE_OPEN_ELSEWHERE)
        core_timers_at(core, core->clock.now + G_TIME_SPAN_SECOND);
}

/* First those that settle, then those behind a decision if one was made, then those that are being written. */
static int visit_queues(struct core *core, struct task *task, struct step_result *result) {
    struct agenda *agenda = &((struct timers *)task)->agenda;
    struct delivery delivery;
    for (int budget = core_slice(core); ledger_next(core->ledger, agenda, &delivery, &core->scratch);) {
        if (agenda->state == STATE_WRITING)
            review_unseen_writer(core, &delivery);
        else if (agenda->queue == QUEUE_DECISION)
            delivery_move(core, &delivery, STAGE_READY, NULL); /* its batch holds it again if it still has to wait */
        else
            promote(core, &delivery);
        if (--budget == 0)
            return task_yield(task, visit_queues);
    }
    if (agenda->state == STATE_WRITING)
        return 0;
    bool releases = false;
    if (agenda->queue == QUEUE_SETTLE) {
        int64_t next = ledger_first_due(core->ledger, STATE_WAITING, QUEUE_SETTLE);
        core_timers_at(core, next > task->began ? next : next ? core->clock.now + G_TIME_SPAN_SECOND / 10 : NEVER);
        releases = core->schedule.decision_made;
        core->schedule.decision_made = false;
    }
    *agenda = releases ? (struct agenda){.state = STATE_WAITING, .queue = QUEUE_DECISION}
                       : (struct agenda){.state = STATE_WRITING};
    return visit_queues(core, task, result);
}

static int begin_timers(struct core *core, struct task *task, struct step_result *result) {
    core->schedule.timers_at = NEVER;
    core_timers_at(core, writes_review(core));
    ((struct timers *)task)->agenda =
        (struct agenda){.state = STATE_WAITING, .queue = QUEUE_SETTLE, .until = task->began};
    return visit_queues(core, task, result);
}

struct task *timers_task(struct core *core, const struct task_type *type) {
    return task_new(core, sizeof(struct timers), type, begin_timers);
}
