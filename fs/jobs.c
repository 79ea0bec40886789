#include "fs/jobs.h"

#include "base/lock.h"
#include "fs/writing.h"

enum { MAX_GENERATIONS = 1000 };

struct jobs {
    pthread_mutex_t lock; /* taken after the keeper's */
    GPtrArray *running;   /* of their records; changed only under ACCESS_CHANGE */
};

struct jobs *jobs_new(struct shared *shared, struct keeper *keeper) {
    struct jobs *jobs = g_new(struct jobs, 1);
    *jobs = (struct jobs){.lock = PTHREAD_MUTEX_INITIALIZER, .running = shared_list(shared, RECORD_JOB)};
    for (size_t i = 0; i < jobs->running->len; i++) {
        const struct job_record *job = jobs->running->pdata[i];
        keeper_job_resume(keeper, job->number, job->command);
    }
    return jobs;
}

void jobs_free(struct jobs *jobs) {
    g_ptr_array_unref(jobs->running);
    g_free(jobs);
}

int64_t jobs_find(struct jobs *jobs, pid_t thread) {
    LOCK_UNTIL_RETURN(&jobs->lock);
    pid_t ancestor = thread;
    for (int generation = 0; jobs->running->len > 0 && ancestor > 0 && generation < MAX_GENERATIONS; generation++) {
        ancestor = process_parent(ancestor);
        for (size_t i = 0; i < jobs->running->len; i++) {
            const struct job_record *job = jobs->running->pdata[i];
            /* The job lasts as long as its descriptor, so the runner's id may have gone to another user's process. */
            if (job->runner == ancestor && job->user == process_user(ancestor))
                return job->number;
        }
    }
    return 0;
}

static struct job_record *job_of(struct jobs *jobs, uint64_t handle) {
    LOCK_UNTIL_RETURN(&jobs->lock);
    for (size_t i = 0; i < jobs->running->len; i++)
        if (((struct job_record *)jobs->running->pdata[i])->handle == handle)
            return jobs->running->pdata[i];
    return NULL;
}

int jobs_begin(struct zone *zone, uint64_t handle, pid_t thread, const char *command) {
    pid_t runner = process_of(thread);
    if (runner == 0)
        return -ESRCH;
    HOLD_UNTIL_RETURN(zone, ACCESS_CHANGE);
    if (job_of(zone->jobs, handle))
        return -EBUSY;
    struct job_record *job = shared_allocate(zone->shared, RECORD_JOB);
    job->runner = runner;
    job->user = process_user(runner);
    job->number = keeper_job_begin(zone->keeper, command);
    g_strlcpy(job->command, command, sizeof job->command);
    shared_publish(job, handle);
    LOCK_UNTIL_RETURN(&zone->jobs->lock);
    g_ptr_array_add(zone->jobs->running, job);
    return 0;
}

static struct job_record *end(struct zone *zone, uint64_t handle, const char *failure) {
    HOLD_UNTIL_RETURN(zone, ACCESS_CHANGE); /* so that no open comes between with this job's number */
    struct job_record *job = job_of(zone->jobs, handle);
    if (!job)
        return NULL;
    if (failure)
        writing_accuse_job(zone, job->number, failure);
    keeper_job_end(zone->keeper, job->number, failure);
    LOCK_UNTIL_RETURN(&zone->jobs->lock);
    g_ptr_array_remove_fast(zone->jobs->running, job);
    return job;
}

bool jobs_end(struct zone *zone, uint64_t handle, const char *failure) {
    struct job_record *job = job_of(zone->jobs, handle) ? end(zone, handle, failure) : NULL;
    if (job) /* only now, since the keeper commits when the hold ends */
        shared_release(zone->shared, RECORD_JOB, job);
    return job;
}
