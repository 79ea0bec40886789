#include "state/intake/timers.h"

#include "state/intake/observe.h"
#include "state/intake/readiness.h"
#include "state/intake/writes.h"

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

/* Its batch holds it again if it still has to wait. */
static void let_go_on(struct core *core, struct delivery *delivery) {
    delivery_move(core, delivery, STAGE_READY, NULL);
}

static int visit_queue(struct core *core, struct task *task, struct agenda agenda,
                       void (*visit)(struct core *, struct delivery *)) {
    for (struct delivery delivery; ledger_next(core->ledger, &agenda, &delivery, &core->scratch);) {
        visit(core, &delivery);
        TRY(task_pace(core, task));
    }
    return 0;
}

int timers_run(struct core *core, struct task *task) {
    core->schedule.timers_at = NEVER;
    core_timers_at(core, writes_review(core));
    TRY(visit_queue(core, task, (struct agenda){STATE_WAITING, QUEUE_SETTLE, .until = task->began}, promote));
    int64_t next = ledger_first_due(core->ledger, STATE_WAITING, QUEUE_SETTLE);
    core_timers_at(core, next > task->began ? next : next ? core->clock.now + G_TIME_SPAN_SECOND / 10 : NEVER);
    if (core->schedule.decision_made) {
        core->schedule.decision_made = false;
        TRY(visit_queue(core, task, (struct agenda){STATE_WAITING, .queue = QUEUE_DECISION}, let_go_on));
    }
    return visit_queue(core, task, (struct agenda){.state = STATE_WRITING}, review_unseen_writer);
}
