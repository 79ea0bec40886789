/* The core's actions. A task is a function that asks for one step after another. Whoever runs the core gives each task
 * a stack of its own, and performs its steps without the lock.
 *
 * A step ends the event, and another begins after it. So a task keeps no string of the scratch arena across a step, and
 * reads again whatever delivery it goes on with. */
#pragma once

#include "base/arena.h"
#include "base/job.h"
#include "state/model/delivery.h"

struct core;
struct task;

enum step {
    STEP_YIELD,         /* nothing: long work goes in slices, so that producers get the lock in between */
    STEP_JOB,           /* run `job`, and pass on what the worker says on the way */
    STEP_LIST,          /* pass every regular file of the source to core_found */
    STEP_LIST_SPOOL,    /* pass every entry of the spool to core_found_in_spool */
    STEP_CHECKPOINT,    /* make the ledger durable */
    STEP_TAKE,          /* move or delete `removal` */
    STEP_TIDY,          /* remove the spool's entries `trash`, and have the mount forget `stale_paths` */
    STEP_NEW_SOURCE_ID, /* make and keep an id for the table `job.table` */
};

/* Each has workers of its own, which keep their tables, credentials and connections. */
enum worker_duty { DUTY_LOAD, DUTY_MAINTAIN, DUTY_LIST, DUTY_LISTEN, DUTY_TAKE, DUTY_COUNT };

/* One file on its way out of the source, or of the spool. */
struct removal {
    const char *id, *path;
    const char *spool_name; /* NULL if it is in the source */
    struct file_stat file;  /* it is taken only if it is exactly this, and open nowhere */
    const char *archive;    /* a folder or a URL; NULL to delete it */
};

/* What STEP_TAKE gives, besides -ENOENT and faults. */
enum { ERR_IN_USE = -ETXTBSY, ERR_NOT_AS_LOADED = -ESTALE };

struct step_result {
    int code;
    struct error error;
    struct reply reply; /* of a job; it lives in the task's `replies` */
    int signal;         /* with -EOWNERDEAD: what ended the worker, or 0 */
    /* These are in the task's arena. */
    const char *text;        /* the new source id; or a taken file's place in the archive */
    const char *doomed_name; /* under which a file that is to be deleted now waits in the spool */
};

/* Any may be NULL. */
struct task_type {
    /* Returns 0, or an error with its message in the task's `result`. */
    int (*run)(struct core *core, struct task *task);
    /* Always called last, once the ledger has vouched for the rest. `code` is -ECANCELED if the ledger failed, or the
     * keeper is stopping. */
    void (*finish)(struct core *core, struct task *task, int code, const struct error *err);
    int (*take_entries)(struct core *core, struct task *task, const struct outcome *entries, size_t count,
                        struct error *err);
    void (*take_progress)(struct core *core, struct task *task, int64_t bytes_done);
    bool (*find_input)(struct core *core, struct task *task, size_t input, struct delivery *delivery);
};

struct task {
    enum step step;
    struct job job;
    enum worker_duty duty;
    int64_t patience; /* the worker's longest silence; -1 for any */
    struct removal removal;
    GPtrArray *trash, *stale_paths;
    struct arena arena, replies;
    struct step_result result;
    void *performer; /* the shell's own */

    /* The core's own. */
    const struct task_type *type;
    struct table *table; /* that it is for, or NULL */
    int paces;           /* since its last step */
    int64_t began, heard_at;
    int64_t faults; /* of the ledger, at its start: work that spans a fault is void */
};

/* The task is the first member of a struct of `size` bytes, which is otherwise zeroed. Its first step is a yield. */
void *task_new(struct core *core, size_t size, const struct task_type *type);
/* Has the step in the task performed, whatever became of the event. Returns as the next. */
MUST_CHECK int task_await(struct core *core, struct task *task);
/* Commits the event, and has the step performed. Returns its code. After -ECANCELED the task must return that. */
MUST_CHECK int task_step(struct core *core, struct task *task, enum step step);
/* The same for the task's `job`. */
MUST_CHECK int task_job(struct core *core, struct task *task, enum worker_duty duty);
/* At the end of each turn of a long loop: yields after each slice of them. */
MUST_CHECK int task_pace(struct core *core, struct task *task);
