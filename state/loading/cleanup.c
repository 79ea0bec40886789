#include "state/loading/cleanup.h"

#include "base/io.h"
#include "state/core/history.h"
#include "state/core/open_files.h"
#include "state/core/parts.h"
#include "state/intake/discovery.h"
#include "state/intake/markers.h"
#include "state/intake/observe.h"
#include "state/model/spool_entry.h"

enum {
    LEAST_PAUSE = G_TIME_SPAN_SECOND,
    LONGEST_PAUSE = 30 * G_TIME_SPAN_SECOND,
    MAX_FAILURES = 100, /* in one sweep */
};
#define UNSEEN_WRITERS_REST G_TIME_SPAN_HOUR

static const enum delivery_state swept[] = {STATE_LOADED, STATE_DUPLICATE, STATE_SPLIT};

struct sweep {
    struct task task;
    struct feed *feed;
    int64_t as_of; /* it takes all that was due by then */
    int64_t until; /* the greatest `due` of those */
    int failures;
    struct error problem;
};

static int take(struct core *core, struct sweep *sweep, struct removal removal) {
    struct task *task = &sweep->task;
    struct arena *arena = &task->arena;
    arena_reset(arena);
    task->removal = (struct removal){arena_strdup(arena, removal.id), arena_strdup(arena, removal.path),
                                     arena_strdup(arena, removal.spool_name), removal.file,
                                     arena_strdup(arena, sweep->feed->route->archive)};
    if (core->setup.is_bucket || (task->removal.archive && is_url(task->removal.archive)))
        task->job = source_job(core, core_route(core, removal.path).route->options, JOB_TAKE, arena);
    task->duty = DUTY_TAKE;
    task->patience = common_options(core)->worker_timeout;
    TRY(task_step(core, task, STEP_TAKE));
    if (task->result.doomed_name)
        spool_discard(core, task->result.doomed_name);
    if (!task->removal.spool_name && !core->setup.is_bucket)
        path_invalidate(core, task->removal.path);
    return 0;
}

static bool is_fault(int code) {
    return code < 0 && code != -ENOENT && code != ERR_NOT_AS_LOADED && code != ERR_IN_USE;
}

static int take_marker(struct core *core, struct sweep *sweep, const struct delivery *delivery) {
    struct file_stat file;
    const struct route *splitter = delivery->table ? NULL : core_route(core, delivery->path).splitter;
    const char *marker = marker_spent_by(core, splitter ? splitter : sweep->feed->route, delivery, &file);
    if (!marker)
        return 0;
    const char *id = arena_printf(&core->scratch, "%sm", delivery->id);
    int rc = take(core, sweep, (struct removal){.id = id, .path = marker, .file = file});
    if (rc == -ECANCELED)
        return rc;
    if (is_fault(rc))
        table_problem(core, sweep->feed->table, sweep->task.result.error.message);
    return 0;
}

static void record_taken(struct core *core, const struct sweep *sweep, struct delivery *delivery) {
    /* A listing that is under way may still tell of an object, and a file may have another name. */
    if (!sweep->task.removal.spool_name && sweep->task.removal.file.links < 2 && !core->setup.is_bucket)
        delivery->presence = PRESENCE_CLEANED;
    delivery_release_spool(core, delivery);
    delivery->due = 0;
    delivery->archive_time = core->clock.wall;
    delivery->move_location = sweep->task.result.text;
    delivery->cleanup_problem = NULL;
    delivery_save(core, delivery);
    core->status.cleaned_files++;
}

static void record_left(struct core *core, const struct sweep *sweep, struct delivery *delivery) {
    const struct step_result *result = &sweep->task.result;
    const char *path = sweep->task.removal.path;
    struct file_stat file;
    /* One that was renamed meanwhile is tried under its new name; the listing finds one that was renamed unseen. */
    bool gives_up = (result->code == -ENOENT || result->code == ERR_NOT_AS_LOADED) && g_str_equal(delivery->path, path);
    delivery->due = gives_up ? 0 : MAX(core->clock.now - sweep->feed->route->retention, 1) + 1;
    if (is_fault(result->code))
        delivery->cleanup_problem = result->error.message;
    delivery_save(core, delivery);
    if (result->code == ERR_NOT_AS_LOADED && core_has_file(core, path, &file))
        observe_file(core, path, &file);
}

static int take_file(struct core *core, struct sweep *sweep, struct delivery *delivery) {
    struct file_stat now;
    const char *spool_name = delivery_is_spooled(delivery) ? spool_name_of(delivery) : NULL;
    delivery->file.links = !spool_name && core_look(core, delivery->path, &now) == 0 ? now.links : 1;
    int rc = take(core, sweep, (struct removal){delivery->id, delivery->path, spool_name, delivery->file, NULL});
    if (rc == -ECANCELED)
        return rc;
    if (!delivery_get(core, delivery->number, delivery) || !delivery_is(delivery, STAGES_DONE) ||
        (rc < 0 && !delivery->due))
        return 0;
    if (rc == 0) {
        record_taken(core, sweep, delivery);
        return take_marker(core, sweep, delivery);
    }
    record_left(core, sweep, delivery);
    if (is_fault(rc) && sweep->failures++ == 0)
        sweep->problem = sweep->task.result.error;
    sweep->failures = rc == -ECOMM ? MAX_FAILURES : sweep->failures;
    return 0;
}

/* A writer that cannot be seen may only have stalled. True if the file is to be left for now. */
static bool holds_for_unseen_writer(struct core *core, const struct feed *feed, struct delivery *delivery) {
    int64_t until = delivery->file.changed + UNSEEN_WRITERS_REST;
    bool was_watched = core->setup.role == KEEPER_MOUNT && delivery->origin == ORIGIN_CLOSED;
    if (was_watched || core->setup.is_bucket || until <= core->clock.wall ||
        core_writers(core, delivery->path) != WRITERS_UNKNOWN)
        return false;
    delivery->due = MAX(core->clock.now + (until - core->clock.wall) - feed->route->retention, 1);
    delivery->cleanup_problem =
        "cannot tell whether it is still open, so clean-up waits until an hour after its last change";
    delivery_save(core, delivery);
    ledger_set_number(core->ledger, "cleanup_held_until",
                      MAX(until, ledger_number(core->ledger, "cleanup_held_until")));
    return true;
}

/* A copy is related to its original if a producer removes that in time, which it cannot do once clean-up has. */
static bool holds_for_copy(struct core *core, const struct feed *feed, struct delivery *delivery) {
    int64_t copied_at = open_files_last_copied(core, &delivery->file), settle = feed->route->options->settle;
    if (!copied_at || copied_at + settle <= core->clock.now)
        return false;
    delivery->due = MAX(copied_at + settle - feed->route->retention, 1);
    delivery_save(core, delivery);
    return true;
}

/* False if it has been taken off the agenda, or put off. */
static bool is_to_be_taken(struct core *core, const struct feed *feed, struct delivery *delivery) {
    bool is_spooled = delivery_is_spooled(delivery);
    if (delivery_is_part(delivery)) {
        part_clear(core, delivery);
        return false;
    }
    delivery->keep_source |= !feed->route->archive && history_lost_rows(core, delivery);
    if (!delivery_wants_cleanup(feed, delivery) || (is_spooled && !feed->route->archive) ||
        (!is_spooled && core_route(core, delivery->path).ignored && !delivery_is_released(delivery))) {
        delivery_release_spool(core, delivery);
        delivery->due = 0;
        delivery_save(core, delivery);
        return false;
    }
    return is_spooled || !(holds_for_unseen_writer(core, feed, delivery) || holds_for_copy(core, feed, delivery));
}

static int run(struct core *core, struct task *task) {
    struct sweep *sweep = (struct sweep *)task;
    const struct feed *feed = sweep->feed;
    struct delivery delivery;
    for (size_t i = 0; i < G_N_ELEMENTS(swept); i++) {
        struct agenda agenda = {swept[i], feed->row.number, .until = sweep->until};
        while (!feed->table->row.paused && !feed->table->rebuild && sweep->failures < MAX_FAILURES &&
               ledger_next(core->ledger, &agenda, &delivery, &core->scratch))
            TRY(is_to_be_taken(core, feed, &delivery) ? take_file(core, sweep, &delivery) : task_pace(core, task));
    }
    return 0;
}

static void note_sweep(struct core *core, struct feed *feed, const char *problem) {
    if (problem && !feed->clean_failures)
        table_problem(core, feed->table, problem);
    feed->clean_failures = problem ? feed->clean_failures + 1 : 0;
    if (!problem && !ledger_text(core->ledger, "cleanup_problem", &core->scratch))
        return;
    bool any = false;
    FOR_EACH_FEED(other, core)
    any |= other->clean_failures > 0;
    if (problem || !any)
        ledger_set_text(core->ledger, "cleanup_problem", problem);
}

static int64_t next_due(struct core *core, const struct feed *feed) {
    int64_t next = NEVER;
    for (size_t i = 0; i < G_N_ELEMENTS(swept); i++) {
        int64_t due = ledger_first_due(core->ledger, swept[i], feed->row.number);
        next = due ? MIN(next, due + feed->route->retention) : next;
    }
    return next;
}

static void finish(struct core *core, struct task *task, int code, G_GNUC_UNUSED const struct error *err) {
    struct sweep *sweep = (struct sweep *)task;
    struct feed *feed = sweep->feed;
    note_sweep(core, feed, sweep->failures ? sweep->problem.message : NULL);
    int64_t pause = MIN((int64_t)LEAST_PAUSE << MIN(MAX(feed->clean_failures - 1, 0), 10), LONGEST_PAUSE);
    feed->clean_at =
        code < 0 ? 0
                 : MIN(sweep->failures ? NEVER : feed->clean_at, MAX(next_due(core, feed), core->clock.now + pause));
    feed->swept_at = code < 0 ? feed->swept_at : sweep->as_of;
    feed->is_being_cleaned = false;
}

static struct task *sweep_task(struct core *core, struct feed *feed) {
    static const struct task_type type = {run, .finish = finish};
    struct sweep *sweep = task_new(core, sizeof *sweep, &type);
    sweep->feed = feed;
    sweep->as_of = feed->table->synced_at;
    /* Only what was committed before the table was looked at. */
    sweep->until = MAX(MIN(core->clock.now - feed->route->retention, feed->table->synced_at), 1);
    feed->clean_at = NEVER;
    feed->sync_asked_at = 0;
    feed->is_being_cleaned = true;
    return &sweep->task;
}

static struct task *tend(struct core *core, struct feed *feed) {
    struct table *table = feed->table;
    int64_t now = core->clock.now;
    if (feed->is_being_cleaned || table->rebuild)
        return NULL;
    if (feed->clean_at <= now && next_due(core, feed) > now) {
        if ((feed->clean_at = next_due(core, feed)) == NEVER)
            note_sweep(core, feed, NULL);
        feed->sync_asked_at = 0;
        feed->swept_at = now;
    }
    if (!core_has_come(core, feed->clean_at))
        return NULL;
    if (!feed->sync_asked_at) {
        feed->sync_asked_at = now;
        table_want_sync(core, table);
    }
    return table->sync >= SYNC_WANTED && table->synced_at >= feed->sync_asked_at ? sweep_task(core, feed) : NULL;
}

struct task *cleanup_next_task(struct core *core) {
    struct task *task = NULL;
    FOR_EACH_FEED(feed, core)
    if ((task = tend(core, feed)))
        break;
    return task;
}

const char *core_doomed_file(struct core *core, const char *id) {
    struct delivery delivery;
    if (!delivery_get(core, delivery_number_of(id), &delivery))
        return NULL;
    bool is_marker = !g_str_equal(id, delivery.id);
    return is_marker || delivery.archive_time ? "" : delivery.path;
}
