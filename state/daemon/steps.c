#include "state/daemon/steps.h"

#include "base/io.h"
#include "state/core/deliveries.h"
#include "state/daemon/listener.h"
#include "state/daemon/removal.h"
#include "state/daemon/runner.h"
#include "state/daemon/syncer.h"
#include "state/daemon/unpacked_files.h"
#include "state/intake/discovery.h"
#include "state/intake/loss.h"
#include "state/source/spool.h"
#include "state/source/stat.h"
#include "state/source/watch.h"

#include <sys/stat.h>

struct step_listing {
    struct keeper *keeper;
    file_taker *take;
    void *context;
    int64_t file_events; /* the keeper's count, as it was last seen */
    int stale_calls;     /* so many may bring files that were looked at before the last of those events */
};

static bool tell_core(void *core, const struct found_file *files, size_t count) {
    return core_found(core, files, count);
}

static bool pass_on_files(void *context, const struct found_file *files, size_t count) {
    struct step_listing *listing = context;
    struct keeper *keeper = listing->keeper;
    KEEPER_LOCKED(keeper);
    bool goes_on = true;
    for (size_t i = 0; i < count && goes_on; i++) {
        struct found_file file = files[i];
        while (listing->take == tell_core && deliveries_fill_batch(keeper->core) && !keeper->is_stopping)
            keeper_sleep(keeper, &keeper->progress, NEVER);
        if (keeper->file_events != listing->file_events)
            listing->stale_calls = WALK_AHEAD + 1;
        listing->file_events = keeper->file_events;
        bool may_have_changed = listing->stale_calls > 0 && keeper->source.fd >= 0;
        if (shard_owns(keeper->source.shard, file.path) &&
            !(may_have_changed && (stat_at(&keeper->source, file.path, &file.stat) < 0 || !S_ISREG(file.stat.mode))))
            goes_on = listing->take(listing->context, &file, 1);
        keeper_pace(keeper, i);
    }
    listing->stale_calls -= listing->stale_calls > 0;
    return goes_on && !keeper->is_stopping;
}

static bool is_wanted(void *context, const char *folder) {
    struct keeper *keeper = ((struct step_listing *)context)->keeper;
    KEEPER_LOCKED(keeper);
    return !routing_ignore_folder(keeper->core->routing, folder, &keeper->core->scratch);
}

static int pass_on_objects(void *listing, const struct reply *reply, G_GNUC_UNUSED int *fd, struct error *err) {
    if (reply->kind != REPLY_OBJECTS)
        return 0;
    g_autofree struct found_file *files = g_new(struct found_file, reply->object_count);
    for (size_t i = 0; i < reply->object_count; i++)
        files[i] = file_of_object(&reply->objects[i]);
    return pass_on_files(listing, files, reply->object_count) ? 0
                                                              : error_set(err, -ECANCELED, "the listing was stopped");
}

int run_job_aside(struct keeper *keeper, const struct job *job, job_listener *listen, void *context,
                  struct error *err) {
    struct worker_link worker = worker_link_of(keeper);
    AUTO_ARENA replies = {0};
    struct job_helper helper = {listen, context, common_options(keeper->core)->worker_timeout};
    keeper_unlock(keeper);
    int rc = worker_run(&worker, job, &helper, &(struct reply){0}, &replies, err);
    worker_retire(&worker);
    keeper_lock(keeper);
    return rc;
}

int list_folder(struct keeper *keeper, const char *folder, file_taker *take, void *context, struct error *err) {
    struct step_listing listing = {keeper, take, context, keeper->file_events, 0};
    struct walker walker = {pass_on_files, is_wanted, &listing, keeper->watch};
    return WITHOUT_LOCK(keeper, walk_directory(&keeper->source, folder, &walker, err));
}

int list_source(struct keeper *keeper, file_taker *take, void *context, struct error *err) {
    if (keeper->source.fd >= 0)
        return list_folder(keeper, "", take, context, err);
    struct step_listing listing = {keeper, take, context, keeper->file_events, 0};
    AUTO_ARENA arena = {0};
    struct job job = source_job(keeper->core, common_options(keeper->core), JOB_LIST, &arena);
    return run_job_aside(keeper, &job, pass_on_objects, &listing, err);
}

static int list_for_core(struct keeper *keeper, struct error *err) {
    if (keeper->watch)
        watch_begin_walk(keeper->watch);
    int rc = list_source(keeper, tell_core, keeper->core, err);
    if (keeper->watch && rc != -ECANCELED)
        watch_end_walk(keeper->watch);
    listener_review(keeper);
    return rc;
}

struct running_job {
    struct keeper *keeper;
    struct task *task;
};

static int take_entries(struct keeper *keeper, struct task *task, const struct reply *reply, struct error *err) {
    for (size_t done = 0, slice = core_slice(keeper->core); done < reply->outcome_count; done += slice) {
        TRY(core_job_entries(keeper->core, task, reply->outcomes + done, MIN(slice, reply->outcome_count - done), err));
        keeper_yield(keeper);
    }
    return 0;
}

static int listen_to_job(void *context, const struct reply *reply, int *fd, struct error *err) {
    struct keeper *keeper = ((struct running_job *)context)->keeper;
    struct task *task = ((struct running_job *)context)->task;
    if (reply->kind == REPLY_OBJECTS)
        return pass_on_objects(&(struct step_listing){keeper, tell_core, keeper->core, 0, 0}, reply, fd, err);
    KEEPER_LOCKED(keeper);
    struct delivery delivery;
    if (reply->kind == REPLY_PROGRESS)
        core_job_progress(keeper->core, task, reply->bytes_done);
    if (reply->kind == REPLY_OPEN)
        *fd = core_job_input(keeper->core, task, reply->input, &delivery) ? shell_open_delivery(keeper, &delivery)
                                                                          : -ENOENT;
    /* It is only a shortcut, which a keeper that has no descriptor to spare does without. */
    if (reply->kind == REPLY_KEEP_UNPACKED && *fd >= 0)
        unpacked_files_add(keeper, &task->job, io_steal(fd));
    if (reply->kind == REPLY_OPEN_UNPACKED) {
        const struct job_input *container = task->job.inputs[reply->input].container;
        *fd = container ? unpacked_files_open(keeper, container->number) : -ENOENT;
    }
    return reply->kind == REPLY_ENTRIES ? take_entries(keeper, task, reply, err) : 0;
}

static int run_job(struct keeper *keeper, struct task *task, struct worker_link *worker) {
    struct step_result *result = &task->result;
    struct job_helper helper = {listen_to_job, &(struct running_job){keeper, task}, task->patience};
    int rc =
        WITHOUT_LOCK(keeper, worker_run(worker, &task->job, &helper, &result->reply, &task->replies, &result->error));
    result->signal = worker->death;
    return rc;
}

/* Each entry is looked at under the lock, or the core could be told of one that has been removed since. */
static int list_spool(struct keeper *keeper) {
    const struct source_dir *source = &keeper->source;
    struct core *core = keeper->core;
    g_autoptr(GPtrArray) names = WITHOUT_LOCK(keeper, spool_names(source));
    for (size_t i = 0; i < names->len && !keeper->is_stopping; i++) {
        const char *name = names->pdata[i];
        struct file_stat stat;
        if (spool_is_busy(core, name) || stat_in(source, source->spool_fd, name, &stat) < 0)
            continue;
        if (g_str_has_prefix(name, DOOMED_PREFIX)) {
            removal_resume(keeper, name);
        } else {
            struct spool_entry entry = spool_read_note(source, name, &core->scratch);
            core_found_in_spool(core, &entry, &stat);
        }
        keeper_pace(keeper, i);
    }
    return keeper->is_stopping ? -ECANCELED : 0;
}

static int tidy(struct keeper *keeper, const struct task *task) {
    bool has_users = !keeper->is_stopping;
    keeper_unlock(keeper);
    for (size_t i = 0; has_users && i < task->stale_paths->len; i++)
        keeper->filesystem.invalidate(keeper->filesystem.context, task->stale_paths->pdata[i]);
    for (size_t i = 0; i < task->trash->len; i++)
        spool_remove(&keeper->source, task->trash->pdata[i]);
    keeper_lock(keeper);
    return 0;
}

static int make_source_id(struct keeper *keeper, struct task *task, struct step_result *result) {
    g_autofree char *id = NULL;
    int rc = WITHOUT_LOCK(keeper, source_dir_part(&keeper->source, task->job.table, &id, &result->error));
    result->text = arena_strdup(&task->arena, id);
    return rc;
}

bool step_needs_worker(const struct keeper *keeper, const struct task *task) {
    return task->step == STEP_JOB || (task->step == STEP_TAKE && removal_needs_worker(keeper, &task->removal));
}

int step_perform(struct keeper *keeper, struct task *task, struct worker_link *worker) {
    struct step_result *result = &task->result;
    switch (task->step) {
    case STEP_JOB:
        return run_job(keeper, task, worker);
    case STEP_LIST:
        return list_for_core(keeper, &result->error);
    case STEP_LIST_SPOOL:
        return list_spool(keeper);
    case STEP_CHECKPOINT:
        return syncer_checkpoint(keeper, &result->error);
    case STEP_TAKE:
        return removal_perform(keeper, task, worker);
    case STEP_TIDY:
        return tidy(keeper, task);
    case STEP_NEW_SOURCE_ID:
        return make_source_id(keeper, task, result);
    default:
        keeper_yield(keeper);
        return 0;
    }
}
