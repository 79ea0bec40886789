#include "state/loading/split.h"

#include "state/core/history.h"
#include "state/intake/discovery.h"
#include "state/intake/readiness.h"
#include "state/loading/batch.h"
#include "state/loading/containers.h"
#include "state/loading/outcomes.h"
#include "state/model/keys.h"
#include "state/model/log_names.h"

enum { STRIKES = 3, MAX_FAILURES = 5, FIRST_BACKOFF = 50 * G_TIME_SPAN_MILLISECOND, MAX_DOUBLINGS = 9 };
#define STAGES_UNSPLIT (STAGES(READY) | STAGES(AWAITS_SUCCESSOR))
#define BYTES_AT_ONCE (INT64_C(256) << 20)

struct split {
    struct task task;
    struct claim *claims; /* one for each input */
};

static void add_part(struct core *core, const struct delivery *container, const struct found_object *found) {
    struct file_stat file = {.inode = container->file.inode ? key_of_part(container->file.inode, found->path) : 0,
                             .born = container->file.born,
                             .size = found->size,
                             .modified = container->file.modified,
                             .changed = container->file.changed};
    const char *path = part_path_in(core, container, found->path);
    struct delivery part = delivery_new(core, path, &file, container->origin);
    part.container = container->number;
    part.part = found->path;
    part.storage = STORAGE_CONTAINER;
    part.presence = container->presence;
    part.change = container->change == CHANGE_APPENDED ? CHANGE_UNKNOWN : container->change;
    part.doubt = container->doubt == DOUBT_MENDED ? DOUBT_MENDED : DOUBT_NONE;
    part.writer = container->writer;
    part.discovery_time = container->discovery_time;
    part.close_time = container->close_time;
    part.source = container->source;
    readiness_assess(core, &part, OCCASION_ANY);
    part.order = container->order == ORDER_ADOPT && part.stage == STAGE_READY ? ORDER_ADOPT : ORDER_NONE;
    delivery_save(core, &part);
    core->splitting.last_part = part.number;
    /* The file that has taken its container's path was split first, but is the later version. */
    struct delivery successor;
    if (part.presence != PRESENCE_CURRENT &&
        ledger_last_at(core->ledger, path, (struct search){STAGES(READY), part.number, 0}, &successor,
                       &core->scratch) &&
        successor.presence == PRESENCE_CURRENT && !delivery_claimed(core, successor.number))
        delivery_renumber(core, &successor);
}

/* With no section for any of its parts, it is a file like any other. */
static void keep_whole(struct core *core, struct delivery *container, const struct found_object *parts, size_t count) {
    struct decision decision = routing_decide_whole(core->routing, container->path, &core->scratch);
    struct error err;
    if (decision.ignored && !delivery_is_forced(container))
        delivery_move(core, container, STAGE_NO_FORMAT,
                      count ? arena_printf(&core->scratch, "no section's `path` matches a part of it, such as %s/%s",
                                           container->path, parts->path)
                            : "it has no parts, and no section's `path` matches the file itself");
    else if (readiness_route(core, container, decision.route, &err) < 0)
        delivery_move(core, container, STAGE_UNROUTABLE, err.message);
    else
        delivery_save(core, container);
}

static void divide(struct core *core, struct delivery *container, const struct found_object *parts, size_t count) {
    bool has_section = false;
    for (size_t i = 0; i < count && !has_section; i++)
        has_section = routing_takes_part(core->routing, container->path, parts[i].path, &core->scratch);
    container->processed_time = core->clock.wall;
    if (!has_section) {
        keep_whole(core, container, parts, count);
        return;
    }
    container_let_go(core, container);
    delivery_move(core, container, STAGE_SPLIT, NULL);
    for (size_t i = 0; i < count; i++)
        add_part(core, container, &parts[i]);
}

static int take_parts(struct core *core, struct split *split, struct reply reply) {
    struct task *task = &split->task;
    for (size_t i = 0, next_part = 0; i < task->job.input_count; next_part += reply.outcomes[i++].rows) {
        const struct outcome *outcome = &reply.outcomes[i];
        const char *path = task->job.inputs[i].path;
        struct claim *claim = &split->claims[i];
        struct delivery container;
        delivery_unclaim(core, claim);
        if (delivery_get(core, claim->number, &container) && container.stage == STAGE_READY && !container.feed) {
            if (claim->disturbed || !g_str_equal(path, container.path))
                delivery_save(core, &container);
            else if (outcome->kind == OUTCOME_LOADED)
                divide(core, &container, reply.objects + next_part, outcome->rows);
            else
                outcome_refuse(core, &container, outcome, path);
        }
        task->paces += outcome->rows;
        TRY(i + 1 < task->job.input_count ? task_pace(core, task) : 0);
    }
    return 0;
}

/* After a worker's death the suspects go one at a time. */
static int blame(struct core *core, const struct split *split) {
    struct splitting *splitting = &core->splitting;
    size_t count = split->task.job.input_count;
    struct delivery container;
    splitting->suspects = MAX(splitting->suspects, count);
    if (count > 1 || ++splitting->strikes < STRIKES || !delivery_get(core, split->claims->number, &container) ||
        container.stage != STAGE_READY)
        return 0;
    const char *reason =
        arena_printf(&core->scratch, "each time that this file was read, %s", split->task.result.error.message);
    outcome_refuse(core, &container, &(struct outcome){.kind = OUTCOME_FAILED, .reason = reason}, container.path);
    splitting->suspects = splitting->strikes = 0;
    return 0;
}

static bool is_still_to_split(struct core *core, const struct delivery *other) {
    return !other->feed && delivery_is(other, STAGES_UNSPLIT) && !delivery_claimed(core, other->number);
}

/* G1 for its parts, which cannot wait for those that are not known yet. */
static bool waits_for_earlier(struct core *core, const struct delivery *container) {
    struct delivery origin = *container, earlier;
    if (history_older_copy(core, container, path_stem(container->path, &core->scratch), &earlier) &&
        earlier.stage == STAGE_SETTLING)
        return true;
    for (int i = 0; i == 0 || (i <= MAX_COPIES_OF_COPIES && delivery_get(core, origin.source, &origin)); i++) {
        struct search search = {STAGES_UNSPLIT, MIN(origin.number + 1, container->number), 0};
        if ((history_last_named(core, path_stem(origin.path, &core->scratch), search, &earlier) &&
             is_still_to_split(core, &earlier)) ||
            (history_last_of_file(core, &origin, search, &earlier) && is_still_to_split(core, &earlier)))
            return true;
    }
    return false;
}

static void gather(struct core *core, struct split *split) {
    struct task *task = &split->task;
    struct agenda agenda = {.state = STATE_READY};
    struct delivery container;
    core->splitting.has_deferred = false;
    size_t most = core->splitting.suspects ? 1 : core_slice(core), count = 0;
    struct job_input *inputs = arena_alloc(&task->arena, most * sizeof *inputs);
    split->claims = arena_alloc(&task->arena, most * sizeof *split->claims);
    for (int64_t bytes = 0;
         count < most && bytes < BYTES_AT_ONCE && ledger_next(core->ledger, &agenda, &container, &core->scratch);) {
        if ((core->schedule.adopting && container.order != ORDER_ADOPT) || !batch_may_read(core, &container))
            continue;
        if (waits_for_earlier(core, &container)) {
            core->splitting.has_deferred = true;
            continue;
        }
        if (count == 0)
            task->job = source_job(core, core_route(core, container.path).route->options, JOB_SPLIT, &task->arena);
        inputs[count] = batch_container_input(core, &container, &task->arena);
        split->claims[count].number = container.number;
        delivery_claim(core, &split->claims[count++]);
        bytes += container.file.size;
    }
    task->job.inputs = inputs;
    task->job.input_count = count;
    core->splitting.has_ready = count > 0;
}

static int run(struct core *core, struct task *task) {
    struct split *split = (struct split *)task;
    gather(core, split);
    if (task->job.input_count == 0)
        return 0;
    int rc = task_job(core, task, DUTY_LOAD);
    if (rc < 0)
        return rc == -EOWNERDEAD ? blame(core, split) : rc;
    struct reply reply = task->result.reply;
    uint64_t parts = 0;
    for (size_t i = 0; i < reply.outcome_count; i++)
        parts += MIN((uint64_t)reply.outcomes[i].rows, UINT32_MAX);
    if (reply.outcome_count != task->job.input_count || parts != reply.object_count)
        return error_set(&task->result.error, -EPROTO, "the worker did not answer for every file");
    core->splitting.strikes = 0;
    core->splitting.suspects -= core->splitting.suspects > 0;
    core->schedule.holds_back++;
    rc = take_parts(core, split, reply);
    core->schedule.holds_back--;
    return rc;
}

static void finish(struct core *core, struct task *task, int code, const struct error *err) {
    struct split *split = (struct split *)task;
    struct splitting *splitting = &core->splitting;
    for (size_t i = 0; i < task->job.input_count; i++)
        delivery_unclaim(core, &split->claims[i]);
    splitting->is_running = false;
    splitting->has_ready |= code < 0;
    if (code == -ECANCELED)
        return;
    splitting->failures = code < 0 ? splitting->failures + 1 : 0;
    if (code < 0) {
        error_set(&splitting->error, code, "cannot split files into their parts: %s", err->message);
        splitting->retry_at = core->clock.now + ((int64_t)FIRST_BACKOFF << MIN(splitting->failures, MAX_DOUBLINGS));
    }
    if (splitting->failures == 1)
        core_problem(core, splitting->error.message);
    if (code < 0 || ledger_text(core->ledger, "split_problem", &core->scratch))
        ledger_set_text(core->ledger, "split_problem", code < 0 ? splitting->error.message : NULL);
}

static bool find_input(struct core *core, struct task *task, size_t input, struct delivery *delivery) {
    return delivery_get(core, ((struct split *)task)->claims[input].number, delivery);
}

struct task *split_next_task(struct core *core) {
    static const struct task_type type = {run, finish, .find_input = find_input};
    struct splitting *splitting = &core->splitting;
    if (!splitting->has_ready || splitting->is_running || core->setup.dry_run || core->schedule.holds_back ||
        !core_has_come(core, splitting->retry_at))
        return NULL;
    splitting->is_running = true;
    return task_new(core, sizeof(struct split), &type);
}

int split_problem(const struct core *core, struct error *err) {
    bool has_failed = core_is_single_run(core) && core->splitting.failures >= MAX_FAILURES;
    return has_failed ? error_set(err, -EIO, "%s", core->splitting.error.message) : 0;
}
