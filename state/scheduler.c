/* The thread that acts when a time has come: settled files become ready, open ones are shown and tailed. */
#include "state/judge.h"
#include "state/open_file.h"

/* A burst of closes shares a round, and so a transaction. */
enum {
    LEAST_PAUSE = 2 * G_TIME_SPAN_MILLISECOND,
    PAUSE_IN_BURST = 20 * G_TIME_SPAN_MILLISECOND,
    BURST = 4,
    UNSEEN_WRITERS_EVERY = G_TIME_SPAN_SECOND
};

/* Returns whether any file is still held open by a writer that the mount does not see. */
static bool review_unseen_writers(struct keeper *keeper) {
    bool any = false;
    struct agenda agenda = {.state = STATE_WRITING, .until = NEVER};
    for (struct delivery delivery; ledger_next(keeper->ledger, &agenda, &delivery, &keeper->scratch);) {
        if (open_file_find(keeper, &delivery.file))
            continue;
        if (!(delivery.flags & FLAG_LISTED) || !file_has_writer(keeper->source.fd, delivery_place(&delivery)))
            judge_afresh(keeper, &delivery, 0);
        any |= delivery.state == STATE_WRITING;
        keeper_breathe(keeper);
    }
    return any;
}

/* Returns how many it looked at. */
static int64_t promote_settled(struct keeper *keeper, int64_t now) {
    int64_t count = 0;
    struct agenda agenda = {.state = STATE_WAITING, .queue = QUEUE_SETTLE, .until = now};
    keeper->holds_back++;
    for (struct delivery delivery;
         !keeper->stopping && ledger_next(keeper->ledger, &agenda, &delivery, &keeper->scratch);) {
        count += judge_if_due(keeper, &delivery);
        keeper_breathe(keeper);
    }
    keeper_let_through(keeper);
    int64_t next = ledger_first_due(keeper->ledger, STATE_WAITING, QUEUE_SETTLE);
    keeper_schedule(keeper, next ? next : NEVER);
    return count;
}

void *scheduler_main(void *pointer) {
    struct keeper *keeper = pointer;
    int64_t writers_at = 0, rested_at = 0;
    keeper_lock(keeper);
    while (!keeper->stopping) {
        int64_t now = g_get_real_time();
        if (now < MAX(keeper->schedule_at, rested_at)) {
            keeper_sleep(keeper, &keeper->wake_scheduler, MAX(keeper->schedule_at, rested_at));
            continue;
        }
        keeper->schedule_at = NEVER;
        keeper_schedule(keeper, open_files_review(keeper, now));
        int64_t pause = promote_settled(keeper, now) < BURST ? LEAST_PAUSE : PAUSE_IN_BURST;
        if (now >= writers_at) {
            writers_at = now + UNSEEN_WRITERS_EVERY;
            if (review_unseen_writers(keeper))
                keeper_schedule(keeper, writers_at);
        } else if (ledger_first_due(keeper->ledger, STATE_WRITING, 0)) {
            keeper_schedule(keeper, writers_at);
        }
        bool recorded = keeper_commit(keeper);
        rested_at = g_get_real_time() + (recorded ? pause : G_TIME_SPAN_SECOND);
        if (!recorded)
            keeper_schedule(keeper, rested_at);
        pthread_cond_broadcast(&keeper->wake_waiters);
    }
    keeper_unlock(keeper);
    return NULL;
}
