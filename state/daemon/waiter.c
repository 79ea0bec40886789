#include "state/daemon/waiter.h"

#include "state/intake/writes.h"

enum { REPORT_EVERY = 100 * G_TIME_SPAN_MILLISECOND };

static int pause_waiter(struct wait *wait, struct error *err) {
    struct waiter *waiter = (struct waiter *)wait;
    struct keeper *keeper = waiter->keeper;
    int64_t now = keeper->core->clock.now, reported_at = waiter->reported_at;
    if (err) {
        TRY(wait_check_ledger(keeper->core, err));
        if (now >= waiter->deadline)
            return error_set(err, -ETIMEDOUT, "the time ran out with files still to be loaded");
        TRY(waiter_report(waiter, err));
    }
    if (waiter->reported_at == reported_at)
        keeper_sleep(keeper, &keeper->progress, err ? MIN(waiter->deadline - now, REPORT_EVERY) : NEVER);
    return 0;
}

struct waiter waiter_begin(struct keeper *keeper, bool hurries, keeper_progress *progress, void *context) {
    if (keeper->filesystem.drain)
        keeper->filesystem.drain(keeper->filesystem.context);
    keeper_lock(keeper);
    return (struct waiter){
        wait_begin(keeper->core, hurries, pause_waiter), keeper, NEVER, keeper->core->clock.now, progress, context};
}

void waiter_end(struct waiter *waiter) {
    wait_end(waiter->keeper->core, &waiter->wait);
    keeper_unlock(waiter->keeper);
}

int waiter_report(struct waiter *waiter, struct error *err) {
    struct keeper *keeper = waiter->keeper;
    bool goes_on = true;
    if (waiter->progress && keeper->core->clock.now >= waiter->reported_at + REPORT_EVERY) {
        struct keeper_status status;
        core_status(keeper->core, &status);
        goes_on = WITHOUT_LOCK(keeper, waiter->progress(waiter->context, &status));
        waiter->reported_at = keeper->core->clock.now;
    }
    return goes_on && !keeper->is_stopping ? 0 : error_set(err, -ECANCELED, "stopped before the work was done");
}

int keeper_wait(struct keeper *keeper, int64_t timeout, keeper_progress *progress, void *context, struct error *err) {
    int64_t called = g_get_monotonic_time();
    AUTO_WAITER waiter = waiter_begin(keeper, true, progress, context);
    struct core *core = keeper->core;
    waiter.deadline = timeout < 0 ? NEVER : core->clock.now + timeout;
    core_show_open_files(core, g_get_monotonic_time() - called);
    /* With no mount, only a listing can tell what was closed before the call. */
    if (core->setup.role == KEEPER_WATCH && !core->setup.on_request)
        core_relist(core);
    return wait_for_rest(core, &waiter.wait, err);
}
