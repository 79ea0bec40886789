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

/* Its batch holds it again if it still has to wait. */
static void release_behind_decision(struct core *core, struct delivery *delivery) {
    delivery_move(core, delivery, STAGE_READY, NULL);
}

static void review_unseen_writer(struct core *core, struct delivery *delivery) {
    if (open_file_find(core, &delivery->file))
        return;
    if (delivery->stage != STAGE_OPEN_ELSEWHERE || core_writers(core, delivery_place(delivery)) != WRITERS_SOME)
        observe_again(core, delivery);
    if (delivery->stage == STAGE_OPEN_ELSEWHERE)
        core_timers_at(core, core->clock.now + G_TIME_SPAN_SECOND);
}

/* True once the queue has ended. */
static bool visit_slice(struct core *core, struct agenda *agenda, void (*visit)(struct core *, struct delivery *)) {
    struct delivery delivery;
    for (int budget = core_slice(core); budget > 0; budget--) {
        if (!ledger_next(core->ledger, agenda, &delivery, &core->scratch))
            return true;
        visit(core, &delivery);
    }
    return false;
}

static int review_writers(struct core *core, struct task *task, G_GNUC_UNUSED struct step_result *result) {
    return visit_slice(core, &((struct timers *)task)->agenda, review_unseen_writer) ? 0
                                                                                     : task_yield(task, review_writers);
}

static int release_decided(struct core *core, struct task *task, struct step_result *result) {
    struct timers *timers = (struct timers *)task;
    if (timers->agenda.queue == QUEUE_DECISION && !visit_slice(core, &timers->agenda, release_behind_decision))
        return task_yield(task, release_decided);
    timers->agenda = (struct agenda){.state = STATE_WRITING};
    return review_writers(core, task, result);
}

static int promote_settled(struct core *core, struct task *task, struct step_result *result) {
    struct timers *timers = (struct timers *)task;
    if (!visit_slice(core, &timers->agenda, promote))
        return task_yield(task, promote_settled);
    int64_t next = ledger_first_due(core->ledger, STATE_WAITING, QUEUE_SETTLE);
    core_timers_at(core, next > task->began ? next : next ? core->clock.now + G_TIME_SPAN_SECOND / 10 : NEVER);
    timers->agenda =
        (struct agenda){.state = STATE_WAITING, .queue = core->schedule.decision_made ? QUEUE_DECISION : 0};
    core->schedule.decision_made = false;
    return release_decided(core, task, result);
}

static int begin_timers(struct core *core, struct task *task, struct step_result *result) {
    core->schedule.timers_at = NEVER;
    core_timers_at(core, writes_review(core));
    ((struct timers *)task)->agenda =
        (struct agenda){.state = STATE_WAITING, .queue = QUEUE_SETTLE, .until = task->began};
    return promote_settled(core, task, result);
}

struct task *timers_task(struct core *core, const struct task_type *type) {
    return task_new(core, sizeof(struct timers), type, begin_timers);
}

static int follow_moves(struct core *core, struct task *task, G_GNUC_UNUSED struct step_result *result) {
    moves_advance(core);
    return moves_pending(core) ? task_yield(task, follow_moves) : 0;
}

struct task *moves_task(struct core *core, const struct task_type *type) {
    return task_new(core, sizeof(struct task), type, follow_moves);
}
