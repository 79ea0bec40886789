#include "base/side_jobs.h"

#include "base/lock.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards changes to the rest, and to each job's state */
static pthread_cond_t offered = PTHREAD_COND_INITIALIZER, finished = PTHREAD_COND_INITIALIZER;
static GQueue queue;
static unsigned busy;
static atomic_uint helpers;

static void run_offered(struct side_job *job) {
    g_queue_unlink(&queue, &job->link);
    job->state = SIDE_JOB_RUNNING;
    pthread_mutex_unlock(&lock);
    job->run(job);
    pthread_mutex_lock(&lock);
    job->state = SIDE_JOB_FINISHED; /* its owner may free it from now on */
    pthread_cond_broadcast(&finished);
}

void side_jobs_enter(void) {
    LOCK_UNTIL_RETURN(&lock);
    busy++;
}

void side_jobs_help(void) {
    LOCK_UNTIL_RETURN(&lock);
    if (--busy == 0)
        pthread_cond_broadcast(&offered);
    helpers++;
    while (busy > 0) {
        if (queue.head)
            run_offered(queue.head->data);
        else
            pthread_cond_wait(&offered, &lock);
    }
    helpers--;
}

unsigned side_jobs_helpers(void) {
    return helpers;
}

static void *help(G_GNUC_UNUSED void *nothing) {
    side_jobs_enter();
    side_jobs_help();
    return NULL;
}

void side_jobs_run_helped(void (*work)(void *context), void *context) {
    pthread_t helper;
    side_jobs_enter();
    bool has_helper = pthread_create(&helper, NULL, help, NULL) == 0;
    work(context);
    side_jobs_help();
    if (has_helper)
        pthread_join(helper, NULL);
}

void side_job_offer(struct side_job *job, void (*run)(struct side_job *job), bool urgent) {
    LOCK_UNTIL_RETURN(&lock);
    job->run = run;
    job->link = (GList){.data = job};
    job->state = SIDE_JOB_OFFERED;
    (urgent ? g_queue_push_head_link : g_queue_push_tail_link)(&queue, &job->link);
    pthread_cond_signal(&offered);
}

void side_job_finish(struct side_job *job) {
    if (side_job_is_finished(job))
        return;
    LOCK_UNTIL_RETURN(&lock);
    while (!side_job_is_finished(job)) {
        if (queue.head)
            run_offered(job->state == SIDE_JOB_OFFERED ? job : queue.head->data);
        else
            pthread_cond_wait(&finished, &lock);
    }
}

void side_job_cancel(struct side_job *job) {
    if (side_job_is_finished(job))
        return;
    LOCK_UNTIL_RETURN(&lock);
    if (job->state == SIDE_JOB_OFFERED)
        g_queue_unlink(&queue, &job->link);
    while (job->state == SIDE_JOB_RUNNING)
        pthread_cond_wait(&finished, &lock);
    job->state = SIDE_JOB_FINISHED;
}
