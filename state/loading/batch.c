/* From ready deliveries to a commit. True after a crash at any point:
 *
 * B1. A delivery is loaded in the ledger only if the table's manifests say so.
 * B2. The ledger's last batch advances only once all of that batch's outcomes are in the ledger, so that a replay of
 *     the manifests completes whatever was cut short.
 * B3. Nothing is committed that was read while its bytes could change. */
#include "state/loading/batch.h"

#include "base/io.h"
#include "state/core/history.h"
#include "state/core/parts.h"
#include "state/loading/drift.h"
#include "state/loading/outcomes.h"
#include "state/loading/reload.h"

/* A worker may also be killed from outside, so one death proves nothing against a file, and SIGKILL least of all. */
enum { STRIKES = 2, STRIKES_BY_SIGKILL = 5, SIGNAL_KILL = 9 };
enum { EXAMINED_AT_A_PACE = 8 };

static struct member *member_at(const struct batch *batch, size_t index) {
    return batch->members->pdata[index];
}

static const struct job_input *input_at(const struct batch *batch, size_t index) {
    return &g_array_index(batch->inputs, struct job_input, index);
}

/* As it is now. The caller has to save or forget one that had no row. */
static bool take_member(struct core *core, struct member *member, struct delivery *delivery) {
    if (!member->unsaved)
        return delivery_get(core, member->claim.number, delivery);
    *delivery = *g_steal_pointer(&member->unsaved);
    return true;
}

static bool member_as_stored(struct core *core, struct member *member, struct delivery *delivery) {
    bool had_no_row = member->unsaved;
    bool found = take_member(core, member, delivery);
    if (had_no_row)
        delivery_save(core, delivery);
    return found && delivery->stage == STAGE_READY;
}

static void refuse_member(struct core *core, struct batch *batch, size_t index, const struct outcome *outcome) {
    struct delivery delivery;
    struct member *member = member_at(batch, index);
    delivery_unclaim(core, &member->claim);
    if (member_as_stored(core, member, &delivery))
        outcome_refuse(core, &delivery, outcome, input_at(batch, index)->path);
    batch->is_acceptable = false;
}

static void fail_member(struct core *core, struct batch *batch, size_t index, const char *reason) {
    refuse_member(core, batch, index, &(struct outcome){.kind = OUTCOME_FAILED, .reason = reason});
}

static bool is_accepted(const struct outcome *outcome) {
    return outcome->kind <= OUTCOME_ADOPTED;
}

static bool is_void(const struct batch *batch, size_t index) {
    return outcome_is_void(input_at(batch, index), &batch->outcomes[index]);
}

static int discard(struct core *core, struct batch *batch) {
    batch->task.job = table_job(core, batch->table, batch->feed, JOB_DISCARD, &batch->task.arena);
    return task_job(core, &batch->task, DUTY_LOAD);
}

static void count_done(struct core *core, const struct delivery *delivery) {
    enum delivery_state state = stage_state(delivery->stage);
    if (delivery->stored_stage != STAGE_NEW && (state == STATE_READY || state == STATE_WAITING))
        return;
    core->status.done_files++;
    core->status.done_bytes += delivery->file.size - delivery->start;
    core->status.dropped_rows += delivery->dropped_rows;
    core->status.loaded_files += state == STATE_LOADED;
    core->status.duplicate_files += state == STATE_DUPLICATE;
}

static void apply_outcome(struct core *core, struct batch *batch, size_t index) {
    struct member *member = member_at(batch, index);
    struct outcome *outcome = &batch->outcomes[index];
    struct delivery delivery;
    delivery_unclaim(core, &member->claim);
    if (!take_member(core, member, &delivery) || delivery.commit_time ||
        (delivery.stage != STAGE_READY && !(batch->is_committed && is_accepted(outcome))))
        return;
    batch->table->waiting_since = core->clock.now;
    delivery.processed_time = batch->figures.time - batch->figures.duration;
    if (!is_accepted(outcome)) {
        outcome_refuse(core, &delivery, outcome, input_at(batch, index)->path);
    } else if (is_void(batch, index)) {
        /* One with no whole line yet repeats no load, even if it goes on from one. */
        int64_t repeated = outcome->kind == OUTCOME_DUPLICATE ? outcome->continues : 0;
        outcome_void(core, &delivery, member->seen_again ? member->seen_again : repeated);
    } else {
        outcome->table_version = batch->state.version;
        outcome->commit_time = batch->figures.time;
        outcome_commit(core, &delivery, outcome, &batch->figures);
    }
    count_done(core, &delivery);
}

static int64_t trigger_of(const struct core *core, const struct feed *feed) {
    int64_t trigger = feed_trigger(feed);
    if (feed->route->trigger != TRIGGER_DEFAULT || !is_url(feed->table->row.location))
        return trigger;
    /* Jitter keeps the hosts of a fleet from racing in step. */
    return trigger * 4 / 5 + (int64_t)((core->setup.seed + (uint64_t)core->clock.now) % (trigger * 2 / 5));
}

static void settle(struct core *core, struct batch *batch) {
    struct table *table = batch->table;
    core->trust.has_loads = true;
    drift_announce(core, table, batch->drift, batch->figures.time);
    ledger_count_commit(core->ledger, table->row.number, &batch->figures);
    outcome_settle_table(core, table, &batch->state, true);
    outcome_announce_commit(core, table, &batch->figures);
    if (batch->feed)
        table->next_commit_at = batch->feed->has_deferred ? 0 : batch->task.began + trigger_of(core, batch->feed);
    /* Only a sync finds out that another writer has overwritten a commit. */
    if (core->clock.now > table->synced_at + OVERWRITE_WINDOW)
        table_want_sync(core, table);
}

static int apply(struct core *core, struct batch *batch) {
    struct task *task = &batch->task;
    batch->figures = (struct commit_figures){
        .version = batch->state.version, .time = core->clock.wall, .duration = core->clock.now - task->began};
    for (size_t i = 0; i < batch->members->len; i++) {
        core->trust.has_loads |= member_at(batch, i)->is_followed;
        apply_outcome(core, batch, i);
        TRY(task_pace(core, task));
    }
    if (!batch->is_committed)
        return discard(core, batch);
    for (size_t i = 0; i < batch->removals->len; i++) {
        const struct removed_load *load = &g_array_index(batch->removals, struct removed_load, i);
        outcome_remove(core, load->number,
                       load->replaced_by >= 0 ? arena_printf(&core->scratch, "its rows were replaced by those of @%s",
                                                             input_at(batch, load->replaced_by)->id)
                                              : arena_printf(&core->scratch, "its rows were retracted by %s",
                                                             batch->retraction->operator_name));
        TRY(task_pace(core, task));
    }
    settle(core, batch);
    return 0;
}

/* The table's features or its deleted rows forbid taking rows out, so trying again is of no use. */
static int refuse_removals(struct core *core, struct batch *batch, struct step_result *result) {
    size_t blamed = (size_t)result->reply.input;
    if (result->code == ERR_DELETED_ROWS && batch->feed && blamed < batch->removals->len) {
        size_t index = g_array_index(batch->removals, struct removed_load, blamed).replaced_by;
        const char *reason =
            arena_printf(&core->scratch,
                         "it would take the place of an earlier load, but %s, and it could undo that; if "
                         "that is meant, run `landfs reload` with --restore-deleted",
                         result->error.message);
        /* An operator's reload owes the table nothing, so its refusal leaves no problem behind. */
        if (!reload_give_up(core, member_at(batch, index)->claim.number, reason))
            fail_member(core, batch, index, reason);
        return 0;
    }
    if (result->code != -EOPNOTSUPP || !batch->feed || batch->removals->len == 0)
        return result->code;
    for (size_t i = 0; i < batch->members->len; i++)
        if (member_at(batch, i)->removes_rows)
            fail_member(core, batch, i, result->error.message);
    return 0;
}

static struct removed_delivery describe_removal(struct core *core, struct batch *batch,
                                                const struct removed_load *removed) {
    struct delivery load = {.id = ""};
    bool is_counted = delivery_get(core, removed->number, &load) && load.stage != STAGE_RETRACTED &&
                      (!batch->feed || feed_options(batch->feed)->write_mode == WRITE_MODE_APPEND);
    return (struct removed_delivery){arena_strdup(&batch->task.arena, load.id), is_counted ? load.rows : 0,
                                     removed->replaced_by < 0 ? REMOVAL_RETRACTS
                                     : member_at(batch, removed->replaced_by)->restores_deleted
                                         ? REMOVAL_RESTORES_DELETED
                                         : REMOVAL_REPLACES,
                                     load.table_version};
}

static int commit(struct core *core, struct batch *batch) {
    struct task *task = &batch->task;
    struct table *table = batch->table;
    task->job = table_job(core, table, batch->feed, JOB_COMMIT, &task->arena);
    task->job.batch = table_next_batch(core, table);
    task->job.removals = arena_alloc(&task->arena, (batch->removals->len + 1) * sizeof *task->job.removals);
    task->job.removal_count = batch->removals->len;
    for (size_t i = 0; i < batch->removals->len; i++)
        task->job.removals[i] = describe_removal(core, batch, &g_array_index(batch->removals, struct removed_load, i));
    int rc = task_job(core, task, DUTY_LOAD);
    if (rc < 0)
        return rc == -ECANCELED ? rc : refuse_removals(core, batch, &task->result);
    batch->state = task->result.reply.table;
    memcpy(batch->drift, task->result.reply.drift, sizeof batch->drift);
    batch->is_committed = true;
    return apply(core, batch);
}

/* Adds the loads that a member takes the place of. Returns why it may not, or NULL. */
static const char *plan_replacement(struct core *core, struct batch *batch, size_t index, int64_t number) {
    struct member *member = member_at(batch, index);
    const struct outcome *outcome = &batch->outcomes[index];
    struct delivery load;
    if (!delivery_get(core, number, &load))
        return NULL;
    /* A file that goes on without a header replaces only what stood in its place; one with a header, all before it. */
    bool resumes = !member->is_reload && load_resumes(&outcome->mark, outcome->dialect);
    if (resumes && member->previous_left && (outcome->mark.size == 0 || load.file_key != outcome->file_key))
        return NULL;
    bool is_rewrite = !member->is_reload && input_at(batch, index)->policy == REWRITE_REPLACE;
    if (member->is_reload)
        history_chain_end(core, &load);
    g_autoptr(GArray) chain = g_array_new(false, false, sizeof(int64_t));
    const char *obstacle = history_chain(core, &load,
                                         !is_rewrite ? CHAIN_OF_CONTENT
                                         : resumes   ? CHAIN_OF_FILE
                                                     : CHAIN_OF_PATH,
                                         chain);
    int64_t rows = 0;
    size_t planned = batch->removals->len;
    for (size_t i = 0; i < chain->len && delivery_get(core, g_array_index(chain, int64_t, i), &load); i++) {
        if (load.table == batch->table->row.number)
            g_array_append_vals(batch->removals, &(struct removed_load){load.number, (int64_t)index}, 1);
        else if (!is_rewrite && !member->is_reload)
            obstacle = "those are in another table";
        rows += load.table == batch->table->row.number && load.stage != STAGE_RETRACTED ? load.rows : 0;
    }
    member->removes_rows = batch->removals->len > planned;
    if (obstacle)
        return arena_printf(&core->scratch, "it would take the place of an earlier load's rows, but %s", obstacle);
    if (rows > 0 && outcome->mark.next_row_index == 0 && !input_at(batch, index)->released)
        return "it has no records, and would take its earlier version's rows out of the table; if that is meant, "
               "`landfs release` does so";
    return NULL;
}

static guint hash_of_content(const void *mark) {
    return (guint)((const struct load_mark *)mark)->content_hash.low;
}

static gboolean contents_equal(const void *a, const void *b) {
    const struct load_mark *first = a, *second = b;
    return first->content_size == second->content_size && first->content_hash.low == second->content_hash.low &&
           first->content_hash.high == second->content_hash.high;
}

/* duplicates=content: a file whose content turns out to be known is read again, to be compared with its twin. */
static void refer_to_twin(struct core *core, struct batch *batch, size_t index) {
    const struct load_mark *mark = &batch->outcomes[index].mark;
    struct member *member = member_at(batch, index);
    const struct member *first = g_hash_table_lookup(batch->contents, mark);
    int64_t twin = first ? first->claim.number : ledger_with_content(core->ledger, batch->table->row.number, mark);
    struct delivery delivery;
    if (!twin)
        g_hash_table_insert(batch->contents, (void *)mark, member);
    if (!twin || twin > member->claim.number || !member_as_stored(core, member, &delivery) || delivery.source == twin)
        return;
    delivery.source = twin;
    delivery_save(core, &delivery);
    batch->is_acceptable = false;
}

/* The keeper has the last word on each outcome. */
static void examine_member(struct core *core, struct batch *batch, size_t index) {
    struct member *member = member_at(batch, index);
    const struct job_input *input = input_at(batch, index);
    const struct outcome *outcome = &batch->outcomes[index];
    bool adds_rows = outcome->kind == OUTCOME_LOADED || outcome->kind == OUTCOME_APPENDED;
    member->is_in_question = true;
    if (member->claim.disturbed || (input->follows >= 0 && member_at(batch, input->follows)->is_in_question)) {
        batch->is_acceptable = false;
    } else if (member->is_followed && (outcome->kind == OUTCOME_UNDECIDED || outcome->kind == OUTCOME_CHANGED)) {
        refuse_member(core, batch, index, outcome);
    } else if (adds_rows && outcome->replaces && delivery_claimed(core, outcome->replaces)) {
        /* The rows that it replaces have to be in the table first. */
        batch->table->redo_to = MIN(batch->table->redo_to, member->claim.number - 1);
        batch->is_acceptable = false;
    } else if (adds_rows && member->is_mended && outcome->corrupt_rows + outcome->rescued_rows > 0) {
        /* An append after a writer was cut off must have mended the record, and not begun another in its middle. */
        const char *reason = "its writer was cut off, and what was appended since leaves a record of the wrong shape";
        refuse_member(core, batch, index, &(struct outcome){.kind = OUTCOME_INCOMPLETE, .reason = reason});
    } else {
        int64_t replaced = !adds_rows ? 0 : member->is_reload ? member->reloaded : outcome->replaces;
        const char *obstacle = replaced ? plan_replacement(core, batch, index, replaced) : NULL;
        member->is_in_question = obstacle != NULL;
        if (obstacle)
            fail_member(core, batch, index, obstacle);
        else if (batch->contents && outcome->kind == OUTCOME_LOADED && outcome->mark.content_size > 0 &&
                 !member->is_reload && !input->growing && !input->continues_path)
            refer_to_twin(core, batch, index);
    }
}

static int examine(struct core *core, struct batch *batch) {
    for (size_t i = 0; i < batch->members->len; i++) {
        examine_member(core, batch, i);
        TRY((i + 1) % EXAMINED_AT_A_PACE ? 0 : task_pace(core, &batch->task));
    }
    bool needs_commit = !batch->feed;
    for (size_t i = 0; i < batch->members->len; i++) {
        batch->is_acceptable &= !member_at(batch, i)->claim.disturbed;
        needs_commit |= is_accepted(&batch->outcomes[i]) && !is_void(batch, i);
    }
    if (!batch->is_acceptable)
        return discard(core, batch);
    batch->table->redo_to = 0;
    struct suspicion *suspicion = &batch->table->suspicion;
    suspicion->suspects = MAX(suspicion->suspects - (int64_t)batch->members->len, 0);
    return needs_commit ? commit(core, batch) : apply(core, batch);
}

/* Halves the batch until one file is left, and fails that if it keeps ending the worker. */
static void bisect(struct core *core, struct batch *batch, const struct step_result *result) {
    struct suspicion *suspicion = &batch->table->suspicion;
    int64_t count = batch->members->len, first = member_at(batch, 0)->claim.number;
    /* A table that does not answer a sync either is the one at fault. */
    batch->table->sync = MIN(batch->table->sync, SYNC_STALE);
    suspicion->suspects = MAX(suspicion->suspects, count);
    suspicion->batch_limit = MAX(count / 2, 1);
    if (count > 1)
        return;
    suspicion->strikes = suspicion->accused == first ? suspicion->strikes + 1 : 1;
    suspicion->accused = first;
    if (suspicion->strikes < (result->signal == SIGNAL_KILL ? STRIKES_BY_SIGKILL : STRIKES))
        return;
    fail_member(core, batch, 0,
                arena_printf(&core->scratch, "each time that this file was read, %s", result->error.message));
    *suspicion = (struct suspicion){0};
}

static int take_outcomes(struct core *core, struct batch *batch) {
    struct task *task = &batch->task;
    struct step_result *result = &task->result;
    if (result->reply.outcome_count != batch->members->len)
        return error_set(&result->error, -EPROTO, "the worker did not answer for every file");
    batch->outcomes = result->reply.outcomes;
    batch->outcome_strings = task->replies;
    task->replies = (struct arena){0};
    batch->is_acceptable = true;
    /* If it has to be read again, what has arrived since stays out, or a busy producer could put it off for ever. */
    batch->table->redo_to = batch->table->row.loading_to;
    if (batch->feed && feed_options(batch->feed)->duplicates == DUPLICATES_CONTENT &&
        feed_options(batch->feed)->write_mode != WRITE_MODE_SNAPSHOT)
        batch->contents = g_hash_table_new(hash_of_content, contents_equal);
    return examine(core, batch);
}

static void show_as_loading(struct core *core, struct batch *batch) {
    struct table_row *row = &batch->table->row;
    for (size_t i = 0; i < batch->members->len; i++) {
        int64_t number = member_at(batch, i)->claim.number;
        row->loading_from = i == 0 ? number : MIN(row->loading_from, number);
        row->loading_to = MAX(row->loading_to, number);
    }
    table_save(core, batch->table);
    core->status.loading_files += batch->members->len;
    core->status.loading_bytes += batch->bytes;
    batch->is_shown = true;
}

static int run(struct core *core, struct task *task) {
    struct batch *batch = (struct batch *)task;
    while (!batch->retraction && !(batch->feed ? batch_gather(core, batch) : batch_gather_history(core, batch)))
        TRY(task_step(core, task, STEP_YIELD));
    if (batch->members->len + batch->removals->len + batch->records->len == 0)
        return 0;
    show_as_loading(core, batch);
    task->job = table_job(core, batch->table, batch->feed, JOB_LOAD, &task->arena);
    task->job.input_count = batch->inputs->len;
    task->job.inputs = (struct job_input *)batch->inputs->data;
    task->job.record_count = batch->records->len;
    task->job.records = (struct outcome *)batch->records->data;
    int rc = task_job(core, task, DUTY_LOAD);
    if (rc != -EOWNERDEAD || batch->members->len == 0)
        return rc < 0 ? rc : take_outcomes(core, batch);
    bisect(core, batch, &task->result);
    return 0;
}

static void let_members_go(struct core *core, struct batch *batch) {
    struct delivery delivery;
    for (size_t i = 0; i < batch->members->len; i++) {
        delivery_unclaim(core, &member_at(batch, i)->claim);
        if (member_at(batch, i)->unsaved)
            member_as_stored(core, member_at(batch, i), &delivery);
    }
    for (GPtrArray *all = batch->unsaved.deliveries; all && batch->next_unsaved < all->len; batch->next_unsaved++)
        delivery_save(core, all->pdata[batch->next_unsaved]);
}

static void batch_free(struct batch *batch) {
    g_ptr_array_unref(batch->members);
    g_array_unref(batch->inputs);
    g_array_unref(batch->removals);
    g_array_unref(batch->records);
    g_hash_table_unref(batch->last_of_stem);
    g_clear_pointer(&batch->contents, g_hash_table_unref);
    g_clear_pointer(&batch->unsaved.deliveries, g_ptr_array_unref);
    arena_free(&batch->unsaved.arena);
    arena_free(&batch->outcome_strings);
}

/* Whether nothing is under way that a deferred delivery of this table could be waiting for. */
static bool is_all_still(struct core *core, const struct table *table) {
    return !core->status.listing && !table_has_ready(table) &&
           !ledger_first_due(core->ledger, STATE_WAITING, QUEUE_SETTLE);
}

static void finish(struct core *core, struct task *task, int code, const struct error *err) {
    struct batch *batch = (struct batch *)task;
    struct table *table = batch->table;
    let_members_go(core, batch);
    if (batch->is_shown) {
        core->status.loading_files -= batch->members->len;
        core->status.loading_bytes -= batch->bytes;
        core->status.read_bytes -= batch->read_bytes;
    }
    if (table->row.loading_to || !batch->feed)
        table_save(core, table);
    table->row.loading_from = table->row.loading_to = 0;
    if (code == 0 && !batch->feed && !batch->retraction)
        table->row.carried = batch->carried;
    if (batch->retraction && (code == 0 || code == -EOPNOTSUPP)) {
        *batch->retraction = (struct retraction){batch->retraction->numbers, NULL, true, code, *err};
        table->retraction = NULL;
        code = 0;
    }
    /* If it could take nothing, the rest waits for other deliveries, and is offered again when those have gone on. */
    bool may_have_more = batch->members->len > 0 || batch->has_moved_any || batch->was_limited;
    if (batch->feed) {
        batch->feed->is_deadlocked =
            !may_have_more && !batch->feed->is_deadlocked && batch->deferred && is_all_still(core, table);
        may_have_more |= batch->feed->is_deadlocked;
    }
    if (batch->feed)
        batch->feed->has_ready |=
            code < 0 || (may_have_more && ledger_first_due(core->ledger, STATE_READY, batch->feed->row.number));
    if (batch->members->len > 0 || batch->has_moved_any)
        feeds_offer_deferred(core);
    if (!table_has_ready(table))
        table->waiting_since = 0;
    outcome_end_task(core, table, true, code, err);
    batch_free(batch);
}

static void take_progress(struct core *core, struct task *task, int64_t bytes_done) {
    struct batch *batch = (struct batch *)task;
    bytes_done = MIN(bytes_done, batch->bytes);
    core->status.read_bytes += bytes_done - batch->read_bytes;
    batch->read_bytes = bytes_done;
    batch->table->waiting_since = core->clock.now;
}

static bool find_input(struct core *core, struct task *task, size_t input, struct delivery *delivery) {
    const struct member *member = member_at((struct batch *)task, input);
    if (member->unsaved)
        *delivery = *member->unsaved;
    else if (!delivery_get(core, member->claim.number, delivery))
        return false;
    *delivery = delivery_holder(core, delivery);
    return true;
}

static void begin_feed(struct core *core, struct batch *batch, struct feed *feed) {
    struct table *table = batch->table;
    batch->agenda = (struct agenda){.state = STATE_READY, .queue = feed->row.number};
    batch->unsaved = deliveries_take_unsaved(core, feed);
    batch->was_limited = table->redo_to;
    batch->last_number = table->redo_to ? table->redo_to : core->clock.last_number;
    batch->waives_line_end = table_waives_line_end(core, table);
    table->redo_to = 0;
    table->last_feed = feed;
    feed->served_at = core->clock.now;
    feed->has_ready = feed->has_deferred = false;
    feed->queued_files = feed->queued_bytes = 0;
}

struct task *batch_task(struct core *core, struct table *table, struct feed *feed) {
    static const struct task_type type = {run, finish, .take_progress = take_progress, .find_input = find_input};
    struct batch *batch = task_new(core, sizeof *batch, &type);
    batch->table = table;
    batch->feed = feed;
    batch->retraction = feed || table->row.carried ? NULL : table->retraction;
    batch->carried = table->row.carried;
    batch->members = g_ptr_array_new();
    batch->removals = g_array_new(false, false, sizeof(struct removed_load));
    batch->records = g_array_new(false, false, sizeof(struct outcome));
    batch->last_of_stem = g_hash_table_new(g_str_hash, g_str_equal);
    if (feed)
        begin_feed(core, batch, feed);
    size_t unsaved = batch->unsaved.deliveries ? batch->unsaved.deliveries->len : 0;
    batch->inputs = g_array_sized_new(false, false, sizeof(struct job_input), unsaved);
    for (size_t i = 0; batch->retraction && i < batch->retraction->numbers->len; i++)
        g_array_append_vals(batch->removals,
                            &(struct removed_load){g_array_index(batch->retraction->numbers, int64_t, i), -1}, 1);
    return &batch->task;
}
