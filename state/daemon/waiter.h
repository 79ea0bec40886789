/* A thread that waits for the core on an operator's behalf. */
#pragma once

#include "state/daemon/shell.h"
#include "state/operator/waits.h"

struct waiter {
    struct keeper *keeper;
    struct wait wait;
    int64_t deadline, reported_at;
    keeper_progress *progress;
    void *context;
};

/* Takes the lock, which waiter_end lets go. See wait_begin for `hurries`. */
struct waiter waiter_begin(struct keeper *keeper, bool hurries, keeper_progress *progress, void *context);
void waiter_end(struct waiter *waiter);
#define AUTO_WAITER __attribute__((cleanup(waiter_end))) struct waiter

/* Calls `progress` if that is due, without the lock. -ECANCELED if the wait is to end. */
MUST_CHECK int waiter_report(struct waiter *waiter, struct error *err);
/* The same, and sleeps until something may have changed. */
MUST_CHECK int waiter_pause(struct waiter *waiter, struct error *err);
/* Until the table has been compared with the ledger afresh. */
MUST_CHECK int waiter_sync(struct waiter *waiter, struct table *table, struct error *err);

/* Asks a function of operator/waits.h until it has its answer. Gives 0 or an error. */
#define AWAIT(waiter, question, err)                                                              \
    ({                                                                                            \
        int answer_;                                                                              \
        while ((answer_ = (question)) == WAIT_MORE && (answer_ = waiter_pause(waiter, err)) == 0) \
            ;                                                                                     \
        answer_;                                                                                  \
    })
