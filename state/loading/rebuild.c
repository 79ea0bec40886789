#include "state/loading/rebuild.h"

#include "state/core/open_files.h"
#include "state/loading/batch.h"
#include "state/loading/outcomes.h"
#include "state/loading/rebuild_plan.h"

#include <inttypes.h>

struct rebuilding {
    struct task task;
    struct rebuild *order;
    struct rebuild_plan plan;
    struct outcome *readings; /* one for each stretch */
    int64_t only_stretch;     /* that is read; -1 for all */
    GArray *removals, *records;
    bool has_merged, has_displaced; /* some of the table's loads did that to earlier rows */
    bool has_committed;             /* or has tried to */
    int64_t current_snapshot;       /* the load whose rows are all that the table has, or 0 */
    int64_t unread_bytes;

    /* The stretches that are being read, which share their options and their store. */
    struct arena memory;
    GArray *inputs, *holders, *members; /* struct job_input, struct delivery, and indexes of stretches */
    struct options *options;
    const struct feed *feed;
    const char *archive;
    int64_t bytes, read_bytes;

    struct commit_figures figures;
};

static struct stretch *stretch_at(const struct rebuilding *work, int64_t index) {
    return &g_array_index(work->plan.stretches, struct stretch, index);
}

static bool is_read(const struct rebuilding *work, int64_t stretch) {
    return stretch >= 0 && (work->only_stretch < 0 || stretch == work->only_stretch);
}

static void report(const struct rebuilding *work, const struct delivery *load, const char *text) {
    request_report(work->order->request, load ? load->id : NULL, load ? load->path : NULL, text);
}

static void report_obstacle(struct rebuilding *work, const struct delivery *load, const char *text) {
    work->order->obstacles++;
    report(work, load, text);
}

/* Its section's, then those that an operator once gave the delivery, then those of the request. */
static int use_options_of(struct rebuilding *work, const struct feed *feed, struct error *err) {
    const struct config *config = work->order->config;
    const struct options *options = config->common;
    for (size_t i = 0; i < config->section_count; i++)
        options = g_str_equal(config->sections[i].name, feed->row.section) ? config->sections[i].options : options;
    g_clear_pointer(&work->options, options_free);
    work->feed = feed;
    TRY(options_with(options, feed->row.extra, &work->options, err));
    for (const char *const *setting = work->order->request->settings; setting && *setting; setting++)
        TRY(options_assign(work->options, *setting, err));
    return 0;
}

static const struct feed *feed_of(struct core *core, const struct rebuilding *work, const struct delivery *load) {
    const struct feed *feed = feed_numbered(core, load->feed);
    return feed && *feed->row.extra
               ? feed
               : feed_for_section(core, work->task.table, core_route(core, load->path).route->section);
}

static struct job *next_job(struct core *core, struct rebuilding *work, enum job_kind kind, enum draft_step step) {
    struct job *job = &work->task.job;
    *job = table_job(core, work->task.table, NULL, kind, &work->memory);
    job_copy_settings(job, work->options->settings, &work->memory);
    job->draft_step = step;
    job->dry_run = work->order->request->dry_run;
    if (step == DRAFT_BEGINS || kind == JOB_COMMIT) {
        job->removal_count = work->removals->len;
        job->removals = (struct removed_delivery *)work->removals->data;
    }
    return job;
}

static int run_job(struct core *core, struct rebuilding *work) {
    int rc = task_job(core, &work->task, DUTY_LOAD);
    struct error *err = &work->task.result.error, cause = *err;
    struct delivery load = {.path = work->task.table->row.name};
    size_t blamed = (size_t)work->task.result.reply.input;
    if (rc == -ESTALE)
        return error_set(err, rc, "%s; nothing was changed, so run this again", cause.message);
    if (rc != ERR_DELETED_ROWS)
        return rc;
    if (blamed < work->removals->len)
        delivery_get(core, delivery_number_of(g_array_index(work->removals, struct removed_delivery, blamed).id),
                     &load);
    return error_set(err, rc, "%s: %s. A rebuild could undo that; if that is meant, add --restore-deleted", load.path,
                     cause.message);
}

static int apply(struct core *core, struct rebuilding *work, struct table_state state) {
    for (size_t i = 0; i < work->records->len; i++) {
        const struct outcome *record = &g_array_index(work->records, struct outcome, i);
        struct delivery load;
        if (delivery_get(core, delivery_number_of(record->id), &load)) {
            outcome_restate(core, &load, record);
            delivery_note(core, &load, "rebuild",
                          arena_printf(&core->scratch, "by %s", work->order->request->operator_name));
        }
        TRY(task_pace(core, &work->task));
    }
    work->figures.version = state.version;
    work->figures.time = core->clock.wall;
    work->figures.duration = core->clock.now - work->task.began;
    outcome_settle_table(core, work->task.table, &state, true);
    outcome_announce_commit(core, work->task.table, &work->figures);
    report(work, NULL,
           arena_printf(&core->scratch, "Rebuilt %s from %" PRId64 " file%s, as version %" PRId64 ".",
                        work->task.table->row.name, work->figures.files, work->figures.files == 1 ? "" : "s",
                        state.version));
    return 0;
}

static int visit_links(struct core *core, struct rebuilding *work,
                       void (*visit)(struct core *, struct rebuilding *, const struct link *)) {
    for (size_t i = 0; i < work->plan.links->len; i++) {
        visit(core, work, &g_array_index(work->plan.links, struct link, i));
        TRY(task_pace(core, &work->task));
    }
    return 0;
}

/* Its rows go to its last load, and whatever repeats that one is read like it from now on. */
static void add_record(struct core *core, struct rebuilding *work, const struct link *link) {
    struct delivery load;
    if (!is_read(work, link->stretch) || !ledger_get(core->ledger, link->number, &load, &work->task.arena))
        return;
    const struct stretch *stretch = stretch_at(work, link->stretch);
    const struct outcome *read = &work->readings[link->stretch];
    struct outcome record = batch_record_of(core, &load),
                   counted = link->number == stretch->last ? *read : (struct outcome){0};
    record.effect = read->effect;
    record.rows = counted.rows;
    record.rescued_rows = counted.rescued_rows;
    record.corrupt_rows = counted.corrupt_rows;
    record.dropped_rows = counted.dropped_rows;
    record.rescued_columns = counted.rescued_columns;
    record.keep_source |= read->keep_source;
    if (link->content_size == stretch->content_size) {
        record.dialect = load.stage == STAGE_LOADED ? read->dialect : NULL;
        record.mark.next_row_index = read->mark.next_row_index;
        record.mark.header = read->mark.header;
        record.mark.sample = read->mark.sample;
    }
    g_array_append_val(work->records, record);
}

static int commit(struct core *core, struct rebuilding *work) {
    TRY(visit_links(core, work, add_record));
    struct job *job = next_job(core, work, JOB_COMMIT, DRAFT_GOES_ON);
    job->batch = table_next_batch(core, work->task.table);
    job->record_count = work->records->len;
    job->records = (struct outcome *)work->records->data;
    job->may_not_grow = work->has_merged && !work->order->request->restores_deleted;
    work->has_committed = true;
    TRY(run_job(core, work));
    return apply(core, work, work->task.result.reply.table);
}

static const char *copy_text(struct rebuilding *work, const char *text) {
    return arena_strdup(&work->task.arena, text);
}

static void keep_outcome(struct core *core, struct rebuilding *work, int64_t index, const struct outcome *outcome) {
    struct delivery first, last;
    if (!delivery_get(core, stretch_at(work, index)->first, &first) ||
        !delivery_get(core, stretch_at(work, index)->last, &last))
        return;
    bool is_refused = outcome->kind > OUTCOME_ADOPTED && outcome->kind != OUTCOME_CHANGED;
    if (is_refused)
        report_obstacle(work, &last,
                        arena_printf(&core->scratch, "it cannot be loaded under these settings: %s", outcome->reason));
    else if (outcome->kind == OUTCOME_CHANGED)
        report_obstacle(work, &last, "its file is missing, or is being written");
    else if (!hashes_equal(outcome->mark.content_hash, last.mark.content_hash) &&
             !hashes_equal(outcome->mark.hash, last.mark.hash))
        report_obstacle(work, &last, "its file no longer has the bytes that were loaded");
    else if (outcome->kind != (first.start ? OUTCOME_APPENDED : OUTCOME_LOADED))
        report_obstacle(work, &last, "under these settings, what was appended to it cannot be read by itself");
    struct outcome *kept = &work->readings[index];
    *kept = *outcome;
    kept->dialect = copy_text(work, outcome->dialect);
    kept->rescued_columns = copy_text(work, outcome->rescued_columns);
    kept->mark.header = copy_text(work, outcome->mark.header);
    kept->mark.sample = copy_text(work, outcome->mark.sample);
    work->figures.files++;
    work->figures.bytes += last.mark.size - first.start;
    work->figures.rows += outcome->rows;
    work->figures.rescued_rows += outcome->rescued_rows;
    work->figures.corrupt_rows += outcome->corrupt_rows;
}

static void take_progress(struct core *core, struct task *task, int64_t bytes_done) {
    struct rebuilding *work = (struct rebuilding *)task;
    int64_t more = CLAMP(bytes_done, work->read_bytes, work->bytes) - work->read_bytes;
    work->read_bytes += more;
    work->unread_bytes -= more;
    core->status.rebuild_bytes -= more;
    core->status.done_bytes += more;
}

/* Reads the stretches that have been added. */
static int read_members(struct core *core, struct rebuilding *work, enum draft_step step) {
    struct step_result *result = &work->task.result;
    struct job *job = next_job(core, work, JOB_LOAD, step);
    job->archive = work->archive;
    job->input_count = work->inputs->len;
    job->inputs = (struct job_input *)work->inputs->data;
    TRY(run_job(core, work));
    if (result->reply.outcome_count != work->members->len)
        return error_set(&result->error, -EPROTO, "the worker did not answer for every file");
    for (size_t i = 0; i < work->members->len; i++)
        keep_outcome(core, work, g_array_index(work->members, int64_t, i), &result->reply.outcomes[i]);
    take_progress(core, &work->task, work->bytes);
    work->bytes = work->read_bytes = 0;
    g_array_set_size(work->inputs, 0);
    g_array_set_size(work->holders, 0);
    g_array_set_size(work->members, 0);
    arena_reset(&work->memory);
    return task_step(core, &work->task, STEP_YIELD);
}

/* Whether the worker can tell by the file's size and time that nobody wrote to it meanwhile. */
static bool is_at_rest(struct core *core, const struct delivery *load, const struct copy *copy) {
    struct file_stat now;
    return !copy->archive && core_look(core, delivery_place(&copy->holder), &now) == 0 && now.size == copy->size &&
           now.modified == load->file.modified && !open_file_find(core, &now);
}

/* It is found where its part would be, if that were a file. */
static struct job_input *container_input(struct core *core, const struct job_input *part,
                                         const struct delivery *container, struct arena *arena) {
    struct job_input *input = arena_alloc(arena, sizeof *input);
    *input = batch_container_input(core, container, arena);
    input->location = part->location;
    input->other_location = part->other_location;
    input->stamp = part->stamp;
    input->as_is = input->guarded = true;
    input->growing = false;
    return input;
}

/* It was accepted once, so nothing that holds back a new file holds it back now. */
static struct job_input input_for(struct core *core, struct rebuilding *work, const struct delivery *first,
                                  const struct delivery *last, const struct copy *copy) {
    struct arena *arena = &work->memory;
    const struct delivery *holder = &copy->holder;
    const char *place = copy->archive ? copy->key : holder->storage == STORAGE_SOURCE ? delivery_place(holder) : NULL;
    struct job_input input = {
        .number = last->number,
        .id = arena_strdup(arena, last->id),
        .path = arena_strdup(arena, last->path),
        .location = arena_strdup(arena, place),
        .other_location = arena_strdup(arena, copy->other_key),
        .stamp = core->setup.is_bucket && !copy->archive ? holder->file.born : 0,
        .inode = (uint64_t)holder->file.inode,
        .size = copy->size,
        .modified = last->file.modified,
        .policy = REWRITE_ADD,
        .follows = -1,
        .as_is = true,
        .released = true,
        .checks_exclusions = !delivery_is_released(last),
        .guarded = !is_at_rest(core, last, copy),
        .expected_rows = -1,
    };
    if (copy->part) {
        input.part = arena_strdup(arena, copy->part);
        input.container = container_input(core, &input, holder, arena);
    }
    struct delivery before;
    if (first->start && ledger_get(core->ledger, first->continues, &before, arena)) {
        input.related = arena_alloc(arena, sizeof *input.related);
        input.related[input.related_count++] = (struct related_load){before.number, before.mark, .is_compared = true};
    } else if (dialect_is_remembered(first->dialect)) {
        input.header = arena_strdup(arena, first->mark.header);
        input.may_resume = true;
    }
    return input;
}

/* Returns 1 if it belongs in the next job. */
static int add_stretch(struct core *core, struct rebuilding *work, int64_t index, struct error *err) {
    const struct stretch *stretch = stretch_at(work, index);
    struct delivery first, last;
    struct copy copy;
    if (!delivery_get(core, stretch->first, &first) || !delivery_get(core, stretch->last, &last) ||
        !rebuild_find_copy(core, &work->plan, stretch, &copy))
        return error_set(err, -ESTALE, "a file has just been taken away; nothing was changed, so run this again");
    const struct feed *feed = feed_of(core, work, &last);
    if (work->inputs->len > 0 && (feed != work->feed || g_strcmp0(copy.archive, work->archive) != 0 ||
                                  work->bytes >= work->options->max_bytes_per_trigger ||
                                  work->inputs->len >= work->options->max_files_per_trigger))
        return 1;
    if (work->inputs->len == 0) {
        TRY(use_options_of(work, feed, err));
        work->archive = arena_strdup(&work->memory, copy.archive);
    }
    struct job_input input = input_for(core, work, &first, &last, &copy);
    struct delivery holder = {.path = arena_strdup(&work->memory, delivery_place(&copy.holder)),
                              .file = copy.holder.file,
                              .storage = copy.holder.storage};
    g_array_append_val(work->inputs, input);
    g_array_append_val(work->holders, holder);
    g_array_append_val(work->members, index);
    work->bytes += copy.size;
    return 0;
}

static int read_stretches(struct core *core, struct rebuilding *work) {
    TRY(read_members(core, work, DRAFT_BEGINS));
    for (int64_t i = 0; i < work->plan.stretches->len && !work->order->is_cancelled;) {
        int is_full = is_read(work, i) ? add_stretch(core, work, i, &work->task.result.error) : 0;
        TRY(is_full);
        i += !is_full;
        bool is_due = is_full || (i == work->plan.stretches->len && work->inputs->len > 0);
        TRY(is_due ? read_members(core, work, DRAFT_GOES_ON) : task_pace(core, &work->task));
    }
    return 0;
}

/* A count of rows tells of deletions only where no later load has displaced any. */
static void weigh_link(struct core *core, struct rebuilding *work, const struct link *link) {
    struct delivery load;
    struct copy copy;
    if (!delivery_get(core, link->number, &load) || load.stage == STAGE_DUPLICATE)
        return;
    bool is_wanted = is_read(work, link->stretch);
    bool is_counted = is_wanted && (!work->has_displaced || load.number == work->current_snapshot);
    struct removed_delivery removal = {copy_text(work, load.id), is_counted ? load.rows : 0,
                                       !is_wanted                               ? REMOVAL_RETRACTS
                                       : work->order->request->restores_deleted ? REMOVAL_RESTORES_DELETED
                                                                                : REMOVAL_REPLACES,
                                       load.table_version};
    g_array_append_val(work->removals, removal);
    if (!is_wanted || stretch_at(work, link->stretch)->last != link->number)
        return;
    if (!rebuild_find_copy(core, &work->plan, stretch_at(work, link->stretch), &copy)) {
        report_obstacle(work, &load,
                        arena_printf(&core->scratch, "the file of @%s is missing, or has been overwritten", load.id));
        return;
    }
    work->unread_bytes += copy.size;
    core->status.rebuild_bytes += copy.size;
}

/* Under writeMode=snapshot only the current one is read. */
static void choose_stretches(struct core *core, struct rebuilding *work) {
    struct delivery current;
    bool has_current = delivery_get(core, table_snapshot(core, work->task.table), &current);
    const struct link *link = has_current ? rebuild_plan_link(&work->plan, current.number) : NULL;
    int64_t latest = link && link->stretch >= 0 ? link->stretch : work->plan.latest_stretch;
    work->current_snapshot = has_current ? current.first : 0;
    work->readings = g_new0(struct outcome, work->plan.stretches->len);
    work->only_stretch = work->options->write_mode == WRITE_MODE_SNAPSHOT ? latest : -1;
}

static int walk_history(struct core *core, struct rebuilding *work) {
    struct error *err = &work->task.result.error;
    for (struct delivery load = {0}; ledger_get_next(core->ledger, &load, &core->scratch);) {
        if (load.table == work->task.table->row.number && delivery_is(&load, STAGES_HISTORY)) {
            if (!work->options) {
                TRY(use_options_of(work, feed_of(core, work, &load), err));
                work->plan.keeps_order = work->options->write_mode == WRITE_MODE_MERGE;
            }
            work->has_merged |= load.effect == EFFECT_MERGES;
            work->has_displaced |= load.effect != EFFECT_ADDS;
            rebuild_plan_add(&work->plan, &load);
        }
        TRY(task_pace(core, &work->task));
    }
    if (work->plan.stretches->len == 0)
        return error_set(err, -EINVAL, "%s has no rows of this source to load again", work->task.table->row.name);
    return 0;
}

static int run(struct core *core, struct task *task) {
    struct rebuilding *work = (struct rebuilding *)task;
    const struct rebuild *order = work->order;
    TRY(walk_history(core, work));
    choose_stretches(core, work);
    TRY(visit_links(core, work, weigh_link));
    if (order->obstacles)
        return 0;
    TRY(read_stretches(core, work));
    bool is_sound = !order->obstacles && !order->is_cancelled;
    if (is_sound && !order->request->dry_run)
        return commit(core, work);
    if (is_sound)
        report(work, NULL,
               arena_printf(&core->scratch, "Would rebuild %s from %" PRId64 " file%s with %" PRId64 " row%s.",
                            work->task.table->row.name, work->figures.files, work->figures.files == 1 ? "" : "s",
                            work->figures.rows, work->figures.rows == 1 ? "" : "s"));
    next_job(core, work, JOB_DISCARD, DRAFT_NONE);
    return task_job(core, task, DUTY_LOAD) == -ECANCELED ? -ECANCELED : 0;
}

static bool find_input(G_GNUC_UNUSED struct core *core, struct task *task, size_t input, struct delivery *delivery) {
    *delivery = g_array_index(((struct rebuilding *)task)->holders, struct delivery, input);
    return true;
}

/* Its failure is the operator's to hear of, and says nothing against the table. */
static void finish(struct core *core, struct task *task, int code, const struct error *err) {
    struct rebuilding *work = (struct rebuilding *)task;
    struct table *table = work->task.table;
    work->order->is_done = true;
    work->order->code = code;
    if (code == -ECANCELED)
        error_set(&work->order->error, code, "landfs stopped, or could not write its ledger; run this again");
    else if (code < 0)
        work->order->error = *err;
    if (code < 0) {
        table->sync = MIN(table->sync, SYNC_STALE);
        table_want_sync(core, table);
    }
    table->rebuild = NULL;
    table->retry_at = 0;
    outcome_end_task(core, table, code == 0 && work->has_committed, 0, err);
    core->status.rebuild_bytes -= work->unread_bytes;
    rebuild_plan_clear(&work->plan);
    g_free(work->readings);
    GArray *arrays[] = {work->removals, work->records, work->inputs, work->holders, work->members};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    options_free(work->options);
    arena_free(&work->memory);
}

struct task *rebuild_task(struct core *core, struct table *table) {
    static const struct task_type type = {run, finish, .take_progress = take_progress, .find_input = find_input};
    struct rebuilding *work = task_new(core, sizeof *work, &type);
    work->task.table = table;
    work->order = table->rebuild;
    work->order->has_begun = true;
    rebuild_plan_init(&work->plan);
    work->removals = g_array_new(false, false, sizeof(struct removed_delivery));
    work->records = g_array_new(false, false, sizeof(struct outcome));
    work->inputs = g_array_new(false, false, sizeof(struct job_input));
    work->holders = g_array_new(false, false, sizeof(struct delivery));
    work->members = g_array_new(false, false, sizeof(int64_t));
    return &work->task;
}
