/* From ready deliveries to a commit. True after a crash at any point:
 *
 * B1. A delivery is loaded in the ledger only if the table's manifests say so.
 * B2. The ledger's last batch advances only once all of that batch's outcomes are in the ledger, so that a replay of
 *     the manifests completes whatever was cut short.
 * B3. Nothing is committed that was read while its bytes could change. */
#include "state/batch.h"

#include "state/express.h"
#include "state/feeds.h"
#include "state/outcome.h"
#include "state/spool.h"

#include <malloc.h>
#include <signal.h>

enum { WORTH_TRIMMING = 10000 };

/* A worker may also be killed from outside, so one death proves nothing against a file, and SIGKILL least of all. */
enum { STRIKES = 2, STRIKES_BY_SIGKILL = 5 };

static struct member *member_at(const struct batch *batch, size_t index) {
    return batch->members->pdata[index];
}

/* False if something else has become of it meanwhile. */
static bool current(const struct batch *batch, size_t index, struct delivery *delivery) {
    const struct member *member = member_at(batch, index);
    if (!member->claim.stale)
        *delivery = member->delivery;
    return !member->claim.stale || delivery_get(batch->keeper, member->claim.number, delivery);
}

/* The caller is about to give it a row. */
static void count_as_stored(struct batch *batch, struct member *member) {
    member->unstored = false;
    batch->keeper->unstored.files--;
    batch->keeper->unstored.bytes -= member->delivery.file.size;
}

static void store_members(struct batch *batch) {
    for (size_t i = 0; i < batch->members->len; i++) {
        struct member *member = member_at(batch, i);
        if (member->unstored) {
            count_as_stored(batch, member);
            express_store(batch->keeper, &member->delivery);
        }
    }
}

static void note_progress(void *context, int64_t bytes_done) {
    struct batch *batch = context;
    keeper_lock(batch->keeper);
    bytes_done = MIN(bytes_done, batch->bytes);
    batch->keeper->status.read_bytes += bytes_done - batch->read_bytes;
    batch->read_bytes = bytes_done;
    keeper_unlock(batch->keeper);
}

static int open_input(void *context, size_t index) {
    struct batch *batch = context;
    struct delivery delivery;
    keeper_lock(batch->keeper);
    int fd = current(batch, index, &delivery) ? delivery_open(batch->keeper, &delivery) : -ENOENT;
    keeper_unlock(batch->keeper);
    return fd;
}

/* Halves the batch until one file is left, and fails that if it keeps ending the worker. */
static int bisect(struct batch *batch, int signal, const struct error *err) {
    struct target *target = batch->target;
    size_t count = batch->members->len;
    store_members(batch);
    target->synced = false; /* a table that does not answer a sync either is the one at fault */
    target->suspects = MAX(target->suspects, (int64_t)count);
    target->batch_limit = MAX(count / 2, 1);
    struct delivery delivery;
    if (count > 1 || !current(batch, 0, &delivery) || delivery.state != STATE_LOADING)
        return 0;
    target->strikes = target->accused == delivery.number ? target->strikes + 1 : 1;
    target->accused = delivery.number;
    if (target->strikes < (signal == SIGKILL ? STRIKES_BY_SIGKILL : STRIKES))
        return 0;
    delivery.processed_time = batch->began;
    delivery_move(batch->keeper, &delivery, STATE_FAILED,
                  arena_printf(&batch->keeper->scratch, "each time that this file was read, %s", err->message));
    target->suspects = target->accused = 0;
    return 0;
}

static bool adds_rows(const struct outcome *outcome) {
    return outcome->kind == OUTCOME_LOADED || outcome->kind == OUTCOME_APPENDED;
}

static guint hash_of_mark(const void *mark) {
    return (guint)((const struct load_mark *)mark)->hash.low;
}

static gboolean marks_equal(const void *a, const void *b) {
    const struct load_mark *first = a, *second = b;
    return first->size == second->size && first->hash.low == second->hash.low && first->hash.high == second->hash.high;
}

/* duplicates=content: a file whose bytes turn out to be known is read again, to be compared with its twin. */
static bool refer_to_twin(struct batch *batch, struct delivery *delivery, const struct outcome *outcome,
                          GHashTable *seen) {
    if (outcome->kind != OUTCOME_LOADED || outcome->mark.size == 0 ||
        delivery->flags & (FLAG_RELOAD | FLAG_TWIN | FLAG_GROWING))
        return false;
    const struct member *first = g_hash_table_lookup(seen, &outcome->mark);
    struct delivery twin;
    int64_t number =
        first ? first->claim.number : ledger_with_content(batch->keeper->ledger, delivery->target, &outcome->mark);
    if (number > delivery->number || !delivery_get(batch->keeper, number, &twin))
        return false;
    twin.flags |= FLAG_PINNED;
    ledger_put(batch->keeper->ledger, &twin);
    delivery->earlier = number;
    delivery->flags |= FLAG_TWIN;
    ledger_put(batch->keeper->ledger, delivery);
    return true;
}

/* An append after a writer was cut off must have mended the record, and not begun another in the middle of it. */
static bool refuse_bad_resumption(struct batch *batch, struct delivery *delivery, const struct outcome *outcome) {
    if (!(delivery->flags & FLAG_RESUMED) || delivery->flags & FLAG_RELEASED || !adds_rows(outcome) ||
        outcome->corrupt_rows + outcome->rescued_rows == 0)
        return false;
    delivery->evidence = "its writer was cut off, and what was appended since leaves a record of the wrong shape";
    outcome_refuse(batch->keeper, delivery, &(struct outcome){.kind = OUTCOME_INCOMPLETE, .reason = delivery->evidence},
                   delivery->path);
    return true;
}

static bool is_acceptable(struct batch *batch, const struct outcome *outcomes) {
    bool acceptable = true, by_content = batch->feed && feed_options(batch->feed)->duplicates == DUPLICATES_CONTENT;
    g_autoptr(GHashTable) seen = g_hash_table_new(hash_of_mark, marks_equal);
    for (size_t i = 0; i < batch->members->len; i++) {
        struct delivery delivery;
        if (member_at(batch, i)->claim.disturbed || !current(batch, i, &delivery) || delivery.state != STATE_LOADING ||
            refuse_bad_resumption(batch, &delivery, &outcomes[i]) ||
            (by_content && refer_to_twin(batch, &delivery, &outcomes[i], seen)))
            acceptable = false;
        else if (by_content && outcomes[i].kind == OUTCOME_LOADED)
            g_hash_table_insert(seen, (void *)&outcomes[i].mark, member_at(batch, i));
    }
    return acceptable;
}

static bool needs_commit(const struct batch *batch, const struct outcome *outcomes) {
    for (size_t i = 0; i < batch->members->len; i++) {
        const struct delivery *delivery = &member_at(batch, i)->delivery;
        bool is_idle_log = delivery->flags & FLAG_GROWING && outcomes[i].mark.size == 0;
        if (outcomes[i].kind <= OUTCOME_ADOPTED && !outcome_is_void(delivery, &outcomes[i]) && !is_idle_log)
            return true;
    }
    return !batch->feed && batch->removals->len + batch->records->len > 0;
}

static void count_done(struct keeper *keeper, const struct delivery *delivery) {
    if (delivery->state == STATE_READY || delivery->state == STATE_WAITING)
        return;
    keeper->status.done_files++;
    keeper->status.done_bytes += delivery->file.size - delivery->start;
    keeper->status.dropped_rows += delivery->dropped_rows;
    keeper->status.loaded_files += delivery->state == STATE_LOADED;
    keeper->status.duplicate_files += delivery->state == STATE_DUPLICATE;
}

/* `table` is NULL if nothing was committed. */
static void apply_outcome(struct batch *batch, size_t index, struct outcome *outcome, const struct table_state *table,
                          struct commit_figures *figures) {
    struct keeper *keeper = batch->keeper;
    struct delivery delivery;
    bool found = current(batch, index, &delivery);
    ledger_unclaim(keeper->ledger, &member_at(batch, index)->claim);
    if (!found || state_is_committed(delivery.state) ||
        (delivery.state != STATE_LOADING && (!table || outcome->kind > OUTCOME_ADOPTED)))
        return;
    if (member_at(batch, index)->unstored) {
        count_as_stored(batch, member_at(batch, index));
        ledger_name(keeper->ledger, delivery.path, delivery.number);
    }
    delivery.processed_time = batch->began;
    if (outcome->kind > OUTCOME_ADOPTED) {
        outcome_refuse(keeper, &delivery, outcome, g_array_index(batch->inputs, struct job_input, index).path);
    } else if (!table || outcome_is_void(&delivery, outcome)) {
        outcome_void(keeper, &delivery);
    } else {
        outcome->table_version = table->version;
        outcome->commit_time = figures->time;
        outcome_commit(keeper, &delivery, outcome, figures);
    }
    count_done(keeper, &delivery);
}

static void apply_removals(struct batch *batch, const struct outcome *outcomes) {
    struct keeper *keeper = batch->keeper;
    for (size_t i = 0; i < batch->removals->len; i++) {
        const struct job_removal *removal = &g_array_index(batch->removals, struct job_removal, i);
        if (!removal_applies(removal, outcomes))
            continue;
        const char *reason = removal->input < 0
                                 ? arena_printf(&keeper->scratch, "its rows were retracted by %s",
                                                batch->target->retraction->operator_name)
                                 : arena_printf(&keeper->scratch, "its rows were replaced by those of @%s",
                                                member_at(batch, removal->input)->delivery.id);
        outcome_remove(keeper, delivery_number_of(removal->id), reason);
    }
}

static void announce_commit(struct batch *batch, const struct commit_figures *figures) {
    struct keeper *keeper = batch->keeper;
    keeper->status.commits++;
    keeper->status.rows += figures->rows;
    keeper->status.rescued_rows += figures->rescued_rows;
    keeper->status.corrupt_rows += figures->corrupt_rows;
    keeper_announce(keeper, batch->target,
                    &(struct keeper_event){.kind = KEEPER_COMMIT,
                                           .version = figures->version,
                                           .files = figures->files,
                                           .bytes = figures->bytes,
                                           .rows = figures->rows,
                                           .rescued_rows = figures->rescued_rows,
                                           .corrupt_rows = figures->corrupt_rows,
                                           .duration = figures->duration,
                                           .state = STATE_NONE});
}

static int apply(struct batch *batch, struct outcome *outcomes, const struct table_state *table, struct error *err) {
    struct keeper *keeper = batch->keeper;
    int64_t now = g_get_real_time();
    struct commit_figures figures = {
        .version = table ? table->version : -1, .time = now, .duration = now - batch->began};
    for (size_t i = 0; i < batch->members->len && keeper->faults == batch->faults; i++) {
        apply_outcome(batch, i, &outcomes[i], table, &figures);
        keeper_breathe(keeper);
    }
    if (keeper->faults != batch->faults)
        return keeper_ledger_failed(err);
    if (!table)
        return 0;
    apply_removals(batch, outcomes);
    ledger_count_commit(keeper->ledger, batch->target->row.number, &figures);
    batch->target->verified_at = now;
    batch->target->wants_sync |= now > batch->target->audited_at + OVERWRITE_WINDOW;
    bool recorded = outcome_settle_table(keeper, batch->target, table, true);
    announce_commit(batch, &figures);
    return recorded ? 0 : keeper_ledger_failed(err);
}

/* The table's features forbid taking rows out, so trying again is of no use. */
static int refuse_removals(struct batch *batch, int code, const struct error *err) {
    int refused = 0;
    for (size_t i = 0; i < batch->removals->len; i++) {
        int64_t input = g_array_index(batch->removals, struct job_removal, i).input;
        struct delivery delivery;
        if (input >= 0 && current(batch, input, &delivery) && delivery.state == STATE_LOADING && ++refused)
            delivery_move(batch->keeper, &delivery, STATE_FAILED, err->message);
    }
    return refused ? 0 : code;
}

static int commit(struct lane *lane, struct batch *batch, struct outcome *outcomes, struct error *err) {
    struct target *target = batch->target;
    struct job job = target_job(batch->keeper, target, batch->feed, JOB_COMMIT, &batch->arena);
    job.batch = target->attempted_batch = MAX(MAX(target->row.batch, target->attempted_batch) + 1, g_get_real_time());
    struct reply reply;
    int rc = lane_run(lane, &job, NULL, &reply, err);
    if (rc < 0)
        return rc == -EOPNOTSUPP ? refuse_removals(batch, rc, err) : rc;
    return apply(batch, outcomes, &reply.table, err);
}

static int discard(struct lane *lane, struct batch *batch, struct error *err) {
    struct job job = target_job(batch->keeper, batch->target, batch->feed, JOB_DISCARD, &batch->arena);
    struct reply reply;
    return lane_run(lane, &job, NULL, &reply, err);
}

/* Returns 1 if the same work is to be done again. */
static int load(struct lane *lane, struct batch *batch, struct error *err) {
    struct keeper *keeper = batch->keeper;
    struct job job = target_job(keeper, batch->target, batch->feed ? batch->feed : batch->target->last_feed, JOB_LOAD,
                                &batch->arena);
    job.input_count = batch->inputs->len;
    job.inputs = (struct job_input *)batch->inputs->data;
    job.removal_count = batch->removals->len;
    job.removals = (struct job_removal *)batch->removals->data;
    job.record_count = batch->records->len;
    job.records = (struct outcome *)batch->records->data;
    struct reply reply;
    int rc = lane_run(lane, &job,
                      &(struct job_helper){.progress = note_progress, .open_input = open_input, .context = batch},
                      &reply, err);
    if (rc == -EOWNERDEAD && batch->members->len > 0)
        return bisect(batch, lane->link.death, err);
    if (rc < 0)
        return rc == -EOPNOTSUPP ? refuse_removals(batch, rc, err) : rc;
    if (reply.outcome_count != job.input_count)
        return error_set(err, -EPROTO, "the worker did not answer for every file");
    G_GNUC_UNUSED AUTO_ARENA outcome_arena = lane->replies;
    lane->replies = (struct arena){0};
    if (keeper->stopping || keeper->faults != batch->faults || !is_acceptable(batch, reply.outcomes)) {
        batch->target->redo_to = batch->target->row.loading_to;
        TRY(discard(lane, batch, err));
        return 1;
    }
    batch->target->suspects = MAX(batch->target->suspects - (int64_t)batch->members->len, 0);
    if (needs_commit(batch, reply.outcomes))
        return commit(lane, batch, reply.outcomes, err);
    TRY(apply(batch, reply.outcomes, NULL, err));
    return discard(lane, batch, err);
}

static void show_loading(struct batch *batch) {
    struct target_row *row = &batch->target->row;
    for (size_t i = 0; i < batch->members->len; i++) {
        int64_t number = member_at(batch, i)->claim.number;
        row->loading_from = i == 0 ? number : MIN(row->loading_from, number);
        row->loading_to = MAX(row->loading_to, number);
    }
    ledger_put_target(batch->keeper->ledger, row);
    batch->keeper->status.loading_files += batch->members->len;
    batch->keeper->status.loading_bytes += batch->bytes;
}

static void finish(struct batch *batch) {
    struct keeper *keeper = batch->keeper;
    struct target_row *row = &batch->target->row;
    store_members(batch);
    for (size_t i = 0; i < batch->members->len; i++)
        ledger_unclaim(keeper->ledger, &member_at(batch, i)->claim);
    keeper->status.loading_files -= batch->members->len;
    keeper->status.loading_bytes -= batch->bytes;
    keeper->status.read_bytes -= batch->read_bytes;
    if (row->loading_to || !batch->feed) {
        row->loading_from = row->loading_to = 0;
        ledger_put_target(keeper->ledger, row);
    }
    if (batch->feed && batch->members->len > 0)
        batch->feed->has_ready = !keeper_commit(keeper) || keeper->express.deliveries ||
                                 ledger_first_due(keeper->ledger, STATE_READY, batch->feed->row.number);
    g_ptr_array_unref(batch->members);
    g_array_unref(batch->inputs);
    g_array_unref(batch->removals);
    g_array_unref(batch->records);
    arena_free(&batch->arena);
    arena_free(&batch->express_strings);
}

/* Each thread's heap would keep its own largest batch, and the next one seldom fits into the holes. */
static void give_memory_back(struct keeper *keeper) {
    keeper_unlock(keeper);
    malloc_trim(0);
    keeper_lock(keeper);
}

int batch_run(struct lane *lane, struct target *target, struct feed *feed, struct error *err) {
    struct keeper *keeper = lane->keeper;
    struct retraction *retraction = feed || target->row.carried ? NULL : target->retraction;
    struct batch batch = {
        .keeper = keeper,
        .target = target,
        .feed = feed,
        .members = g_ptr_array_new(),
        .inputs = g_array_new(false, false, sizeof(struct job_input)),
        .removals = g_array_new(false, false, sizeof(struct job_removal)),
        .records = g_array_new(false, false, sizeof(struct outcome)),
        .began = g_get_real_time(),
        .faults = keeper->faults,
    };
    if (feed)
        batch_gather(&batch);
    else if (retraction)
        batch_gather_retraction(&batch, retraction);
    else
        batch_gather_history(&batch);
    show_loading(&batch);
    int rc = keeper_commit(keeper) && keeper->faults == batch.faults ? 0 : keeper_ledger_failed(err);
    if (rc == 0 && batch.members->len + batch.removals->len + batch.records->len > 0)
        rc = load(lane, &batch, err);
    if (rc == 0 && !feed && !retraction)
        target->row.carried = batch.carried;
    if (retraction && (rc == 0 || rc == -EOPNOTSUPP)) {
        *retraction = (struct retraction){retraction->numbers, retraction->operator_name, true, rc, *err};
        target->retraction = NULL;
        rc = 0;
    }
    if (feed && rc < 0)
        feed->has_ready = true;
    bool was_large = batch.members->len >= WORTH_TRIMMING;
    finish(&batch);
    if (was_large)
        give_memory_back(keeper);
    return MIN(rc, 0);
}
