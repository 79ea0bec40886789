/* The shell around the core: it owns the lock, the threads and the descriptors, and makes no decision.
 *
 * Each hold of the lock is one event of the core. It begins when the lock is taken, and is committed when the lock is
 * let go. A function here is called with the lock held, unless it says otherwise. */
#pragma once

#include "state/daemon/worker_link.h"
#include "state/dispatch/core.h"
#include "state/files.h"
#include "state/source/source_dir.h"

#include <pthread.h>

struct keeper {
    /* Constant once started. */
    struct keeper_setup setup; /* without its strings and its configuration */
    struct keeper_filesystem filesystem;
    struct source_dir source;
    struct worker_account account;
    struct world world;
    char *working_directory;
    int journal_fd, stop_fd;
    struct watch *watch;   /* of a directory under `load --watch`; else NULL */
    atomic_int contenders; /* threads that wait for the lock */

    pthread_mutex_t lock;    /* guards all below; never held across a job, a listing or a sync of the ledger */
    pthread_cond_t progress; /* a task or a copy to the spool has ended, or no task is due */
    bool is_stopping;
    int64_t file_events; /* counts changes that were reported or made by clean-up, which a listing may have missed */
    const char *worker_folders;
    struct ledger *ledger;
    struct core *core;
    struct runner *runner;
    GQueue unpacked_files; /* the latest first */
    struct syncer *syncer;
    GThread *listener;
};

struct moment moment_now(void);

static inline void keeper_unlock_at_return(struct keeper **keeper) {
    keeper_unlock(*keeper);
}

/* Takes the lock for the rest of the block. */
#define KEEPER_LOCKED(which) \
    keeper_lock(which);      \
    __attribute__((cleanup(keeper_unlock_at_return), unused)) struct keeper *locked_keeper_ = (which)

static inline void keeper_lock_again(struct keeper **keeper) {
    keeper_lock(*keeper);
}

/* Lets go of the lock for one expression, and gives its value. */
#define WITHOUT_LOCK(which, ...)                                                               \
    ({                                                                                         \
        __attribute__((cleanup(keeper_lock_again))) struct keeper *unlocked_keeper_ = (which); \
        keeper_unlock(unlocked_keeper_);                                                       \
        __VA_ARGS__;                                                                           \
    })

/* For an event that may change what a listing has already looked at. */
static inline struct core *core_for_change(struct keeper *keeper) {
    keeper->file_events++;
    return keeper->core;
}

/* Ends the event, and begins another. False if the ledger failed. */
bool keeper_commit(struct keeper *keeper);
/* The same, but threads that wait for the lock get it in between. */
void keeper_yield(struct keeper *keeper);
/* In a loop over many things: yields after each slice of them. */
void keeper_pace(struct keeper *keeper, size_t index);
/* Lets go of the lock until the condition is signalled, or for so long. NEVER is no limit. */
void keeper_sleep(struct keeper *keeper, pthread_cond_t *condition, int64_t duration);

/* Needs no lock, and of the keeper only its setup, its source and its working directory. */
MUST_CHECK int keeper_compile_routing(const struct keeper *keeper, struct config *config, struct routing **routing,
                                      struct error *err);
/* A thread that blocks all signals. */
GThread *shell_thread(const char *name, GThreadFunc run, struct keeper *keeper);
/* Waits for it to end, without the lock. `thread` may be NULL. */
void shell_join(struct keeper *keeper, GThread *thread);
/* Needs no lock. */
struct world shell_world(struct keeper *keeper);
/* Opens a delivery's bytes for reading. -ENOENT if another file is in their place. */
int shell_open_delivery(const struct keeper *keeper, const struct delivery *delivery);
