/* A thread that waits for the core on an operator's behalf. */
#pragma once

#include "state/daemon/shell.h"
#include "state/operator/waits.h"

struct waiter {
    struct wait wait; /* first, so that its `pause` can find the rest */
    struct keeper *keeper;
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
