/* T1. A table has one task at a time that syncs or loads it.
 * T2. So many tables are at work at once, on disk and in buckets each. One whose worker has fallen silent no longer
 *     counts, so any number of stuck tables hold up no other for long. */
#include "state/dispatch/dispatch.h"

#include "base/io.h"
#include "state/dispatch/core.h"
#include "state/intake/discovery.h"
#include "state/intake/observe.h"
#include "state/intake/timers.h"
#include "state/loading/batch.h"
#include "state/loading/cleanup.h"
#include "state/loading/outcomes.h"
#include "state/loading/rebuild.h"
#include "state/loading/replay.h"
#include "state/loading/split.h"

enum {
    MAX_TABLES_AT_WORK = 6,
    STUCK_AFTER = G_TIME_SPAN_SECOND,
    WORTH_A_WORKER = 100 * G_TIME_SPAN_MILLISECOND, /* how long a table waits before one more worker is started */
    TIMERS_REST = 2 * G_TIME_SPAN_MILLISECOND,      /* so that a burst of closes shares a transaction */
    MOVES_HOLD_BACK = 200 * G_TIME_SPAN_MILLISECOND,
    PUBLISH_AGAIN_AFTER = 10 * G_TIME_SPAN_SECOND,
};

struct dispatch {
    bool runs_timers, runs_moves, runs_maintenance;
    int64_t timers_rested_at;
    int64_t moves_began, listed_before_moves;
    int64_t last_maintained; /* a table's number */
};

struct dispatch *dispatch_new(void) {
    return g_new0(struct dispatch, 1);
}

static void finish_timers(struct core *core, struct task *task, int code, G_GNUC_UNUSED const struct error *err) {
    struct dispatch *dispatch = core->dispatch;
    dispatch->runs_timers = false;
    /* The longer it took, the more there was to do, and the longer the next burst may gather. */
    dispatch->timers_rested_at =
        core->clock.now +
        (code < 0 ? G_TIME_SPAN_SECOND : CLAMP(20 * (core->clock.now - task->began), TIMERS_REST, 10 * TIMERS_REST));
    if (code < 0)
        core_timers_at(core, 0);
    core->schedule.holds_back--;
    feeds_offer_deferred(core);
}

static struct task *next_timers(struct core *core) {
    static const struct task_type type = {timers_run, .finish = finish_timers};
    struct dispatch *dispatch = core->dispatch;
    if (dispatch->runs_timers || !core_has_come(core, MAX(core->schedule.timers_at, dispatch->timers_rested_at)))
        return NULL;
    dispatch->runs_timers = true;
    core->schedule.holds_back++;
    return task_new(core, sizeof(struct task), &type);
}

static int follow_moves(struct core *core, struct task *task) {
    for (moves_advance(core); moves_pending(core); moves_advance(core))
        TRY(task_step(core, task, STEP_YIELD));
    return 0;
}

static void finish_moves(struct core *core, G_GNUC_UNUSED struct task *task, G_GNUC_UNUSED int code,
                         G_GNUC_UNUSED const struct error *err) {
    core->dispatch->runs_moves = false;
    /* A listing that ran meanwhile could not tell which files had gone. */
    if (core->status.listing || core->schedule.listed_from != core->dispatch->listed_before_moves)
        core_relist(core);
}

static struct task *next_moves(struct core *core) {
    static const struct task_type type = {follow_moves, .finish = finish_moves};
    if (core->dispatch->runs_moves || !moves_pending(core))
        return NULL;
    core->dispatch->runs_moves = true;
    core->dispatch->moves_began = core->clock.now;
    core->dispatch->listed_before_moves = core->schedule.listed_from;
    return task_new(core, sizeof(struct task), &type);
}

static void finish_tidying(struct core *core, struct task *task, G_GNUC_UNUSED int code,
                           G_GNUC_UNUSED const struct error *err) {
    for (size_t i = 0; i < task->trash->len; i++)
        spool_set_busy(core, task->trash->pdata[i], false);
    g_ptr_array_unref(task->trash);
    g_ptr_array_unref(task->stale_paths);
    core->schedule.is_tidying = false;
}

static struct task *next_tidying(struct core *core) {
    static const struct task_type type = {.finish = finish_tidying};
    if (core->schedule.is_tidying || !deliveries_have_errands(core))
        return NULL;
    struct task *task = task_new(core, sizeof *task, &type);
    deliveries_take_errands(core, &task->trash, &task->stale_paths);
    core->schedule.is_tidying = true;
    task->step = STEP_TIDY; /* at once, so that it is done even while the ledger fails */
    return task;
}

static int maintain(struct core *core, struct task *task) {
    task->job = table_job(core, task->table, NULL, JOB_MAINTAIN, &task->arena);
    TRY(task_job(core, task, DUTY_MAINTAIN));
    outcome_note_catalog(core, task->table, &task->table->publishing_failed, task->result.reply.table.catalog_problem);
    return 0;
}

static void finish_maintenance(struct core *core, struct task *task, int code, const struct error *err) {
    struct table *table = task->table;
    bool has_failed = code < 0 && code != -ECANCELED && code != -ESTALE;
    if (has_failed && !table->maintenance_failed)
        table_problem(core, table,
                      arena_printf(&core->scratch, "maintenance failed, and will be tried again: %s", err->message));
    table->maintenance_failed = has_failed;
    table->in_maintenance = core->dispatch->runs_maintenance = false;
    if (table->publishing_failed)
        table->maintain_at = MIN(table->maintain_at, core->clock.now + PUBLISH_AGAIN_AFTER);
}

static struct task *next_maintenance(struct core *core) {
    static const struct task_type type = {maintain, .finish = finish_maintenance};
    struct dispatch *dispatch = core->dispatch;
    struct table *chosen = NULL;
    /* The tables take turns. */
    FOR_EACH_TABLE(table, core)
    if (!dispatch->runs_maintenance && core_has_come(core, table->maintain_at) &&
        (!chosen || (chosen->row.number <= dispatch->last_maintained && table->row.number > dispatch->last_maintained)))
        chosen = table;
    if (!chosen)
        return NULL;
    struct task *task = task_new(core, sizeof *task, &type);
    task->table = chosen;
    chosen->maintain_at = NEVER;
    chosen->in_maintenance = dispatch->runs_maintenance = true;
    dispatch->last_maintained = chosen->row.number;
    return task;
}

/* When a feed's next batch may begin. */
static int64_t feed_due(const struct core *core, const struct feed *feed) {
    const struct schedule *schedule = &core->schedule;
    bool is_hurried = schedule->waiters > schedule->settling_waiters;
    bool is_one_load = core->setup.role == KEEPER_LOAD;
    /* What is being made ready at this moment belongs in the same commit. */
    bool has_more_coming =
        schedule->holds_back || (is_one_load && !core->setup.on_request && (!schedule->listed_from || !is_hurried));
    if (core->setup.dry_run || !feed->has_ready || (has_more_coming && !feed_is_full(feed)))
        return NEVER;
    int64_t due = is_hurried || is_one_load                ? 0
                  : feed->route->trigger == TRIGGER_MANUAL ? NEVER
                                                           : feed->table->next_commit_at;
    due = MAX(due, tables_recalled_by(core));
    return core->dispatch->runs_moves ? MAX(due, core->dispatch->moves_began + MOVES_HOLD_BACK) : due;
}

struct choice {
    struct table *table;
    struct feed *feed;
    int at_work[2]; /* by whether they are in a bucket */
    bool has_idle_worker;
};

static bool goes_first(const struct table *table, const struct feed *feed, const struct choice *choice) {
    const struct table *other = choice->table;
    if (!other || (table->failures > 0) != (other->failures > 0))
        return !other || other->failures > 0;
    if (table == other)
        return !feed || (choice->feed && feed->served_at < choice->feed->served_at);
    return table->runnable_since < other->runnable_since;
}

static bool is_being_cleaned(const struct table *table) {
    FOR_EACH_FEED_OF(feed, table)
    if (feed->is_being_cleaned)
        return true;
    return false;
}

static void consider(struct core *core, struct table *table, struct feed *feed, int64_t due, struct choice *choice) {
    if (table->task || (table->rebuild && is_being_cleaned(table)) || !core_has_come(core, MAX(due, table->retry_at)))
        return;
    table->runnable_since = table->runnable_since ? table->runnable_since : core->clock.now;
    bool needs_worker = !choice->has_idle_worker && choice->at_work[0] + choice->at_work[1] > 0;
    if (choice->at_work[is_url(table->row.location)] >= MAX_TABLES_AT_WORK ||
        (needs_worker && !core_has_come(core, table->runnable_since + WORTH_A_WORKER)) ||
        !goes_first(table, feed, choice))
        return;
    choice->table = table;
    choice->feed = feed;
}

static struct task *next_for_table(struct core *core, bool has_idle_worker) {
    struct choice choice = {.has_idle_worker = has_idle_worker};
    FOR_EACH_TABLE(table, core)
    if (table->task && !core_has_come(core, table->task->heard_at + STUCK_AFTER))
        choice.at_work[is_url(table->row.location)]++;
    FOR_EACH_FEED(feed, core)
    consider(core, feed->table, feed, feed_due(core, feed), &choice);
    FOR_EACH_TABLE(table, core)
    if (table->is_wanted || table->rebuild ||
        (!core->setup.dry_run && (table->retraction || (table->row.carried && !core->setup.on_request))))
        consider(core, table, NULL, 0, &choice);
    struct table *table = choice.table;
    if (!table)
        return NULL;
    /* A table keeps its place in the line until its batch has had its turn. */
    if (table->sync != SYNC_DONE || table->is_wanted) {
        table->task = sync_task(core, table);
        table->runnable_since = table->failures || !choice.feed ? 0 : table->runnable_since;
        return table->task;
    }
    table->runnable_since = 0;
    if (table->rebuild && !table->row.carried)
        return table->task = rebuild_task(core, table);
    return table->task = batch_task(core, table, table->retraction || table->row.carried ? NULL : choice.feed);
}

struct task *core_next_task(struct core *core, struct moment now, bool has_idle_worker) {
    core_begin(core, now);
    core->schedule.wake_at = NEVER;
    /* No task does this, since it has to go on while the ledger fails. */
    if (journal_beat(core))
        core_wake_at(core, core->clock.now + JOURNAL_HEARTBEAT);
    bool is_sound = !core->trust.needs_repair;
    struct task *task = next_tidying(core);
    task = task ? task : next_timers(core);
    task = task ? task : discovery_next_listing(core);
    task = task || !is_sound ? task : next_moves(core);
    task = task || !is_sound ? task : cleanup_next_task(core);
    task = task || !is_sound ? task : split_next_task(core);
    task = task || !is_sound ? task : next_for_table(core, has_idle_worker);
    task = task || !is_sound ? task : next_maintenance(core);
    task = task ? task : discovery_next_events(core);
    if (task)
        core_wake_at(core, 0);
    return task;
}
