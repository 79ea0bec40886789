#include "fs/jobs.h"

#include "base/lock.h"
#include "fs/handle.h"
#include "fs/ioctl.h"

#include <unistd.h>

enum { MOST_GENERATIONS = 1000 };

struct job {
    pid_t runner;
    int64_t number;
};

struct jobs {
    pthread_mutex_t lock; /* taken after the keeper's */
    GSList *running;
};

struct jobs *jobs_new(void) {
    struct jobs *jobs = g_new(struct jobs, 1);
    *jobs = (struct jobs){.lock = PTHREAD_MUTEX_INITIALIZER};
    return jobs;
}

void jobs_free(struct jobs *jobs) {
    g_free(jobs);
}

int64_t jobs_find(struct jobs *jobs, pid_t thread) {
    LOCK_UNTIL_RETURN(&jobs->lock);
    pid_t ancestor = thread;
    for (int generation = 0; jobs->running && ancestor > 0 && generation < MOST_GENERATIONS; generation++) {
        ancestor = process_parent(ancestor);
        for (const GSList *link = jobs->running; link; link = link->next) {
            const struct job *job = link->data;
            if (job->runner == ancestor)
                return job->number;
        }
    }
    return 0;
}

static int begin_job(struct zone *zone, struct handle *handle, pid_t thread, const char *command) {
    pid_t runner = process_of(thread);
    if (runner == 0)
        return -ESRCH;
    if (handle->job)
        return -EBUSY;
    handle->job = g_new(struct job, 1);
    *handle->job = (struct job){runner, keeper_job_begin(zone->keeper, command)};
    LOCK_UNTIL_RETURN(&zone->jobs->lock);
    zone->jobs->running = g_slist_prepend(zone->jobs->running, handle->job);
    return 0;
}

void jobs_end(struct zone *zone, struct job *job, const char *failure) {
    HOLD_UNTIL_RETURN(zone, ACCESS_CHANGE); /* so that no open comes between with this job's number */
    keeper_job_end(zone->keeper, job->number, failure);
    LOCK_UNTIL_RETURN(&zone->jobs->lock);
    zone->jobs->running = g_slist_remove(zone->jobs->running, job);
    g_free(job);
}

static int command_job(fuse_req_t request, struct handle *handle, unsigned command, const struct ioctl_text *in) {
    g_autofree char *text = g_strndup(in->text, sizeof in->text);
    LOCK_UNTIL_RETURN(&handle->lock);
    if (command == IOCTL_JOB_BEGIN)
        return begin_job(zone_of(request), handle, fuse_req_ctx(request)->pid, text);
    if (!handle->job)
        return -EINVAL;
    jobs_end(zone_of(request), g_steal_pointer(&handle->job), *text ? text : NULL);
    return 0;
}

static void on_ioctl(fuse_req_t request, fuse_ino_t id, unsigned command, void *argument, struct fuse_file_info *info,
                     unsigned flags, const void *in, size_t in_size, size_t out_size) {
    (void)id, (void)argument, (void)out_size;
    int32_t daemon = 0;
    int rc = -ENOTTY;
    if (command == IOCTL_DAEMON) {
        daemon = process_shares_namespace(fuse_req_ctx(request)->pid) ? getpid() : 0;
        rc = sizeof daemon;
    } else if ((command == IOCTL_JOB_BEGIN || command == IOCTL_JOB_END) && flags & FUSE_IOCTL_DIR &&
               in_size == sizeof(struct ioctl_text)) {
        rc = command_job(request, handle_of(info), command, in);
    }
    if (rc < 0)
        reply_status(request, rc);
    else
        fuse_reply_ioctl(request, 0, &daemon, rc);
}

void add_job_handlers(struct fuse_lowlevel_ops *handlers) {
    handlers->ioctl = on_ioctl;
}
