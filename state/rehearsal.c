/* A dry run: the listing and the manifests go into a copy of the ledger, which is then read out instead of loaded. */
#include "state/actions.h"
#include "state/cleanup.h"
#include "state/feeds.h"
#include "state/judge.h"
#include "state/recovery.h"
#include "state/rotation.h"
#include "state/wait.h"

static int survey(struct keeper *keeper, struct waiter *waiter, struct error *err) {
    keeper_relist(keeper);
    /* A replay may call for another listing. */
    while (keeper->listed_from < keeper->listing_wanted) {
        while (keeper->listed_from < keeper->listing_wanted)
            TRY(waiter_pause(keeper, waiter, err));
        for (size_t i = 0; i < keeper->targets->len; i++)
            TRY(waiter_sync(keeper, waiter, keeper->targets->pdata[i], err));
    }
    return keeper->listing_code < 0 ? error_set(err, -EIO, "%s", keeper->listing_error.message) : 0;
}

/* NULL if it stays where it is for now. */
static const char *cleaning_of(struct keeper *keeper, const struct feed *feed, int64_t since_commit) {
    const struct route *route = feed->route;
    if (route->options->clean_source == CLEAN_SOURCE_OFF || since_commit < route->retention)
        return NULL;
    return route->archive ? arena_printf(&keeper->scratch, "move it to %s", route->archive) : "delete it";
}

static const char *reading_of(struct keeper *keeper, const struct feed *feed, struct delivery *delivery,
                              struct rehearsal *rehearsal) {
    struct delivery previous;
    recovery_match_renamed(keeper, delivery);
    bool follows = delivery_previous(keeper, delivery, &previous) == LINEAGE_LOADED;
    bool continues = follows && delivery->flags & FLAG_CONTINUES, rechecks = follows && delivery->flags & FLAG_RECHECK;
    bool replaces = follows && feed_options(feed)->on_rewrite == ON_REWRITE_REPLACE;
    bool is_kept = (continues || rechecks) && previous.flags & (FLAG_KEEP | FLAG_RETRACTED) && !feed->route->archive;
    const char *cleaning = is_kept ? NULL : cleaning_of(keeper, feed, 0);
    bool is_partly_known = follows || rotation_may_be_copy(keeper, delivery->path);
    rehearsal->cleaned += cleaning != NULL;
    rehearsal->compared += rechecks;
    rehearsal->read += !rechecks;
    rehearsal->bytes +=
        rechecks ? 0 : delivery->file.size - (continues ? MIN(previous.mark.size, delivery->file.size) : 0);
    const char *reading = rechecks
                              ? "check that it is as it was loaded"
                              : arena_printf(&keeper->scratch, "load %s into %s%s",
                                             is_partly_known ? "what is new in it" : "it", feed->target->row.name,
                                             replaces ? ", in place of its old rows unless it has only grown" : "");
    return cleaning ? arena_printf(&keeper->scratch, "%s, then %s", reading, cleaning) : reading;
}

/* NULL if nothing would be done or said. */
static const char *step_for(struct keeper *keeper, struct delivery *delivery, struct rehearsal *rehearsal) {
    if (delivery->state == STATE_WAITING && delivery->queue == QUEUE_SETTLE) {
        delivery->close_time = 0; /* the real run waits until it has settled */
        judge(keeper, delivery);
    }
    const struct feed *feed = feed_numbered(keeper, delivery->feed);
    if (feed && delivery->state == STATE_READY)
        judge_if_left_out(keeper, delivery, feed_options(feed));
    if (delivery->state == STATE_IGNORED) {
        rehearsal->ignored++;
        return arena_printf(&keeper->scratch, "ignore it: %s", delivery->reason);
    }
    if (state_is_committed(delivery->state)) {
        struct facts there;
        bool is_armed = feed && delivery->due && !(delivery->flags & FLAG_SPOOLED) &&
                        cleanup_is_wanted(feed, delivery) &&
                        !file_has_left(&keeper->source, delivery->path, &delivery->file, &there);
        const char *cleaning = is_armed ? cleaning_of(keeper, feed, g_get_real_time() - delivery->due) : NULL;
        rehearsal->cleaned += cleaning != NULL;
        return cleaning;
    }
    if (feed && delivery->state == STATE_READY)
        return reading_of(keeper, feed, delivery, rehearsal);
    if (delivery->state == STATE_WITHDRAWN || delivery->state == STATE_NONE)
        return NULL;
    rehearsal->held += delivery->state != STATE_WRITING;
    return arena_printf(&keeper->scratch, "hold it back: %s", delivery->reason ? delivery->reason : "it is open");
}

static int read_out(struct keeper *keeper, const struct request *request, struct waiter *waiter,
                    struct rehearsal *rehearsal, struct error *err) {
    for (struct delivery delivery = {0}; ledger_get_next(keeper->ledger, &delivery, &keeper->scratch);
         keeper_breathe(keeper)) {
        const char *step = step_for(keeper, &delivery, rehearsal);
        if (step)
            request->report(request->context, NULL, delivery.path, step);
        TRY(waiter_report(keeper, waiter, err));
    }
    return keeper_commit(keeper) ? 0 : error_set(err, -EIO, "%s", keeper->fault.message);
}

int keeper_rehearse(struct keeper *keeper, const struct request *request, struct rehearsal *rehearsal,
                    struct error *err) {
    keeper_lock(keeper);
    *rehearsal = (struct rehearsal){0};
    struct waiter waiter = waiter_begin(keeper, -1, request->progress, request->context);
    int rc = survey(keeper, &waiter, err);
    if (rc == 0)
        rc = read_out(keeper, request, &waiter, rehearsal, err);
    waiter_end(keeper);
    keeper_unlock(keeper);
    return rc;
}
