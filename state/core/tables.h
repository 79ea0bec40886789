/* The tables that a source feeds, and their feeds. Neither is freed while the core is open. */
#pragma once

#include "state/core/context.h"
#include "state/ledger/tables.h"

enum { ERR_PAUSED = -ENOLINK }; /* the table is not the one that the ledger knows */

#define FOREIGN_ROWS_PROBLEM                                                                           \
    "holds rows that another tool wrote; mark the files that it loaded with `landfs adopt`, or state " \
    "includeExistingFiles=true (load every file) or false (only new ones)"

/* What the ledger knows of a table's manifests. */
enum table_sync {
    SYNC_NEVER,  /* they have not been replayed since the ledger was opened */
    SYNC_STALE,  /* something has failed since */
    SYNC_WANTED, /* all was well, but somebody needs a fresh look */
    SYNC_DONE,
};

/* Bisection of a batch that ends the worker. */
struct suspicion {
    int64_t suspects, batch_limit; /* the next so many files may have done it; how many to take at a time */
    int64_t accused;               /* the delivery that did it on its own, `strikes` times */
    int strikes;
};

struct table {
    struct table_row row;
    int64_t stored_batch;   /* as the ledger has it for certain */
    struct feed *feeds;     /* a list */
    struct feed *last_feed; /* whose settings serve the jobs that load no file */
    struct task *task;      /* that is syncing or loading it, or NULL */
    enum table_sync sync;
    bool is_noted;       /* outside the ledger, by this run */
    int64_t recalled_at; /* when it was found again after the ledger was lost; or 0 */
    bool is_wanted;      /* its sync is not to wait for a batch */
    int64_t maintain_at; /* NEVER while none is due */
    bool in_maintenance, maintenance_failed;
    bool catalog_failed, publishing_failed; /* to register it; to keep an Iceberg catalog current */
    int64_t synced_at;                      /* when the last sync began that found it in order */
    int64_t tried_at;                       /* when its last task began, if that has ended */
    int64_t retry_at, next_commit_at, runnable_since;
    int64_t waiting_since; /* when its backlog began or last moved; 0 while it has none */
    int64_t attempted_batch;
    int64_t redo_to;            /* the next batch takes no delivery above this number; 0 for any */
    int failures, problem_code; /* since the last task that went well */
    struct suspicion suspicion;
    uint64_t kin_stamp;            /* of the other shards' commits that the ledger has */
    struct retraction *retraction; /* an operator's, waiting for its turn */
    struct rebuild *rebuild;       /* the same, or under way; clean-up rests meanwhile */
};

/* The deliveries that can share a batch: one table, one set of options. */
struct feed {
    struct feed_row row;
    struct table *table;
    struct feed *next; /* of its table */
    const struct route *route;
    struct options *own_options; /* the route's with row.extra, if there is any */
    bool has_ready;
    bool has_deferred;                  /* ready ones that wait for other deliveries to load */
    bool is_deadlocked;                 /* they wait only for each other, so the oldest goes first */
    int64_t queued_files, queued_bytes; /* made ready since its last batch */
    int64_t served_at;
    int64_t fed_time;                          /* of the last commit with rows that this run has told the ledger of */
    int64_t clean_at, swept_at, sync_asked_at; /* when clean-up is next due; when its last complete pass began */
    int clean_failures;
    bool is_being_cleaned;
};

/* Reads them from the ledger. */
void tables_open(struct core *core);
void tables_free(struct tables *tables);
/* After the rules have changed. */
void tables_configure(struct core *core);
/* After the ledger was lost, a file that was moved from one table's folder to another's is known only to the first
 * table's manifests. This finds every table again, even one whose folder is empty. */
void tables_recall(struct core *core);
/* No batch begins before this time, which is 0 once those manifests are in. It does not wait long for a stuck table. */
int64_t tables_recalled_by(const struct core *core);
/* Around each commit of the ledger. After a fault everything is written again, and a table is where it was before. */
void tables_before_commit(struct core *core);
void tables_after_commit(struct core *core, int code);

/* They are numbered from 1. NULL for any other number, so that a loop can end on it. */
struct table *table_numbered(const struct core *core, int64_t number);
struct feed *feed_numbered(const struct core *core, int64_t number);
#define FOR_EACH_TABLE(name, core) \
    for (struct table *name = table_numbered(core, 1); name; (name) = table_numbered(core, (name)->row.number + 1))
#define FOR_EACH_FEED(name, core) \
    for (struct feed *name = feed_numbered(core, 1); name; (name) = feed_numbered(core, (name)->row.number + 1))
#define FOR_EACH_FEED_OF(name, table) for (struct feed *name = (table)->feeds; name; (name) = (name)->next)

/* These make it if need be. */
MUST_CHECK int feed_for_path(struct core *core, const struct route *route, const char *path, struct feed **feed,
                             struct error *err);
MUST_CHECK int feed_with_settings(struct core *core, const struct feed *plain, const char *const *settings,
                                  struct feed **feed, struct error *err);
struct feed *feed_for_section(struct core *core, const struct table *table, const char *section);

/* `extra` is a feed's. The caller frees the result. */
MUST_CHECK int options_with(const struct options *plain, const char *extra, struct options **options,
                            struct error *err);

static inline const struct options *feed_options(const struct feed *feed) {
    return feed->own_options ? feed->own_options : feed->route->options;
}

/* The least time between its commits, before jitter. */
int64_t feed_trigger(const struct feed *feed);
/* Whether enough has become ready for a whole batch. */
bool feed_is_full(const struct feed *feed);
bool table_has_ready(const struct table *table);
void feed_offer(struct core *core, struct feed *feed, int64_t bytes);
/* A delivery of it is due for clean-up, counting from `due`. Returns that. */
int64_t feed_clean_at(struct core *core, struct feed *feed, int64_t due);
/* Other deliveries have gone on, for which some that are ready may have been waiting. */
void feeds_offer_deferred(struct core *core);

/* Has its row written with this event. */
void table_save(struct core *core, struct table *table);
/* Has it compared with the ledger as soon as it is free. */
void table_want_sync(struct core *core, struct table *table);
/* A number for a commit that is about to be tried. */
int64_t table_next_batch(const struct core *core, struct table *table);
/* The job's fields that say which table, source and options, with the strings in `arena`. `feed` may be NULL. */
struct job table_job(const struct core *core, const struct table *table, const struct feed *feed, enum job_kind kind,
                     struct arena *arena);
void table_announce(struct core *core, const struct table *table, struct keeper_event event);
void table_problem(struct core *core, const struct table *table, const char *message);
