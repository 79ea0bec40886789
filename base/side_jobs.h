/* Work that a busy thread offers to the threads that have run out of their own. One large compressed file is read by
 * one thread, for example, while another unpacks what comes next and compresses the finished pages.
 *
 * A job touches only memory of its own, and waits for nothing. If no helper takes it, its owner runs it. */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>

/* A zeroed one is finished. */
struct side_job {
    void (*run)(struct side_job *job);
    GList link;
    _Atomic enum { SIDE_JOB_FINISHED, SIDE_JOB_OFFERED, SIDE_JOB_RUNNING } state;
};

/* A thread begins work of its own. When that is done, it helps until every other is done too. */
void side_jobs_enter(void);
void side_jobs_help(void);
unsigned side_jobs_helpers(void);
/* Does `work` while one more thread helps, if one can be started. */
void side_jobs_run_helped(void (*work)(void *context), void *context);

/* An urgent job goes first, because its owner will soon wait for it. */
void side_job_offer(struct side_job *job, void (*run)(struct side_job *job), bool urgent);
/* Returns once it has run. */
void side_job_finish(struct side_job *job);
/* Returns once it has run, or never will. */
void side_job_cancel(struct side_job *job);

static inline bool side_job_is_finished(const struct side_job *job) {
    return job->state == SIDE_JOB_FINISHED;
}
