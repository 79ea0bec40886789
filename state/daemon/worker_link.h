/* One worker process, as the thread that owns it sees it. The worker dies with that thread. */
#pragma once

#include "base/job.h"

#include <stdatomic.h>
#include <sys/types.h>

/* Whom a worker runs as. */
struct worker_account {
    bool other; /* than the keeper's user */
    uid_t uid;
    gid_t gid;
    int group_count;
    gid_t groups[256];
};

/* `name` may be NULL. Fails with ERR_SETTING. */
MUST_CHECK int worker_account_find(const char *name, struct worker_account *account, struct error *err);

struct worker_link {
    int source_fd; /* -1 for a bucket */
    const struct worker_account *account;
    const char *folders;         /* from worker_folders: where it may write; NULL leaves it unconfined */
    const char *started_folders; /* the same, when the process was started */
    pid_t pid;                   /* 0 while there is no process */
    int channel;                 /* valid while there is one */
    int stop_fd;                 /* readable once work is to be abandoned */
    int death;                   /* the signal that ended the last process; 0 if it exited or was ended as silent */
};

/* Is told what a worker says during a job. That may be of any kind, since a worker is not trusted. `*fd` is what came
 * with REPLY_KEEP_UNPACKED, or takes the answer to a request for a valid input. It is closed afterwards. */
typedef int job_listener(void *context, const struct reply *reply, int *fd, struct error *err);

struct job_helper {
    job_listener *listen; /* may be NULL */
    void *context;
    int64_t patience; /* the longest silence; -1 for any */
};

/* Starts a worker if there is none. -EOWNERDEAD: it crashed or fell silent. -ECANCELED: `stop_fd` said so, which does
 * not interrupt a commit that ends soon. Otherwise the reply's code, or the helper's. */
MUST_CHECK int worker_run(struct worker_link *link, const struct job *job, const struct job_helper *helper,
                          struct reply *done, struct arena *arena, struct error *err);
/* Lets an idle worker exit, and waits for it. */
void worker_retire(struct worker_link *link);
