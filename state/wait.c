#include "state/wait.h"

#include "state/feeds.h"
#include "state/open_file.h"

enum { REPORT_EVERY = 100 * G_TIME_SPAN_MILLISECOND, MOST_FAILURES = 5 };

struct waiter waiter_begin(struct keeper *keeper, int64_t timeout, keeper_progress *progress, void *context) {
    int64_t now = g_get_real_time();
    keeper->waiters++;
    for (size_t i = 0; i < keeper->targets->len; i++)
        target_numbered(keeper, i + 1)->retry_at = 0;
    pthread_cond_broadcast(&keeper->wake_lanes);
    return (struct waiter){now, timeout < 0 ? NEVER : now + timeout, progress, context, now};
}

void waiter_end(struct keeper *keeper) {
    keeper->waiters--;
}

/* A daemon outlasts any fault; a single run has somebody waiting for its answer. */
static bool is_single_run(const struct keeper *keeper) {
    return keeper->role == KEEPER_LOAD || keeper->on_request;
}

int waiter_report(struct keeper *keeper, struct waiter *waiter, struct error *err) {
    bool go_on = true;
    if (waiter->progress && g_get_real_time() >= waiter->reported_at + REPORT_EVERY) {
        struct keeper_status status;
        keeper_status(keeper, &status);
        keeper_unlock(keeper);
        go_on = waiter->progress(waiter->context, &status);
        keeper_lock(keeper);
        waiter->reported_at = g_get_real_time();
    }
    return go_on && !keeper->stopping ? 0 : error_set(err, -ECANCELED, "stopped before the work was done");
}

int waiter_pause(struct keeper *keeper, struct waiter *waiter, struct error *err) {
    int64_t now = g_get_real_time(), reported_at = waiter->reported_at;
    if (is_single_run(keeper) && keeper->needs_repair && *keeper->status.ledger_problem)
        return error_set(err, -EIO, "%s", keeper->fault.message);
    if (now >= waiter->deadline)
        return error_set(err, -ETIMEDOUT, "the time ran out with files still to be loaded");
    TRY(waiter_report(keeper, waiter, err));
    if (waiter->reported_at == reported_at)
        keeper_sleep(keeper, &keeper->wake_waiters, MIN(waiter->deadline, now + REPORT_EVERY));
    return 0;
}

int waiter_gives_up(const struct keeper *keeper, const struct waiter *waiter, const struct target *target,
                    struct error *err) {
    if (!target->problem_code || !target->row.problem || target->tried_at < waiter->began)
        return 0;
    if (target->row.paused)
        return error_set(err, target->problem_code == ERR_SETTING ? ERR_SETTING : -EIO, "%s", target->row.problem);
    if (is_single_run(keeper) && target->failures >= MOST_FAILURES)
        return error_set(err, -EIO, "%s", target->row.problem);
    return 0;
}

static bool is_lost(const struct keeper *keeper, const struct waiter *waiter, const struct target *target) {
    struct error ignored;
    /* The first try of a single run may have begun just before the wait. */
    struct waiter since = {.began = is_single_run(keeper) ? 0 : waiter->began};
    return waiter_gives_up(keeper, &since, target, &ignored) < 0;
}

int waiter_sync(struct keeper *keeper, struct waiter *waiter, struct target *target, struct error *err) {
    struct waiter since = {.began = g_get_real_time()};
    target->wants_sync = true;
    target->retry_at = 0;
    pthread_cond_broadcast(&keeper->wake_lanes);
    while (!target->synced || target->verified_at < since.began) {
        TRY(waiter_gives_up(keeper, &since, target, err));
        TRY(waiter_pause(keeper, waiter, err));
    }
    return 0;
}

static bool is_loading(struct keeper *keeper, const struct waiter *waiter, int64_t before) {
    if (keeper->needs_repair || ledger_queues_before(keeper->ledger, STATE_WAITING, QUEUE_JOB, before) ||
        (!keeper->on_request && ledger_queues_before(keeper->ledger, STATE_WAITING, QUEUE_SETTLE, before)))
        return true;
    for (size_t i = 0; i < keeper->feeds->len; i++) {
        const struct feed *feed = keeper->feeds->pdata[i];
        const struct target *target = feed->target;
        if (is_lost(keeper, waiter, target))
            continue;
        /* A manifest may yet show that a file which seems incomplete, or without its marker, was loaded. */
        if ((is_single_run(keeper) && target->busy) || keeper->express.deliveries ||
            (!target->synced && (target->wants_sync || target->busy)) || target->row.carried ||
            (target->row.loading_to && target->row.loading_from < before) ||
            ((feed->has_ready || target->busy) &&
             ledger_queues_before(keeper->ledger, STATE_READY, feed->row.number, before)))
            return true;
    }
    return false;
}

/* Until the files have settled, hurrying would only give each a commit of its own. */
static int await_settling(struct keeper *keeper, struct waiter *waiter, int64_t *before, struct error *err) {
    for (int64_t wanted = keeper->listing_wanted; keeper->listed_from < wanted;)
        TRY(waiter_pause(keeper, waiter, err));
    *before = keeper->last_number + 1;
    while (!keeper->on_request && ledger_queues_before(keeper->ledger, STATE_WAITING, QUEUE_SETTLE, *before))
        TRY(waiter_pause(keeper, waiter, err));
    return 0;
}

int waiter_drain(struct keeper *keeper, struct waiter *waiter, struct error *err) {
    int64_t before;
    keeper->settling++;
    int rc = await_settling(keeper, waiter, &before, err);
    keeper->settling--;
    TRY(rc);
    pthread_cond_broadcast(&keeper->wake_lanes);
    while (is_loading(keeper, waiter, before))
        TRY(waiter_pause(keeper, waiter, err));
    return 0;
}

static bool is_tidying(const struct keeper *keeper, const struct waiter *waiter, int64_t since) {
    for (size_t i = 0; i < keeper->feeds->len; i++) {
        const struct feed *feed = keeper->feeds->pdata[i];
        const struct target *target = feed->target;
        if (is_lost(keeper, waiter, target))
            continue;
        if ((feed->swept_at < since && !keeper->on_request) ||
            (is_single_run(keeper) && (target->wants_maintenance || target->in_maintenance)))
            return true;
    }
    return keeper->trash->len || keeper->stale_paths->len || keeper->on_errand;
}

static int await_cleanup(struct keeper *keeper, struct waiter *waiter, struct error *err) {
    int64_t since = g_get_real_time();
    while (is_tidying(keeper, waiter, since)) {
        for (size_t i = 0; i < keeper->feeds->len && !keeper->on_request; i++)
            if (feed_numbered(keeper, i + 1)->swept_at < since)
                feed_numbered(keeper, i + 1)->clean_at = 0;
        pthread_cond_signal(&keeper->wake_cleaner);
        TRY(waiter_pause(keeper, waiter, err));
    }
    return 0;
}

static int await_rest(struct keeper *keeper, struct waiter *waiter, struct error *err) {
    /* With no mount, only a listing can tell what was closed before the call. */
    if (keeper->role == KEEPER_WATCH && !keeper->on_request)
        keeper_relist(keeper);
    /* A replay or a fault of the ledger may call for another listing on the way. */
    for (int64_t wanted = -1; wanted != keeper->listing_wanted;) {
        wanted = keeper->listing_wanted;
        TRY(waiter_drain(keeper, waiter, err));
        TRY(await_cleanup(keeper, waiter, err));
    }
    for (size_t i = 0; i < keeper->targets->len; i++)
        TRY(waiter_gives_up(keeper, &(struct waiter){0}, keeper->targets->pdata[i], err));
    if (keeper->listing_code < 0)
        return error_set(err, -EIO, "%s", keeper->listing_error.message);
    const char *unregistered = ledger_text(keeper->ledger, "catalog_problem", &keeper->scratch);
    return unregistered && is_single_run(keeper) ? error_set(err, -EIO, "%s", unregistered) : 0;
}

int keeper_wait(struct keeper *keeper, int64_t timeout, keeper_progress *progress, void *context, struct error *err) {
    int64_t called = g_get_real_time();
    if (keeper->filesystem.drain)
        keeper->filesystem.drain(keeper->filesystem.context);
    keeper_lock(keeper);
    open_files_show(keeper, called);
    struct waiter waiter = waiter_begin(keeper, timeout, progress, context);
    int rc = await_rest(keeper, &waiter, err);
    waiter_end(keeper);
    keeper_unlock(keeper);
    return rc;
}
