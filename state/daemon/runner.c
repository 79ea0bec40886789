#include "state/daemon/runner.h"

#include "state/daemon/steps.h"
#include "state/daemon/unpacked_files.h"

#include <malloc.h>

enum { RETIRE_AFTER = 10 * G_TIME_SPAN_SECOND, LARGE_BATCH = 10000, LARGEST_FROM_HEAP = 2 << 20 };

struct worker {
    struct worker_link link;
    enum worker_duty duty;
    const char *table; /* that it last served, and has in memory */
    int64_t idle_since;
};

/* Of one task. */
struct performer {
    struct worker *worker; /* a batch's jobs all go to one */
    bool has_committed, is_large;
};

struct runner {
    GPtrArray *threads;  /* none ends before the workers have, since a worker dies with the thread that started it */
    GQueue idle_workers; /* the latest first */
    pthread_cond_t leader, followers;
    bool has_leader, has_ended;
    int idle_followers;
    int busy_threads;
    int64_t leader_wakes_at; /* 0 unless it sleeps */
};

struct runner *runner_new(void) {
    /* Batches run on any thread, and each thread's heap would keep the arrays of its last one. */
    mallopt(M_MMAP_THRESHOLD, LARGEST_FROM_HEAP);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_FROM_HEAP);
    struct runner *runner = g_new0(struct runner, 1);
    runner->threads = g_ptr_array_new();
    return runner;
}

void runner_free(struct runner *runner) {
    g_ptr_array_unref(runner->threads);
    g_free(runner);
}

struct worker_link worker_link_of(const struct keeper *keeper) {
    return (struct worker_link){.source_fd = keeper->source.fd,
                                .account = &keeper->account,
                                .folders = keeper->worker_folders,
                                .stop_fd = keeper->stop_fd};
}

/* The idle worker that suits a job best, or NULL. */
static GList *find_worker(const struct runner *runner, enum worker_duty duty, const char *table) {
    GList *found = NULL;
    for (GList *link = runner->idle_workers.head; link; link = link->next) {
        const struct worker *worker = link->data;
        if (worker->duty == duty && (!found || worker->table == table))
            found = link;
    }
    return found;
}

static struct worker *take_worker(struct keeper *keeper, const struct task *task) {
    GList *link = find_worker(keeper->runner, task->duty, task->job.table);
    struct worker *worker = link ? link->data : g_new(struct worker, 1);
    if (link)
        g_queue_delete_link(&keeper->runner->idle_workers, link);
    else
        *worker = (struct worker){.link = worker_link_of(keeper), .duty = task->duty};
    worker->table = task->job.table;
    worker->link.folders = keeper->worker_folders;
    return worker;
}

static void retire(struct keeper *keeper, struct worker *worker) {
    g_queue_remove(&keeper->runner->idle_workers, worker);
    WITHOUT_LOCK(keeper, worker_retire(&worker->link));
    g_free(worker);
}

/* The worker that has been idle longest of those that can be spared, or NULL. Each duty but maintenance keeps one. */
static struct worker *spare_worker(const struct runner *runner) {
    bool is_kept[DUTY_COUNT] = {[DUTY_MAINTAIN] = true};
    struct worker *spare = NULL;
    for (const GList *link = runner->idle_workers.head; link; link = link->next) {
        struct worker *worker = link->data;
        spare = is_kept[worker->duty] ? worker : spare;
        is_kept[worker->duty] = true;
    }
    return spare;
}

void runner_perform(void *context, struct task *task) {
    struct keeper *keeper = context;
    struct performer *performer = task->performer;
    if (!performer->worker && step_needs_worker(keeper, task))
        performer->worker = take_worker(keeper, task);
    /* A stop still lets the ledger record a commit, and the spool be tidied. */
    if (keeper->is_stopping && task->step != STEP_TIDY && !(performer->has_committed && task->step == STEP_YIELD))
        task->result.code = error_set(&task->result.error, -ECANCELED, "landfs is stopping");
    else
        task->result.code = step_perform(keeper, task, performer->worker ? &performer->worker->link : NULL);
    performer->has_committed |= task->step == STEP_JOB && task->job.kind == JOB_COMMIT;
    performer->is_large |= task->job.input_count >= LARGE_BATCH;
    core_begin(keeper->core, moment_now());
}

static void run_task(struct keeper *keeper, struct task *task) {
    struct performer performer = {0};
    task->performer = &performer;
    core_run(keeper->core, task);
    if (performer.worker && performer.worker->link.pid) {
        performer.worker->idle_since = keeper->core->clock.now;
        g_queue_push_head(&keeper->runner->idle_workers, performer.worker);
    } else {
        g_free(performer.worker);
    }
    unpacked_files_review(keeper);
    if (performer.is_large)
        WITHOUT_LOCK(keeper, malloc_trim(0));
}

static void *run_thread(void *pointer);

static void add_leader(struct keeper *keeper) {
    struct runner *runner = keeper->runner;
    runner->has_leader = false;
    if (runner->idle_followers > 0)
        pthread_cond_signal(&runner->followers);
    else
        g_ptr_array_add(runner->threads, shell_thread("keeper", run_thread, keeper));
}

static void lead(struct keeper *keeper) {
    struct runner *runner = keeper->runner;
    struct core *core = keeper->core;
    struct task *task = core_next_task(core, moment_now(), find_worker(runner, DUTY_LOAD, NULL));
    struct worker *spare = task ? NULL : spare_worker(runner);
    int64_t retire_at = spare ? spare->idle_since + RETIRE_AFTER : NEVER;
    if (!task && retire_at > core->clock.now) {
        int64_t until = MIN(core->schedule.wake_at, retire_at);
        runner->has_leader = true;
        pthread_cond_broadcast(&keeper->progress);
        runner->leader_wakes_at = until;
        keeper_sleep(keeper, &runner->leader, until == NEVER ? NEVER : MAX(until - core->clock.now, 0));
        runner->leader_wakes_at = 0;
        runner->has_leader = false;
        return;
    }
    add_leader(keeper);
    runner->busy_threads++;
    if (task)
        run_task(keeper, task);
    else
        retire(keeper, spare);
    runner->busy_threads--;
    core_wake_at(core, 0);
    pthread_cond_broadcast(&keeper->progress);
}

static void *run_thread(void *pointer) {
    struct keeper *keeper = pointer;
    struct runner *runner = keeper->runner;
    KEEPER_LOCKED(keeper);
    while (!runner->has_ended) {
        if (!runner->has_leader && !keeper->is_stopping) {
            lead(keeper);
            continue;
        }
        runner->idle_followers++;
        keeper_sleep(keeper, &runner->followers, NEVER);
        runner->idle_followers--;
    }
    return NULL;
}

void runner_start(struct keeper *keeper) {
    add_leader(keeper);
}

void runner_notice(struct keeper *keeper) {
    struct runner *runner = keeper->runner;
    if (keeper->core->schedule.wake_at < runner->leader_wakes_at) {
        runner->leader_wakes_at = 0;
        pthread_cond_signal(&runner->leader);
    }
}

void runner_stop(struct keeper *keeper) {
    struct runner *runner = keeper->runner;
    while (runner->busy_threads > 0)
        keeper_sleep(keeper, &keeper->progress, NEVER);
    while (runner->idle_workers.head)
        retire(keeper, runner->idle_workers.head->data);
    unpacked_files_clear(keeper);
    runner->has_ended = true;
    pthread_cond_signal(&runner->leader);
    pthread_cond_broadcast(&runner->followers);
    while (runner->threads->len > 0)
        shell_join(keeper, g_ptr_array_steal_index_fast(runner->threads, 0));
}
