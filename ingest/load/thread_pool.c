#include "ingest/load/thread_pool.h"

#include "base/side_jobs.h"
#include "base/units.h"
#include "ingest/load/piece.h"

enum {
    REPORT_EVERY = 100 * G_TIME_SPAN_MILLISECOND,
    SYNC_EVERY = 25 * G_TIME_SPAN_MILLISECOND,
    WORTH_SYNCING_EARLY = 32 << 20,
    BYTES_FOR_A_THREAD = 256 << 10, /* that has no task, and only helps */
};

static void record_fault(struct load *load, int rc, const struct error *err) {
    pthread_mutex_lock(&load->lock);
    if (load->fault == 0) {
        load->fault = rc;
        load->fault_error = *err;
    }
    load->broken = true;
    pthread_cond_broadcast(&load->changed);
    pthread_mutex_unlock(&load->lock);
}

static int run_task(struct thread_context *thread, struct load_task *task, struct error *err) {
    task->layout = thread->layout;
    if (task->hashed)
        return piece_hash_rest(thread, task->hashed, err);
    for (size_t i = 0; i < task->piece_count; i++)
        TRY(piece_run(thread, task, &task->pieces[i], err));
    return 0;
}

static void run_tasks(struct load *load) {
    struct error err;
    AUTO_THREAD_CONTEXT thread;
    int rc = thread_open(&thread, load, &err);
    /* A task that is taken is run, even after a fault: a later one may be waiting for it. */
    for (size_t number; rc == 0 && !load->broken && (number = load->next_task++) < load->tasks->len;)
        if (!load_task(load, number)->layout)
            rc = run_task(&thread, load_task(load, number), &err);
    if (rc < 0)
        record_fault(load, rc, &err);
}

static void *work(void *load) {
    side_jobs_enter();
    run_tasks(load);
    side_jobs_help();
    return NULL;
}

static int start_thread(pthread_t *thread, void *(*run)(void *), void *context, struct error *err) {
    errno = pthread_create(thread, NULL, run, context);
    return errno ? error_errno(err, "cannot start a thread; set `threads` lower") : 0;
}

static struct timespec time_in(int64_t microseconds) {
    return timespec_of_time(g_get_real_time() + microseconds);
}

/* Silence tells the keeper that an input has hung the worker, so a wait that is no input's fault always reports. */
static void join_reporting(struct load *load, pthread_t thread, bool always) {
    for (int64_t steps_seen = -1;;) {
        struct timespec until = time_in(REPORT_EVERY);
        if (pthread_timedjoin_np(thread, NULL, &until) != ETIMEDOUT)
            return;
        int64_t steps = load->steps_done;
        if (load->host->report_progress && (always || steps != steps_seen))
            load->host->report_progress(load->host->context, load->bytes_done);
        steps_seen = steps;
    }
}

int thread_pool_run_round(struct load *load, struct error *err) {
    size_t to_do = 0, helpers = 0;
    for (guint i = 0; i < load->tasks->len; i++)
        to_do += !load_task(load, i)->layout;
    size_t wanted = MIN(MAX(to_do, (size_t)load->cost / BYTES_FOR_A_THREAD), (size_t)load->threads);
    g_autofree pthread_t *threads = g_new(pthread_t, wanted);
    load->next_task = 0;
    while (helpers + 1 < wanted && start_thread(&threads[helpers], work, load, err) == 0)
        helpers++;
    work(load);
    for (size_t i = 0; i < helpers; i++)
        pthread_join(threads[i], NULL);
    if (load->fault < 0)
        *err = load->fault_error;
    return load->fault;
}

struct errand {
    struct load *load;
    load_step *run;
    pthread_t thread;
    int rc;
    struct error err;
};

static void *run_errand(void *context) {
    struct errand *errand = context;
    errand->rc = errand->run(errand->load, &errand->err);
    return NULL;
}

static void run_helped_errand(void *errand) {
    run_errand(errand);
}

int thread_pool_run_helped(struct load *load, load_step *step, struct error *err) {
    if (load->threads == 1)
        return step(load, err);
    struct errand errand = {.load = load, .run = step};
    side_jobs_run_helped(run_helped_errand, &errand);
    if (errand.rc < 0)
        *err = errand.err;
    return errand.rc;
}

static bool reading_ends_within(struct load *load, int64_t microseconds) {
    struct timespec until = time_in(microseconds);
    pthread_mutex_lock(&load->lock);
    for (int rc = 0; !load->reading_ended && rc == 0;)
        rc = pthread_cond_timedwait(&load->changed, &load->lock, &until);
    bool ended = load->reading_ended;
    pthread_mutex_unlock(&load->lock);
    return ended;
}

/* Data files are synced as they are finished, so that the disk works while the threads do, and the commit has little
 * left to wait for. */
static int sync_alongside(struct load *load, struct error *err) {
    if (!load->destination.table)
        return 0;
    TRY(input_file_sync(load->host, load->job, err));
    struct store *store = delta_store(load->destination.table);
    while (load->cost >= WORTH_SYNCING_EARLY && !store_is_remote(store) && !reading_ends_within(load, SYNC_EVERY))
        TRY(store_sync(store, err));
    return 0;
}

static void announce_end(struct load *load) {
    pthread_mutex_lock(&load->lock);
    load->reading_ended = true;
    pthread_cond_broadcast(&load->changed);
    pthread_mutex_unlock(&load->lock);
}

int thread_pool_oversee(struct load *load, load_step *read, struct error *err) {
    struct errand syncing = {.load = load, .run = sync_alongside}, reading = {.load = load, .run = read};
    TRY(start_thread(&syncing.thread, run_errand, &syncing, err));
    int started = start_thread(&reading.thread, run_errand, &reading, err);
    if (started == 0)
        join_reporting(load, reading.thread, false);
    announce_end(load);
    join_reporting(load, syncing.thread, true);
    TRY(started);
    const struct errand *decisive = reading.rc < 0 ? &reading : &syncing;
    if (decisive->rc < 0)
        *err = decisive->err;
    return decisive->rc;
}
