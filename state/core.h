/* What the parts of the keeper share. Unless it says otherwise, a function here or in another header that includes this
 * one is called with the lock held, and may keep strings in `scratch`, which lasts until the lock is let go. */
#pragma once

#include "state/files.h"
#include "state/journal.h"
#include "state/landing.h"
#include "state/ledger/deliveries.h"
#include "state/ledger/tables.h"
#include "state/paths.h"
#include "state/routing.h"
#include "state/worker_link.h"

#include <pthread.h>

#define NEVER INT64_MAX

enum { MOST_LANES = 6, ERR_PAUSED = -ENOLINK /* the table is not the one that the ledger knows */ };

/* A table. Never freed while the keeper is open. */
struct target {
    struct target_row row;
    struct feed *last_feed; /* whose settings serve the jobs that load no file */
    bool busy;              /* a lane has it */
    bool synced;            /* the table's txn was last seen to be row.batch */
    bool synced_once;       /* since this ledger was opened */
    bool wants_sync, wants_maintenance, in_maintenance, maintenance_failed;
    int64_t verified_at; /* when the last job began that found it in order */
    int64_t audited_at;  /* the same, of a job that also looked for overwritten commits */
    int64_t tried_at;    /* when the last job began, if it has ended */
    int64_t retry_at, next_commit_at, runnable_since;
    int64_t attempted_batch;
    int failures, problem_code;    /* since the last job that went well */
    int64_t suspects, batch_limit; /* bisection: the next files that may have crashed the worker; how many to take */
    int64_t accused;               /* the delivery that did so on its own, `strikes` times */
    int strikes;
    int64_t redo_to;    /* the next batch takes no delivery above this number; 0 for any */
    uint64_t kin_stamp; /* see kin.h */
    bool catalog_failed;
    struct retraction *retraction; /* an operator's, waiting for a lane */
};

/* The deliveries that can share a batch: one table, one set of options. Never freed while the keeper is open. */
struct feed {
    struct feed_row row;
    struct target *target;
    const struct route *route;
    struct options *own_options; /* the route's with row.extra, if there is any */
    bool has_ready, has_deferred;
    int64_t queued_files, queued_bytes; /* made ready since its last batch */
    int64_t served_at;
    int64_t clean_at, swept_at, sync_asked_at; /* when clean-up is next due; when its last complete pass began */
    int clean_failures;
};

/* Ready deliveries that are not in the ledger: see express.h. */
struct express {
    struct feed *feed;
    GArray *deliveries; /* NULL for none */
    int64_t bytes;
    bool ended;
    GHashTable *inodes; /* of all that were offered in this run */
    struct arena strings;
};

struct keeper {
    /* Constant once started. */
    enum keeper_role role;
    bool on_request, dry_run;
    void (*on_event)(void *context, const struct keeper_event *event);
    void *event_context;
    struct keeper_filesystem filesystem;
    struct landing source;
    struct worker_account account;
    char *working_directory;
    int64_t started;
    uint32_t tag; /* ends the ids that this run makes */
    int stop_fd, spool_fd;
    pthread_t threads[MOST_LANES + 5];
    size_t thread_count;
    atomic_int contenders; /* threads that wait for the lock */

    pthread_mutex_t lock; /* guards all below; never held across a sync or a job */
    int depth;
    pthread_cond_t wake_scheduler, wake_lanes, wake_lister, wake_cleaner, wake_maintainer, wake_syncer, wake_waiters;
    bool stopping;
    struct arena scratch;
    struct routing *routing;
    struct ledger *ledger;
    struct journal *journal;
    struct remote *remote;
    GPtrArray *targets, *feeds; /* by number, from 1 */
    GHashTable *targets_by_location, *feeds_by_key;
    struct feed *recent_feed;
    struct express express;
    struct tally unstored; /* those of them that are in a batch */
    bool had_ledger;       /* with deliveries, at the start */
    bool has_history;      /* the ledger may know a file that the listing has yet to reach */
    int64_t last_number;
    int steps; /* since keeper_breathe last committed */

    int64_t faults;        /* how often the ledger has failed; work that spans a fault is void */
    int64_t trusted_since; /* the start, or the last fault: what was recorded before may be out of date */
    int64_t recovered_at;  /* when manifests last told of unknown deliveries */
    int64_t configured_at; /* when the settings last differed from those before */
    bool unsaved, needs_repair;
    int64_t fault_logged_at;
    struct error fault;

    GHashTable *open_files; /* struct facts to struct open_file */
    GHashTable *jobs;       /* id to struct held_job */
    char *last_link;        /* the latest hard link made */
    int64_t file_events;    /* counts changes through the mount, and clean-ups */
    GArray *unsynced;       /* deliveries closed since the journal's horizon */
    int64_t sync_at;
    bool sync_everything; /* `unsynced` does not list them all */
    int checkpointed_pages;

    int64_t schedule_at, list_at;
    bool held_back;         /* a lane has had to wait for them */
    int holds_back;         /* threads that are making deliveries ready which belong in one commit */
    int64_t listing_wanted; /* a wait needs a listing that began at this time or later */
    int64_t listed_from;    /* when the last complete listing began */
    int64_t pruned_at;
    int listing_code;
    struct error listing_error;
    bool adopting;                  /* nothing but adopted files is committed */
    GPtrArray *trash, *stale_paths; /* for the cleaner: spool entries to remove, paths to invalidate */
    bool on_errand;                 /* it is dealing with some of those */
    int waiters, settling;          /* the second are those that still wait for files to settle */
    struct keeper_status status;
};

static inline const struct options *common_options(const struct keeper *keeper) {
    return keeper->routing->config->common;
}

static inline const struct options *feed_options(const struct feed *feed) {
    return feed->own_options ? feed->own_options : feed->route->options;
}

/* Ends the ledger's transaction, as letting go of the lock does. False if it failed. */
bool keeper_commit(struct keeper *keeper);
/* In a long loop: commits now and then, and lets others have the lock. Anything read before may be out of date. */
void keeper_breathe(struct keeper *keeper);
/* Lets go of the lock until woken, or until a time. */
void keeper_sleep(struct keeper *keeper, pthread_cond_t *condition, int64_t until);
/* Brings a thread's next round forward. */
void keeper_schedule(struct keeper *keeper, int64_t time);
void keeper_list_at(struct keeper *keeper, int64_t time);
/* Undoes `holds_back++`. */
void keeper_let_through(struct keeper *keeper);
/* The ledger may lack files: lists at once, and has waits wait for that. */
void keeper_relist(struct keeper *keeper);
/* For work that a fault of the ledger has made void. The fault has been announced. */
int keeper_ledger_failed(struct error *err);

/* Logs it and tells the observer. `target` may be NULL. */
void keeper_announce(struct keeper *keeper, const struct target *target, struct keeper_event *event);
void keeper_problem(struct keeper *keeper, const struct target *target, const char *message);

/* The threads, whose argument is the keeper. */
void *scheduler_main(void *pointer);
void *lister_main(void *pointer);
void *lane_main(void *pointer);
void *first_lane_main(void *pointer);
void *maintainer_main(void *pointer);
void *cleaner_main(void *pointer);
void *syncer_main(void *pointer);
