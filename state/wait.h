/* Waiting, with the lock, for the keeper's threads to get somewhere. */
#pragma once

#include "state/core.h"

struct waiter {
    int64_t began, deadline;
    keeper_progress *progress;
    void *context;
    int64_t reported_at;
};

/* Triggers are not sat out, and tables that are backing off are tried at once, until waiter_end. */
struct waiter waiter_begin(struct keeper *keeper, int64_t timeout, keeper_progress *progress, void *context);
void waiter_end(struct keeper *keeper);
/* Sleeps until something has happened. Fails if the time is up, the wait is cancelled, or the ledger stops a `load`. */
MUST_CHECK int waiter_pause(struct keeper *keeper, struct waiter *waiter, struct error *err);
/* Only reports progress, and fails if cancelled. */
MUST_CHECK int waiter_report(struct keeper *keeper, struct waiter *waiter, struct error *err);
/* The problem of a table for which it is no use waiting; or 0. */
MUST_CHECK int waiter_gives_up(const struct keeper *keeper, const struct waiter *waiter, const struct target *target,
                               struct error *err);
/* Until the table has been compared with the ledger afresh. */
MUST_CHECK int waiter_sync(struct keeper *keeper, struct waiter *waiter, struct target *target, struct error *err);
/* Until the listing that is wanted has ended, and every delivery that there then is has come to rest. */
MUST_CHECK int waiter_drain(struct keeper *keeper, struct waiter *waiter, struct error *err);
