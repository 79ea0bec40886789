#include "state/lane.h"

#include "state/express.h"
#include "state/feeds.h"

enum {
    LOCAL_TRIGGER = 500 * G_TIME_SPAN_MILLISECOND,
    REMOTE_TRIGGER = 10 * G_TIME_SPAN_SECOND,
    WORTH_A_WORKER = 100 * G_TIME_SPAN_MILLISECOND, /* how long a table waits before one more worker is started */
    RETIRE_AFTER = 10 * G_TIME_SPAN_SECOND,
    FIRST_BACKOFF = 50 * G_TIME_SPAN_MILLISECOND,
    LONGEST_BACKOFF = 30 * G_TIME_SPAN_SECOND,
    PAUSED_RETRY = 2 * G_TIME_SPAN_SECOND,
    QUIET_FAILURES = 2, /* a lost race or a restarted worker is no news */
};

struct lane lane_new(struct keeper *keeper) {
    return (struct lane){
        .keeper = keeper,
        .link = {.source_fd = keeper->source.fd, .account = &keeper->account, .stop_fd = keeper->stop_fd},
    };
}

void lane_free(struct lane *lane) {
    worker_retire(&lane->link);
    arena_free(&lane->replies);
}

void lane_retire(struct lane *lane) {
    keeper_unlock(lane->keeper);
    lane_free(lane);
    keeper_lock(lane->keeper);
}

int lane_run(struct lane *lane, const struct job *job, const struct job_helper *helper, struct reply *reply,
             struct error *err) {
    struct keeper *keeper = lane->keeper;
    g_assert(!keeper->dry_run || job->kind == JOB_SYNC || job->kind == JOB_LIST);
    struct job_helper timed = helper ? *helper : (struct job_helper){0};
    timed.patience = job->kind == JOB_MAINTAIN ? -1 : common_options(keeper)->worker_timeout;
    keeper_unlock(keeper);
    int rc = worker_run(&lane->link, job, &timed, reply, &lane->replies, err);
    keeper_lock(keeper);
    keeper->status.worker_restarts += rc == -EOWNERDEAD;
    return rc;
}

/* When a feed's next batch may begin. */
static int64_t feed_due(const struct keeper *keeper, const struct feed *feed) {
    /* What is being made ready at this moment belongs in the same commit. */
    bool more_to_come = keeper->holds_back || (keeper->role == KEEPER_LOAD && !keeper->on_request &&
                                               (!keeper->listed_from || keeper->waiters == keeper->settling));
    if (keeper->dry_run || !feed->has_ready || (more_to_come && !feed_is_full(feed)))
        return NEVER;
    if (keeper->waiters > keeper->settling || keeper->role == KEEPER_LOAD)
        return 0;
    return feed->route->trigger == TRIGGER_MANUAL ? NEVER : feed->target->next_commit_at;
}

struct choice {
    struct target *target;
    struct feed *feed;
    int64_t next; /* when to look again */
};

static void consider(const struct lane *lane, bool is_first, struct target *target, struct feed *feed, int64_t due,
                     struct choice *choice) {
    int64_t now = g_get_real_time();
    /* The first lane is kept for tables that are well, since a store that is down may take minutes to say so. */
    bool left_to_others = is_first && target->failures > QUIET_FAILURES && lane->keeper->role == KEEPER_MOUNT;
    if (target->busy || due == NEVER || left_to_others)
        return;
    due = MAX(due, target->retry_at);
    if (due <= now && !target->runnable_since)
        target->runnable_since = now;
    if (!is_first && !lane->link.pid)
        due = (target->runnable_since && due <= now ? target->runnable_since : due) + WORTH_A_WORKER;
    if (due > now) {
        choice->next = MIN(choice->next, due);
    } else if (!choice->target || target->runnable_since < choice->target->runnable_since ||
               (target == choice->target && choice->feed && feed && feed->served_at < choice->feed->served_at)) {
        choice->target = target;
        choice->feed = feed;
    }
}

static struct choice choose(const struct lane *lane, bool is_first) {
    struct keeper *keeper = lane->keeper;
    struct choice choice = {.next = NEVER};
    keeper->held_back |= keeper->holds_back > 0;
    if (keeper->needs_repair)
        return choice;
    for (size_t i = 0; i < keeper->feeds->len; i++) {
        struct feed *feed = keeper->feeds->pdata[i];
        consider(lane, is_first, feed->target, feed, feed_due(keeper, feed), &choice);
    }
    for (size_t i = 0; i < keeper->targets->len; i++) {
        struct target *target = keeper->targets->pdata[i];
        if (target->wants_sync || target->retraction || (target->row.carried && !keeper->on_request))
            consider(lane, is_first, target, NULL, 0, &choice);
    }
    return choice;
}

static int64_t trigger_of(const struct feed *feed) {
    if (feed->route->trigger != TRIGGER_DEFAULT)
        return MAX(feed->route->trigger, 0);
    /* Jitter keeps the hosts of a fleet from racing in step. */
    return is_url(feed->target->row.location) ? (int64_t)(REMOTE_TRIGGER * g_random_double_range(0.8, 1.2))
                                              : LOCAL_TRIGGER;
}

static int work(struct lane *lane, struct target *target, struct feed *feed, struct error *err) {
    if (!target->synced || target->wants_sync) {
        target->wants_sync = false;
        TRY(recovery_sync(lane, target, err));
    }
    if (lane->keeper->dry_run)
        return 0;
    if (target->retraction || target->row.carried)
        return batch_run(lane, target, NULL, err);
    if (!feed)
        return 0;
    int64_t batch = target->row.batch;
    target->last_feed = feed;
    feed->served_at = g_get_real_time();
    TRY(batch_run(lane, target, feed, err));
    if (target->row.batch != batch)
        target->next_commit_at = feed->has_deferred ? 0 : feed->served_at + trigger_of(feed);
    return 0;
}

static void note_failure(struct keeper *keeper, struct target *target, int code, const char *message) {
    target->synced = false;
    target->wants_sync = true;
    express_store_all(keeper);
    if (code == -ECANCELED)
        return;
    bool paused = code == ERR_PAUSED || code == ERR_SETTING;
    target->failures++;
    target->problem_code = code;
    int64_t backoff = MIN((int64_t)FIRST_BACKOFF << MIN(target->failures - 1, 20), LONGEST_BACKOFF);
    target->retry_at = g_get_real_time() + (paused && !is_url(target->row.location) ? PAUSED_RETRY
                                            : paused                                ? LONGEST_BACKOFF
                                                                                    : backoff);
    if (paused || target->failures > QUIET_FAILURES || (code != -ESTALE && code != -EOWNERDEAD))
        target_set_problem(keeper, target, message, paused);
}

static void serve(struct lane *lane, struct target *target, struct feed *feed) {
    struct keeper *keeper = lane->keeper;
    int64_t began = g_get_real_time();
    int64_t done = keeper->status.done_files;
    struct error err;
    target->busy = true;
    target->runnable_since = 0;
    int rc = work(lane, target, feed, &err);
    /* A table that can be read may still be full: only a batch shows that it is well again. */
    bool proven = feed || target->row.paused || !target_has_ready(keeper, target);
    if (rc < 0) {
        note_failure(keeper, target, rc, err.message);
    } else if (proven) {
        target->failures = target->problem_code = 0;
        target_set_problem(keeper, target, NULL, false);
    }
    target->busy = false;
    target->tried_at = began;
    for (size_t i = 0; i < keeper->feeds->len; i++) {
        struct feed *other = keeper->feeds->pdata[i];
        if (other->has_deferred && keeper->status.done_files != done)
            other->has_ready = true;
        if (other->target == target && other->clean_at != NEVER)
            pthread_cond_signal(&keeper->wake_cleaner);
    }
    pthread_cond_broadcast(&keeper->wake_lanes);
    pthread_cond_broadcast(&keeper->wake_waiters);
}

/* Lets the worker go once it has been idle for a while. */
static void rest(struct lane *lane, pthread_cond_t *condition, int64_t idle_since, int64_t until) {
    int64_t retire_at = lane->link.pid && idle_since != NEVER ? idle_since + RETIRE_AFTER : NEVER;
    if (g_get_real_time() < retire_at) {
        keeper_sleep(lane->keeper, condition, MIN(until, retire_at));
        return;
    }
    lane_retire(lane);
}

static void *run_lane(struct keeper *keeper, bool is_first) {
    struct lane lane = lane_new(keeper);
    keeper_lock(keeper);
    for (int64_t idle_since = NEVER; !keeper->stopping;) {
        struct choice choice = choose(&lane, is_first);
        if (!choice.target) {
            rest(&lane, &keeper->wake_lanes, idle_since, choice.next);
            continue;
        }
        serve(&lane, choice.target, choice.feed);
        idle_since = is_first ? NEVER : g_get_real_time();
    }
    keeper_unlock(keeper);
    lane_free(&lane);
    return NULL;
}

void *lane_main(void *pointer) {
    return run_lane(pointer, false);
}

void *first_lane_main(void *pointer) {
    return run_lane(pointer, true);
}

static void maintain(struct lane *lane, struct target *target) {
    AUTO_ARENA arena = {0};
    struct job job = target_job(lane->keeper, target, target->last_feed, JOB_MAINTAIN, &arena);
    struct reply reply;
    struct error err;
    target->wants_maintenance = false;
    target->in_maintenance = true;
    int rc = lane_run(lane, &job, NULL, &reply, &err);
    bool failed = rc < 0 && rc != -ECANCELED && rc != -ESTALE;
    if (failed && !target->maintenance_failed) {
        error_prefix(&err, rc, "maintenance failed, and will be tried again");
        keeper_problem(lane->keeper, target, err.message);
    }
    target->maintenance_failed = failed;
    target->in_maintenance = false;
    pthread_cond_broadcast(&lane->keeper->wake_waiters);
}

void *maintainer_main(void *pointer) {
    struct keeper *keeper = pointer;
    struct lane lane = lane_new(keeper);
    keeper_lock(keeper);
    for (int64_t idle_since = NEVER; !keeper->stopping;) {
        bool worked = false;
        for (size_t i = 0; i < keeper->targets->len && !keeper->stopping; i++) {
            struct target *target = keeper->targets->pdata[i];
            if (target->wants_maintenance) {
                maintain(&lane, target);
                worked = true;
            }
        }
        if (worked)
            idle_since = g_get_real_time();
        else
            rest(&lane, &keeper->wake_maintainer, idle_since, NEVER);
    }
    keeper_unlock(keeper);
    lane_free(&lane);
    return NULL;
}
