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
    struct agenda agenda;
    size_t queue;   /* of `swept` */
    int64_t as_of;  /* it takes all that was due by then */
    int64_t number; /* of the delivery that is being taken */
    int failures;
    struct error problem;
};

static continuation sweep_on;

static int take(struct core *core, struct sweep *sweep, struct removal removal, continuation *next) {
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
    return task_perform(task, STEP_TAKE, next);
}

static bool is_fault(int code) {
    return code < 0 && code != -ENOENT && code != ERR_NOT_AS_LOADED && code != ERR_IN_USE;
}

static void note_departure(struct core *core, const struct removal *removal, const struct step_result *result) {
    if (result->doomed_name)
        spool_discard(core, result->doomed_name);
    if (!removal->spool_name && !core->setup.is_bucket)
        path_invalidate(core, removal->path);
}

static int end_marker(struct core *core, struct task *task, struct step_result *result) {
    if (result->code == 0)
        note_departure(core, &task->removal, result);
    if (is_fault(result->code))
        table_problem(core, ((struct sweep *)task)->feed->table, result->error.message);
    return sweep_on(core, task, result);
}

static int record_taken(struct core *core, struct sweep *sweep, struct delivery *delivery, struct step_result *result) {
    /* A listing that is under way may still tell of an object, and a file may have another name. */
    if (!sweep->task.removal.spool_name && sweep->task.removal.file.links < 2 && !core->setup.is_bucket)
        delivery->presence = PRESENCE_CLEANED;
    delivery_release_spool(core, delivery);
    delivery->due = 0;
    delivery->archive_time = core->clock.wall;
    delivery->move_location = result->text;
    delivery->cleanup_problem = NULL;
    delivery_save(core, delivery);
    core->status.cleaned_files++;
    struct file_stat file;
    const struct route *splitter = delivery->table ? NULL : core_route(core, delivery->path).splitter;
    const char *marker = marker_spent_by(core, splitter ? splitter : sweep->feed->route, delivery, &file);
    if (!marker)
        return sweep_on(core, &sweep->task, result);
    const char *id = arena_printf(&core->scratch, "%sm", delivery->id);
    return take(core, sweep, (struct removal){.id = id, .path = marker, .file = file}, end_marker);
}

static void record_left(struct core *core, struct sweep *sweep, struct delivery *delivery,
                        const struct step_result *result) {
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

static int end_file(struct core *core, struct task *task, struct step_result *result) {
    struct sweep *sweep = (struct sweep *)task;
    struct delivery delivery;
    if (result->code == 0)
        note_departure(core, &task->removal, result);
    if (!delivery_get(core, sweep->number, &delivery) || !delivery_is(&delivery, STAGES_DONE) ||
        (result->code < 0 && !delivery.due))
        return sweep_on(core, task, result);
    if (result->code == 0)
        return record_taken(core, sweep, &delivery, result);
    record_left(core, sweep, &delivery, result);
    if (is_fault(result->code) && sweep->failures++ == 0)
        sweep->problem = result->error;
    sweep->failures = result->code == -ECOMM ? MAX_FAILURES : sweep->failures;
    return sweep_on(core, task, result);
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

static int sweep_on(struct core *core, struct task *task, G_GNUC_UNUSED struct step_result *result) {
    struct sweep *sweep = (struct sweep *)task;
    const struct table *table = sweep->feed->table;
    struct delivery delivery;
    for (int budget = core_slice(core); budget > 0; budget--) {
        if (table->row.paused || table->rebuild || sweep->failures >= MAX_FAILURES)
            return 0;
        if (!ledger_next(core->ledger, &sweep->agenda, &delivery, &core->scratch)) {
            if (++sweep->queue == G_N_ELEMENTS(swept))
                return 0;
            sweep->agenda = (struct agenda){swept[sweep->queue], sweep->agenda.queue, sweep->agenda.until, 0, 0};
        } else if (is_to_be_taken(core, sweep->feed, &delivery)) {
            struct file_stat now;
            bool is_spooled = delivery_is_spooled(&delivery);
            delivery.file.links = !is_spooled && core_look(core, delivery.path, &now) == 0 ? now.links : 1;
            sweep->number = delivery.number;
            struct removal removal = {delivery.id, delivery.path, is_spooled ? spool_name_of(&delivery) : NULL,
                                      delivery.file, NULL};
            return take(core, sweep, removal, end_file);
        }
    }
    return task_yield(task, sweep_on);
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
    static const struct task_type type = {.finish = finish};
    struct sweep *sweep = task_new(core, sizeof *sweep, &type, sweep_on);
    sweep->feed = feed;
    sweep->as_of = feed->table->synced_at;
    /* Only what was committed before the table was looked at. */
    int64_t until = MIN(core->clock.now - feed->route->retention, feed->table->synced_at);
    sweep->agenda = (struct agenda){.state = STATE_LOADED, .queue = feed->row.number, .until = MAX(until, 1)};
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
