/* What every part of the core is handed. A part that keeps state of its own has a pointer here, to a struct that only
 * it can see into. Strings in `scratch` last until the event ends. */
#pragma once

#include "state/core/world.h"
#include "state/ledger/deliveries.h"
#include "state/routing/routing.h"

#define NEVER INT64_MAX

/* Deadlines are on the steady clock, which follows the wall clock except when that steps. */
struct clock {
    int64_t now; /* steady; higher for each event than for the one before */
    int64_t wall;
    int64_t started;      /* on the wall clock */
    int64_t base;         /* steady minus monotonic */
    int64_t offset;       /* steady minus wall, as the ledger has it */
    int64_t first_number; /* no delivery of this run has a lower one */
    int64_t last_number;
};

/* How far the ledger can be believed. */
struct trust {
    int64_t faults;
    int64_t trusted_from;  /* a delivery with a lower number is from before the start or the last fault */
    bool needs_repair;     /* the spool may know more than the ledger, so nothing is loaded or cleaned up */
    bool has_loads;        /* false while it is certain that the history is empty */
    bool has_older_loads;  /* than the source directory, which is therefore a copy */
    bool has_partials;     /* false while the spool has never kept one for its successor */
    bool had_deliveries;   /* at the start */
    int64_t configured_at; /* on the wall clock: when the settings last differed from those before */
    bool has_missed_overwrites;
    int64_t fault_logged_at;
    GArray *overwrites; /* that the ledger may have missed: see intake/loss.h */
    struct error fault;
};

struct schedule {
    int64_t wake_at;   /* when core_next_task is to be asked again */
    int64_t timers_at; /* when a deadline passes */
    int64_t list_at;
    int64_t listing_wanted; /* a wait needs a listing that began at this time or later */
    int64_t listed_from;    /* when the last complete listing began */
    int holds_back;         /* tasks that are making deliveries ready which belong in one commit */
    int waiters, settling_waiters;
    bool is_tidying;
    bool decision_made;    /* versions that were held behind an undecided one may go on */
    bool has_looked_again; /* at a bucket, for an object that the store did not hand out */
    bool adopting;         /* nothing but adopted files is committed */
};

/* Of containers into parts. */
struct splitting {
    bool has_ready, has_deferred; /* as for a feed */
    bool is_running;
    int64_t last_part; /* the number of the latest */
    size_t suspects;   /* the next so many may have ended a worker */
    int strikes, failures;
    int64_t retry_at;
    struct error error;
};

struct core {
    struct core_setup setup;
    const struct world *world;
    struct ledger *ledger;
    struct routing *routing;
    struct arena scratch;
    bool (*commit)(struct core *core); /* core_commit, for tasks */
    struct clock clock;
    struct trust trust;
    struct schedule schedule;
    struct splitting splitting;
    struct keeper_status status;
    const struct file_stat *being_opened; /* for writing through the mount, until it is among `open_files` */

    struct journal *journal;
    struct tables *tables;
    struct deliveries *deliveries;
    struct open_files *open_files;
    struct moves *moves;
    struct discovery *discovery;
    struct dispatch *dispatch;
};

static inline const struct options *common_options(const struct core *core) {
    return core->routing->config->common;
}

static inline struct decision core_route(struct core *core, const char *path) {
    return routing_decide(core->routing, path, &core->scratch);
}

static inline bool core_is_marker(struct core *core, const char *path) {
    return core->routing->has_markers && core_route(core, path).is_marker;
}

/* A daemon outlasts any fault; a single run has somebody waiting for its answer. */
static inline bool core_is_single_run(const struct core *core) {
    return core->setup.role == KEEPER_LOAD || core->setup.on_request;
}

/* How many deliveries one event may deal with. Nobody waits for a single run's lock. */
static inline int core_slice(const struct core *core) {
    return core->setup.slice ? core->setup.slice : core_is_single_run(core) ? 4096 : 128;
}

/* The steady time at which the wall clock showed `time`; now, if that is still to come. */
int64_t clock_steady_at(const struct clock *clock, int64_t time);
/* Rises with every call, and with time. */
int64_t clock_next_number(struct clock *clock);

/* Zeroes `file` if it fails. */
int core_look(const struct core *core, const char *path, struct file_stat *file);
/* Whether `path` leads to a regular file. */
bool core_has_file(const struct core *core, const char *path, struct file_stat *file);
/* Whether it leads to this one. */
bool core_finds(const struct core *core, const char *path, const struct file_stat *file);
/* Whether `path` is gone, or leads to another file. If it is neither, `now` is what it leads to, or zeroed. */
bool core_has_left(const struct core *core, const char *path, const struct file_stat *file, struct file_stat *now);
enum writers core_writers(const struct core *core, const char *path);

/* These bring a time forward. */
void core_wake_at(struct core *core, int64_t time);
void core_timers_at(struct core *core, int64_t time);
void core_list_at(struct core *core, int64_t time);
/* False, and the core is woken then, if the time is still to come. */
bool core_has_come(struct core *core, int64_t time);
/* The ledger may lack files: lists at once, and has waits wait for that. */
void core_relist(struct core *core);

void core_announce(struct core *core, struct keeper_event event);
/* One that concerns no table. */
void core_problem(struct core *core, const char *message);
