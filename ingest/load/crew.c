#include "ingest/load/crew.h"

#include "ingest/load/piece.h"

enum { REPORT_EVERY_NS = 100 * 1000 * 1000, NS_PER_SECOND = 1000 * 1000 * 1000 };

static void record_fault(struct load *load, int rc, const struct error *err) {
    pthread_mutex_lock(&load->lock);
    if (load->fault == 0) {
        load->fault = rc;
        load->fault_error = *err;
    }
    load->broken = true;
    pthread_mutex_unlock(&load->lock);
}

static int run_task(struct hand *hand, struct task *task, struct error *err) {
    task->layout = hand->layout;
    if (task->hashed)
        return piece_hash_rest(hand, task->hashed, err);
    for (size_t i = 0; i < task->piece_count; i++)
        TRY(piece_run(hand, task, &task->pieces[i], err));
    return 0;
}

static void *work(void *context) {
    struct load *load = context;
    struct error err;
    AUTO_HAND hand;
    int rc = hand_open(&hand, load, &err);
    /* A task that is taken is run, even after a fault: a later one may be waiting for it. */
    for (size_t number; rc == 0 && !load->broken && (number = load->next_task++) < load->tasks->len;)
        if (!load_task(load, number)->layout)
            rc = run_task(&hand, load_task(load, number), &err);
    if (rc < 0)
        record_fault(load, rc, &err);
    return NULL;
}

static int start_thread(pthread_t *thread, void *(*run)(void *), void *context, struct error *err) {
    errno = pthread_create(thread, NULL, run, context);
    return errno ? error_errno(err, "cannot start a thread; set `threads` lower") : 0;
}

/* Silence tells the keeper that an input has hung the worker, so a wait that is no input's fault always reports. */
static void join_reporting(struct load *load, pthread_t thread, bool always) {
    for (int64_t steps_seen = -1;;) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += REPORT_EVERY_NS;
        until.tv_sec += until.tv_nsec / NS_PER_SECOND;
        until.tv_nsec %= NS_PER_SECOND;
        if (pthread_timedjoin_np(thread, NULL, &until) != ETIMEDOUT)
            return;
        int64_t steps = load->steps_done;
        if (load->host->report_progress && (always || steps != steps_seen))
            load->host->report_progress(load->host->context, load->bytes_done);
        steps_seen = steps;
    }
}

int crew_run_round(struct load *load, struct error *err) {
    size_t to_do = 0, started = 0;
    for (guint i = 0; i < load->tasks->len; i++)
        to_do += !load_task(load, i)->layout;
    size_t wanted = MIN(to_do, work_threads(load->options));
    g_autofree pthread_t *threads = g_new(pthread_t, wanted);
    load->next_task = 0;
    while (started < wanted && start_thread(&threads[started], work, load, err) == 0)
        started++;
    if (started == 0 && wanted > 0)
        return -EAGAIN;
    for (size_t i = 0; i < started; i++)
        join_reporting(load, threads[i], false);
    if (load->fault < 0)
        *err = load->fault_error;
    return load->fault;
}

static void *sync_sources(void *context) {
    struct source_syncer *syncer = context;
    syncer->rc = source_sync(syncer->load->host, syncer->load->job, &syncer->err);
    return NULL;
}

int syncer_start(struct source_syncer *syncer, struct load *load, struct error *err) {
    *syncer = (struct source_syncer){.load = load};
    return start_thread(&syncer->thread, sync_sources, syncer, err);
}

int syncer_join(struct source_syncer *syncer, int rc, struct error *err) {
    join_reporting(syncer->load, syncer->thread, true);
    if (rc < 0 || syncer->rc == 0)
        return rc;
    *err = syncer->err;
    return syncer->rc;
}
