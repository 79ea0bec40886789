#include "state/listing.h"

#include "state/express.h"
#include "state/feeds.h"
#include "state/identity.h"
#include "state/judge.h"
#include "state/open_file.h"
#include "state/remote.h"
#include "state/spool.h"
#include "state/syncer.h"

#include <sys/stat.h>

enum { WATCH_EVERY = 500 * G_TIME_SPAN_MILLISECOND, WATCH_IDLE_SHARE = 10 };

struct source_walk {
    struct keeper *keeper;
    file_taker *take;
    void *context;
};

static bool pass_on(void *context, const struct found_file *files, size_t count) {
    const struct source_walk *walk = context;
    g_autofree struct found_file *owned = g_new(struct found_file, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (shard_owns(walk->keeper->source.shard, files[i].path))
            owned[kept++] = files[i];
    return walk->take(walk->context, owned, kept);
}

static bool is_wanted(void *context, const char *folder) {
    struct keeper *keeper = ((struct source_walk *)context)->keeper;
    keeper_lock(keeper);
    bool wanted = !routing_ignore_folder(keeper->routing, folder, &keeper->scratch);
    keeper_unlock(keeper);
    return wanted;
}

int listing_walk(struct keeper *keeper, file_taker *take, void *context, struct error *err) {
    if (source_is_bucket(keeper))
        return remote_walk(keeper, take, context, err);
    struct source_walk walk = {keeper, take, context};
    keeper_unlock(keeper);
    int rc = walk_directory(&keeper->source, &(struct walker){pass_on, is_wanted, &walk}, err);
    keeper_lock(keeper);
    return rc;
}

struct listing {
    struct keeper *keeper;
    int64_t file_events; /* the keeper's count, from before the files that come next were looked at */
};

static bool observe_files(void *context, const struct found_file *files, size_t count) {
    struct listing *listing = context;
    struct keeper *keeper = listing->keeper;
    keeper_lock(keeper);
    for (size_t i = 0; i < count; i++) {
        struct facts facts = files[i].facts;
        if (keeper->file_events != listing->file_events &&
            (facts_beneath(&keeper->source, files[i].path, &facts) < 0 || !S_ISREG(facts.mode)))
            continue;
        if (express_offer(keeper, files[i].path, &facts))
            continue;
        if (identity_observe(keeper, files[i].path, &facts) && keeper->filesystem.invalidate &&
            facts.changed > keeper->started) {
            g_ptr_array_add(keeper->stale_paths, g_strdup(files[i].path));
            pthread_cond_signal(&keeper->wake_cleaner);
        }
        keeper_breathe(keeper);
    }
    keeper->status.listed_files += (int64_t)count;
    listing->file_events = keeper->file_events;
    bool go_on = !keeper->stopping && !keeper->needs_repair;
    if (keeper->role == KEEPER_LOAD && keeper->recent_feed && feed_is_full(keeper->recent_feed))
        pthread_cond_broadcast(&keeper->wake_lanes);
    keeper_unlock(keeper);
    return go_on;
}

/* After the walk, which has followed those that were only renamed. */
static void find_vanished(struct keeper *keeper) {
    struct agenda agendas[] = {{.state = STATE_IGNORED},
                               {.state = STATE_FAILED},
                               {.state = STATE_INCOMPLETE},
                               {.state = STATE_WAITING, .queue = QUEUE_MARKER}};
    for (struct agenda *agenda = agendas; agenda < agendas + G_N_ELEMENTS(agendas); agenda++) {
        agenda->until = NEVER;
        for (struct delivery delivery;
             !keeper->stopping && ledger_next(keeper->ledger, agenda, &delivery, &keeper->scratch);) {
            struct facts file;
            const char *place = delivery_place(&delivery);
            if (*place != '/' && !(delivery.flags & FLAG_SPOOLED) &&
                file_has_left(&keeper->source, place, &delivery.file, &file))
                delivery_vanish(keeper, &delivery);
            keeper_breathe(keeper);
        }
    }
}

static void repair(struct keeper *keeper) {
    int64_t faults = keeper->faults;
    if (keeper->needs_repair) {
        /* A log that has been copied to the file is written again from its start, which needs no new space. */
        syncer_checkpoint(keeper);
        faults = keeper->faults;
    }
    spool_review(keeper);
    if (keeper_commit(keeper) && faults == keeper->faults && keeper->needs_repair) {
        keeper->needs_repair = false;
        keeper_schedule(keeper, 0);
        pthread_cond_broadcast(&keeper->wake_lanes);
        pthread_cond_signal(&keeper->wake_cleaner);
    }
}

static int64_t pause_after(const struct keeper *keeper, int64_t duration) {
    const struct options *options = common_options(keeper);
    if (keeper->role == KEEPER_WATCH && !options->given.backfill_interval &&
        !(remote_listens(keeper) && !keeper->listing_code))
        return MAX(source_is_bucket(keeper) ? BUCKET_WATCH_EVERY : WATCH_EVERY, duration * WATCH_IDLE_SHARE);
    return keeper->role == KEEPER_LOAD || keeper->on_request ? -1 : options->backfill_interval;
}

static void note_result(struct keeper *keeper, int code, const struct error *err) {
    if (code < 0 && (keeper->listing_code == 0 || !g_str_equal(err->message, keeper->listing_error.message)))
        keeper_problem(keeper, NULL, err->message);
    keeper->listing_code = code;
    if (code < 0)
        keeper->listing_error = *err;
    ledger_set_text(keeper->ledger, "problem", code < 0 ? err->message : NULL);
    ledger_set_number(keeper->ledger, "listed", g_get_real_time());
}

static bool is_still_suspect(void *context, const struct facts *file) {
    struct keeper *keeper = context;
    struct delivery head;
    return ledger_get_by_file(keeper->ledger, file, &head, &keeper->scratch) ? head.evidence != NULL
                                                                             : !ledger_sound(keeper->ledger);
}

/* The journal is the only witness of a power cut until the ledger's verdicts are on disk. */
static bool secure_verdicts(struct keeper *keeper) {
    return !journal_follows_power_cut(keeper->journal) || syncer_checkpoint(keeper);
}

static void list_once(struct keeper *keeper) {
    int64_t began = g_get_real_time();
    keeper->list_at = NEVER;
    keeper->status.listing = true;
    keeper->status.listed_files = 0;
    repair(keeper);
    int64_t faults = keeper->faults;
    struct listing listing = {keeper, keeper->file_events};
    struct error err;
    int rc = keeper->needs_repair       ? -ECANCELED
             : source_is_bucket(keeper) ? remote_list(keeper, observe_files, &listing, &err)
                                        : listing_walk(keeper, observe_files, &listing, &err);
    if (rc != -ECANCELED) {
        find_vanished(keeper);
        prune_history(keeper);
        note_result(keeper, rc, &err);
    }
    bool secured = keeper_commit(keeper) && rc != -ECANCELED && secure_verdicts(keeper);
    if (faults == keeper->faults && rc != -ECANCELED && !keeper->stopping) {
        keeper->listed_from = began;
        *keeper->status.ledger_problem = 0;
        if (secured && keeper->list_at == NEVER)
            journal_review_evidence(keeper->journal, is_still_suspect, keeper);
    }
    int64_t now = g_get_real_time(),
            pause = keeper->needs_repair ? G_TIME_SPAN_SECOND : pause_after(keeper, now - began);
    if (pause >= 0)
        keeper_list_at(keeper, now + pause);
    keeper->status.listing = false;
    pthread_cond_broadcast(&keeper->wake_lanes);
    pthread_cond_broadcast(&keeper->wake_waiters);
}

void *lister_main(void *pointer) {
    struct keeper *keeper = pointer;
    keeper_lock(keeper);
    for (bool is_first = true; !keeper->stopping;) {
        if (g_get_real_time() < keeper->list_at) {
            keeper_sleep(keeper, &keeper->wake_lister, keeper->list_at);
            continue;
        }
        if (!is_first)
            express_end(keeper);
        list_once(keeper);
        is_first = false;
    }
    keeper_unlock(keeper);
    return NULL;
}
