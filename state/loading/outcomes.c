#include "state/loading/outcomes.h"

#include "base/escape.h"
#include "base/io.h"
#include "state/core/history.h"
#include "state/core/open_files.h"
#include "state/core/parts.h"
#include "state/core/task.h"
#include "state/intake/observe.h"
#include "state/intake/readiness.h"
#include "state/model/keys.h"
#include "state/model/log_names.h"

enum {
    CHANGED_PAUSE = 100 * G_TIME_SPAN_MILLISECOND, /* for a file that the worker and the keeper see differently */
    FIRST_BACKOFF = 50 * G_TIME_SPAN_MILLISECOND,
    LONGEST_BACKOFF = 30 * G_TIME_SPAN_SECOND,
    PAUSED_RETRY = 2 * G_TIME_SPAN_SECOND,
    QUIET_FAILURES = 2, /* a lost race or a restarted worker is no news */
};

static const char *waiver_key(struct core *core, int64_t table) {
    return arena_printf(&core->scratch, "line_end_waived %lld", (long long)table);
}

bool table_waives_line_end(struct core *core, const struct table *table) {
    return ledger_number(core->ledger, waiver_key(core, table->row.number));
}

static const char *snapshot_key(struct core *core, int64_t table) {
    return arena_printf(&core->scratch, "snapshot %lld", (long long)table);
}

int64_t table_snapshot(struct core *core, const struct table *table) {
    return ledger_number(core->ledger, snapshot_key(core, table->row.number));
}

/* `is_first`: no load before it in its commit brought rows. */
static void note_effect(struct core *core, const struct delivery *load, bool is_first) {
    if (load->effect == EFFECT_REPLACES_ALL)
        ledger_set_number(core->ledger, snapshot_key(core, load->table), load->number);
    else if (load->rows > 0 && is_first)
        ledger_set_text(core->ledger, snapshot_key(core, load->table), NULL);
}

static const char *describe_expectations(const struct outcome *outcome, struct arena *arena) {
    if (outcome->expectation_count == 0)
        return NULL;
    AUTO_BUF json = {0};
    for (size_t i = 0; i < outcome->expectation_count; i++) {
        const struct expectation_count *count = &outcome->expectations[i];
        buf_append_byte(&json, i ? ',' : '{');
        escape_json(&json, span_of(count->name));
        buf_printf(&json, ":{\"passed\":%lld,\"failed\":%lld}", (long long)count->passed, (long long)count->failed);
    }
    buf_append_byte(&json, '}');
    return arena_strdup(arena, buf_text(&json));
}

/* Its rows are another path's, whose next version will take them out. */
static bool borrows_replaceable_rows(struct core *core, const struct delivery *delivery) {
    const struct feed *feed = feed_numbered(core, delivery->feed);
    struct delivery twin;
    return delivery->stage == STAGE_DUPLICATE && feed && feed_options(feed)->on_rewrite == ON_REWRITE_REPLACE &&
           delivery_get(core, delivery->continues, &twin) && twin.file_key != delivery->file_key &&
           !g_str_equal(path_stem(twin.path, &core->scratch), path_stem(delivery->path, &core->scratch));
}

static void count(const struct delivery *delivery, struct commit_figures *figures) {
    figures->files++;
    figures->bytes += delivery->stage == STAGE_DUPLICATE ? 0 : delivery->mark.size - delivery->start;
    figures->rows += delivery->rows;
    figures->rescued_rows += delivery->rescued_rows;
    figures->corrupt_rows += delivery->corrupt_rows;
    figures->latency =
        MAX(figures->latency, delivery->commit_time - MAX(delivery->close_time, delivery->discovery_time));
}

static void take_entry(struct core *core, struct delivery *delivery, const struct outcome *outcome) {
    delivery->start = outcome->kind == OUTCOME_APPENDED ? outcome->offset : 0;
    delivery->mark = outcome->mark;
    delivery->continues = outcome->continues;
    delivery->file_key = outcome->file_key;
    delivery->effect = outcome->effect;
    delivery->rows = outcome->rows;
    delivery->rescued_rows = outcome->rescued_rows;
    delivery->corrupt_rows = outcome->corrupt_rows;
    delivery->dropped_rows = outcome->dropped_rows;
    delivery->rescued_columns = outcome->rescued_columns;
    delivery->expectations = describe_expectations(outcome, &core->scratch);
    delivery->dialect = outcome->dialect;
    delivery->table_version = outcome->table_version;
    delivery->commit_time = MAX(outcome->commit_time, 1);
    delivery->keep_source = outcome->keep_source || outcome->kind == OUTCOME_ADOPTED;
}

void outcome_commit(struct core *core, struct delivery *delivery, const struct outcome *outcome,
                    struct commit_figures *figures) {
    bool is_adopted = outcome->kind == OUTCOME_ADOPTED;
    const char *remark = is_adopted && !outcome->reason ? "adopted: another tool loaded it" : outcome->reason;
    delivery_enter(delivery,
                   is_adopted                           ? STAGE_ADOPTED
                   : outcome->kind == OUTCOME_DUPLICATE ? STAGE_DUPLICATE
                                                        : STAGE_LOADED,
                   remark);
    take_entry(core, delivery, outcome);
    delivery->keep_source |= borrows_replaceable_rows(core, delivery);
    delivery->doubt = DOUBT_NONE;
    delivery->evidence = delivery->expected_sha256 = NULL;
    delivery->job = 0;
    history_file(core, delivery, outcome->alias);
    note_effect(core, delivery, figures->rows == 0);
    if (outcome->waives_line_end)
        ledger_set_number(core->ledger, waiver_key(core, delivery->table), 1);
    if (delivery->presence == PRESENCE_CURRENT && !open_file_find(core, &delivery->file))
        journal_forget_loaded(core, &delivery->file);
    struct feed *feed = feed_numbered(core, delivery->feed);
    if (feed && delivery->rows > 0 && feed->fed_time != delivery->commit_time)
        ledger_note_fed(core->ledger, feed->row.number, feed->fed_time = delivery->commit_time);
    if (!feed || !feed->route->archive || !delivery_is_spooled(delivery))
        delivery_release_spool(core, delivery);
    delivery_arm_cleanup(core, delivery);
    delivery_save(core, delivery);
    spool_drop_partials(core, delivery);
    ledger_count_quality(core->ledger, delivery->table, delivery->number, outcome);
    count(delivery, figures);
}

void outcome_restate(struct core *core, struct delivery *load, const struct outcome *entry) {
    load->effect = entry->effect;
    load->rows = entry->rows;
    load->rescued_rows = entry->rescued_rows;
    load->corrupt_rows = entry->corrupt_rows;
    load->dropped_rows = entry->dropped_rows;
    load->rescued_columns = entry->rescued_columns;
    load->dialect = entry->dialect;
    load->mark.next_row_index = entry->mark.next_row_index;
    load->mark.header = entry->mark.header;
    load->mark.sample = entry->mark.sample;
    load->keep_source |= entry->keep_source;
    note_effect(core, load, true);
    delivery_save(core, load);
}

void outcome_void(struct core *core, struct delivery *delivery, int64_t seen) {
    struct delivery load;
    /* The first lines of a file that grows may repeat those of another, which does not make it that file. */
    if (delivery_get(core, seen, &load) && load.commit_time &&
        (delivery->container || same_file(&load.file, &delivery->file) ||
         (delivery_is_head(delivery) && (delivery_was_listed(delivery) || load.presence == PRESENCE_UNKNOWN)))) {
        if (delivery->container) {
            delivery_save(core, &load); /* so that the container that loses it is looked at */
            load.container = delivery->container;
            load.part = delivery->part;
            load.storage = STORAGE_CONTAINER;
        }
        delivery_rename(core, &load, delivery->path);
        load.file = delivery->file;
        load.extent = delivery->extent == EXTENT_LINES ? EXTENT_LINES : EXTENT_WHOLE;
        load.presence = delivery->presence;
        if (!delivery_is_spooled(&load)) {
            load.location = delivery->storage == STORAGE_SOURCE ? delivery->location : NULL;
            delivery_release_spool(core, &load);
        }
        delivery_arm_cleanup(core, &load);
        delivery_save(core, &load);
        /* A deleted log's entry in the spool is now the load's to let go. */
        delivery->location = delivery->storage == STORAGE_SOURCE ? NULL : delivery->location;
    }
    if (delivery->presence == PRESENCE_CURRENT && !open_file_find(core, &delivery->file))
        journal_forget_loaded(core, &delivery->file);
    /* It had no whole line yet, so its next version is still the first that `>>` made. */
    struct open_file *file = open_file_find(core, &delivery->file);
    if (file && file->snapshot == delivery->number && delivery->change == CHANGE_RESUMED) {
        struct journal_note note = {.doubt = file->doubt, .change = file->change = CHANGE_RESUMED};
        file->is_journaled = file->is_journaled && journal_enter(core, &delivery->file, true, note);
    }
    delivery_forget(core, delivery);
}

static void miss_object(struct core *core, struct delivery *delivery) {
    if (delivery->origin == ORIGIN_LISTED_AGAIN && delivery->stage == STAGE_READY) {
        delivery_move(core, delivery, STAGE_UNREADABLE,
                      "the store keeps listing a version of it that it does not hand out; is a cache or a proxy in "
                      "between?");
        return;
    }
    delivery_lose(core, delivery);
    /* Only once, or a key that is rewritten all the time would keep a single run from ending. */
    if (core->setup.role == KEEPER_LOAD && !core->setup.on_request && !core->schedule.has_looked_again) {
        core->schedule.has_looked_again = true;
        core_relist(core);
    }
}

/* The worker did not find the file as it was described. */
static void look_again(struct core *core, struct delivery *delivery) {
    struct file_stat file;
    bool is_open = open_file_find(core, &delivery->file);
    bool has_left = delivery->storage != STORAGE_SOURCE
                        ? core_look(core, delivery_place(delivery), &file) < 0 || file.size < delivery->file.size
                        : core_has_left(core, delivery_place(delivery), &delivery->file, &file);
    delivery->processed_time = 0;
    if (has_left && !(moves_pending(core) && delivery->storage == STORAGE_SOURCE)) {
        delivery_lose(core, delivery);
    } else if (!has_left && (is_open || !delivery_is_head(delivery))) {
        /* It may just have been opened or appended to through the mount, which guards it from then on. */
        if (file.mode && file.size < delivery->file.size)
            delivery_lose(core, delivery);
        else
            delivery_save(core, delivery);
    } else {
        delivery->origin = delivery->origin == ORIGIN_CLOSED ? ORIGIN_LISTED : delivery->origin;
        delivery->extent = EXTENT_WHOLE;
        delivery->restless_since = delivery->restless_since ? delivery->restless_since : delivery->quiet_since;
        delivery->due = core->clock.now + CHANGED_PAUSE;
        delivery_move(core, delivery, STAGE_SETTLING, NULL);
        core_timers_at(core, delivery->due);
    }
}

static const char *question_about(struct core *core, const struct delivery *delivery, int64_t number) {
    struct delivery load;
    const char *other = delivery_get(core, number, &load) && !g_str_equal(load.path, delivery->path)
                            ? load.path
                            : "its earlier version";
    return arena_printf(
        &core->scratch,
        "it shares records with what was loaded from %s, but is not that file with more at the end, so "
        "adding it could double rows; `landfs reload` replaces the old rows, `release` adds the new "
        "ones and `dismiss` drops them, or onRewrite=replace, onRewrite=add, duplicates=load or writeMode decides "
        "for the whole feed",
        other);
}

/* The producer has moved on from a version that was not whole, or its later version holds all of it. */
static void discard_refused(struct core *core, struct delivery *delivery, const struct outcome *outcome) {
    if (outcome->kind == OUTCOME_INCOMPLETE && delivery_is_spooled(delivery))
        spool_keep_partial(core, delivery);
    else
        delivery_release_spool(core, delivery);
    delivery_move(core, delivery, STAGE_DISCARDED,
                  arena_printf(&core->scratch, "it was rewritten or deleted, and could not be loaded as it was: %s",
                               outcome->reason));
}

static void hold_as_cut(struct core *core, struct delivery *delivery, const struct outcome *outcome) {
    const char *reason = outcome->reason;
    /* Its writer is known only to the ledger. */
    if (outcome->blames_writer && !delivery->doubt) {
        struct delivery doubted = *delivery;
        doubted.doubt = DOUBT_CUT_OFF;
        readiness_keep_note(core, &doubted);
    }
    /* A time in the first second of 1970 is evidence that a touch would wipe out. */
    if (delivery->file.modified >= 0 && delivery->file.modified < G_TIME_SPAN_SECOND && !delivery->doubt) {
        delivery->doubt = DOUBT_CUT_OFF;
        delivery->evidence = reason;
        readiness_keep_note(core, delivery);
    }
    delivery_move(core, delivery, doubt_holds_back(delivery->doubt) ? STAGE_IN_DOUBT : STAGE_CUT, reason);
}

void outcome_refuse(struct core *core, struct delivery *delivery, const struct outcome *outcome, const char *path) {
    struct delivery holder = delivery_holder(core, delivery);
    bool is_kept = delivery_is_head(&holder) || holder.storage == STORAGE_ARCHIVE ||
                   (outcome->kind == OUTCOME_FAILED && delivery_is_spooled(&holder));
    delivery->dialect = outcome->dialect;
    delivery->processed_time = core->clock.wall;
    if (outcome->kind == OUTCOME_CHANGED && delivery->container) {
        delivery_save(core, delivery);
        if (holder.stage == STAGE_SPLIT)
            outcome_refuse(core, &holder, outcome, holder.path);
    } else if (outcome->kind == OUTCOME_CHANGED && core->setup.is_bucket) {
        miss_object(core, delivery);
    } else if (outcome->kind == OUTCOME_CHANGED) {
        look_again(core, delivery);
    } else if (outcome->kind == OUTCOME_UNDECIDED) {
        delivery->continues = outcome->continues;
        delivery_move(core, delivery, STAGE_UNDECIDED, question_about(core, delivery, outcome->continues));
        readiness_keep_note(core, delivery);
    } else if (outcome->kind != OUTCOME_INCOMPLETE && !g_str_equal(path, delivery->path)) {
        delivery_save(core, delivery); /* it may have been refused for its old name */
    } else if (outcome->kind == OUTCOME_INCOMPLETE && delivery->extent == EXTENT_LINES) {
        outcome_void(core, delivery, delivery->extends);
    } else if (!is_kept) {
        discard_refused(core, delivery, outcome);
    } else if (outcome->kind == OUTCOME_INCOMPLETE) {
        hold_as_cut(core, delivery, outcome);
    } else {
        delivery_move(core, delivery, outcome->kind == OUTCOME_FAILED ? STAGE_UNREADABLE : STAGE_NO_FORMAT,
                      outcome->reason);
    }
}

void outcome_remove(struct core *core, int64_t number, const char *reason) {
    struct delivery delivery;
    if (!delivery_get(core, number, &delivery) || !delivery_is(&delivery, STAGES_IN_TABLE))
        return;
    delivery.unconfirmed = false;
    delivery_move(core, &delivery, STAGE_RETRACTED, reason);
}

void outcome_note_catalog(struct core *core, struct table *table, bool *failed, const char *problem) {
    bool had_failed = *failed;
    *failed = problem != NULL;
    if (problem && !had_failed)
        table_problem(core, table, problem);
    if (!problem && !had_failed)
        return;
    bool any = false;
    FOR_EACH_TABLE(other, core)
    any |= other->catalog_failed || other->publishing_failed;
    if (problem || !any)
        ledger_set_text(core->ledger, "catalog_problem", problem);
}

void outcome_settle_table(struct core *core, struct table *table, const struct table_state *state, bool by_commit) {
    struct table_row *row = &table->row;
    bool was_reset = row->repair == REPAIR_RESET || row->repair == REPAIR_ACCEPTED;
    bool is_ours = state->batch > 0 && (by_commit || !was_reset || !state->rolled_back);
    g_free(row->table_id);
    row->table_id = g_strdup(is_ours ? state->id : NULL);
    if (state->batch != row->batch || !row->commit_time)
        row->commit_time = state->batch ? state->commit_time : 0;
    row->batch = state->batch;
    row->version = state->version;
    row->repair =
        was_reset && !by_commit && (state->rolled_back || state->has_foreign_rows) ? REPAIR_ACCEPTED : REPAIR_NONE;
    row->loading_from = row->loading_to = 0;
    table_save(core, table);
    ledger_put_schema(core->ledger, row->number, state, core->clock.wall);
    outcome_note_catalog(core, table, &table->catalog_failed, state->catalog_problem);
    if (state->maintenance_due && !core->setup.dry_run)
        table->maintain_at = 0;
}

void outcome_announce_commit(struct core *core, const struct table *table, const struct commit_figures *figures) {
    core->status.commits++;
    core->status.rows += figures->rows;
    core->status.rescued_rows += figures->rescued_rows;
    core->status.corrupt_rows += figures->corrupt_rows;
    table_announce(core, table,
                   (struct keeper_event){.kind = KEEPER_COMMIT,
                                         .version = figures->version,
                                         .files = figures->files,
                                         .bytes = figures->bytes,
                                         .rows = figures->rows,
                                         .rescued_rows = figures->rescued_rows,
                                         .corrupt_rows = figures->corrupt_rows,
                                         .duration = figures->duration,
                                         .state = STATE_NONE});
}

static void set_problem(struct core *core, struct table *table, const char *problem, bool is_paused) {
    struct table_row *row = &table->row;
    bool is_new = problem && (!row->problem || row->paused != is_paused);
    if (g_strcmp0(problem, row->problem) == 0 && row->paused == is_paused)
        return;
    g_free(row->problem);
    row->problem = g_strdup(problem);
    row->problem_time = !problem ? 0 : is_new ? core->clock.wall : row->problem_time;
    row->paused = is_paused;
    table_save(core, table);
    if (is_new)
        table_problem(core, table, problem);
}

static void note_failure(struct core *core, struct table *table, int code, const char *message) {
    table->sync = MIN(table->sync, SYNC_STALE);
    table->is_wanted = true;
    deliveries_save_all(core);
    if (code == -ECANCELED)
        return;
    bool is_paused = code == ERR_PAUSED || code == ERR_SETTING;
    table->failures++;
    table->problem_code = code;
    int64_t backoff = MIN((int64_t)FIRST_BACKOFF << MIN(table->failures - 1, 20), LONGEST_BACKOFF);
    table->retry_at = core->clock.now + (!is_paused                    ? backoff
                                         : is_url(table->row.location) ? LONGEST_BACKOFF
                                                                       : PAUSED_RETRY);
    if (is_paused || table->failures > QUIET_FAILURES || (code != -ESTALE && code != -EOWNERDEAD))
        set_problem(core, table, message, is_paused);
}

void outcome_end_task(struct core *core, struct table *table, bool is_proof, int code, const struct error *err) {
    if (code < 0) {
        note_failure(core, table, code, err->message);
    } else if (is_proof) {
        table->failures = table->problem_code = 0;
        set_problem(core, table, NULL, false);
    }
    table->tried_at = table->task->began;
    table->task = NULL;
}
