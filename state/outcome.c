#include "state/outcome.h"

#include "base/escape.h"
#include "base/io.h"
#include "state/cleanup.h"
#include "state/feeds.h"
#include "state/judge.h"
#include "state/open_file.h"
#include "state/remote.h"
#include "state/spool.h"

/* Keeps a file that the worker and the keeper see differently from being tried without pause. */
enum { CHANGED_PAUSE = 100 * G_TIME_SPAN_MILLISECOND };

bool outcome_is_void(const struct delivery *delivery, const struct outcome *outcome) {
    return outcome->kind == OUTCOME_DUPLICATE && delivery->flags & (FLAG_RECHECK | FLAG_GROWING);
}

static bool is_head(struct keeper *keeper, const struct delivery *delivery) {
    struct delivery head;
    return delivery->file.inode && (!(delivery->flags & FLAG_SUPERSEDED) ||
                                    (ledger_get_by_file(keeper->ledger, &delivery->file, &head, &keeper->scratch) &&
                                     head.number == delivery->number));
}

void outcome_void(struct keeper *keeper, struct delivery *delivery) {
    struct delivery previous;
    bool has_previous = delivery_previous(keeper, delivery, &previous) == LINEAGE_LOADED;
    bool gives_back = has_previous && is_head(keeper, delivery) &&
                      (delivery->flags & FLAG_CONTINUES || delivery->flags & FLAG_RECHECK);
    if (gives_back) {
        previous.file = delivery->file;
        previous.path = delivery->path;
        previous.location = delivery->location;
        previous.flags &= ~(FLAG_SUPERSEDED | FLAG_RECOVERED | FLAG_GROWING);
        previous.flags |= delivery->flags & FLAG_GROWING;
        cleanup_arm(keeper, &previous);
        ledger_put(keeper->ledger, &previous);
    }
    spool_release(keeper, delivery);
    delivery_forget(keeper, delivery);
    if (gives_back)
        ledger_name(keeper->ledger, delivery_place(&previous), previous.number);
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

/* The worker chooses among a copy's originals, and a manifest may tell of a load under another name. */
static void link_to_continued(struct keeper *keeper, struct delivery *delivery, int64_t number) {
    struct delivery continued;
    if (!number || (delivery_previous(keeper, delivery, &continued) == LINEAGE_LOADED && continued.number == number) ||
        !delivery_get(keeper, number, &continued) || !continued.commit_time ||
        delivery_leads_to(keeper, number, delivery->number))
        return;
    continued.flags |= FLAG_PINNED;
    ledger_put(keeper->ledger, &continued);
    delivery->earlier = number;
}

static bool must_keep(struct keeper *keeper, const struct delivery *delivery, const struct outcome *outcome) {
    struct delivery previous;
    const struct feed *feed = feed_numbered(keeper, delivery->feed);
    if (outcome->keep_source || outcome->kind == OUTCOME_ADOPTED)
        return true;
    /* Its rows are another path's, whose next version will take them out. */
    if (delivery->flags & FLAG_TWIN && feed && feed_options(feed)->on_rewrite == ON_REWRITE_REPLACE)
        return true;
    /* Bytes that were not read this time are in the table only as far as they were before. */
    return outcome->kind != OUTCOME_LOADED && delivery_previous(keeper, delivery, &previous) == LINEAGE_LOADED &&
           previous.flags & (FLAG_KEEP | FLAG_RETRACTED);
}

static void count(const struct delivery *delivery, struct commit_figures *figures) {
    figures->files++;
    figures->bytes += delivery->state == STATE_LOADED ? delivery->mark.size - delivery->start : 0;
    figures->rows += delivery->rows;
    figures->rescued_rows += delivery->rescued_rows;
    figures->corrupt_rows += delivery->corrupt_rows;
    figures->latency =
        MAX(figures->latency, delivery->commit_time - MAX(delivery->close_time, delivery->discovery_time));
}

const char *outcome_waiver_key(struct keeper *keeper, int64_t target) {
    return arena_printf(&keeper->scratch, "line_end_waived %lld", (long long)target);
}

void outcome_commit(struct keeper *keeper, struct delivery *delivery, const struct outcome *outcome,
                    struct commit_figures *figures) {
    enum delivery_state state = outcome->kind == OUTCOME_DUPLICATE ? STATE_DUPLICATE : STATE_LOADED;
    link_to_continued(keeper, delivery, outcome->continues);
    delivery->flags &= ~(FLAG_RETRACTED | FLAG_DOUBTED | FLAG_ADOPTED);
    delivery->flags |=
        (must_keep(keeper, delivery, outcome) ? FLAG_KEEP : 0) | (outcome->kind == OUTCOME_ADOPTED ? FLAG_ADOPTED : 0);
    delivery->flags |= outcome->mark.open_ended ? FLAG_OPEN_ENDED : 0;
    if (outcome->waives_line_end)
        ledger_set_number(keeper->ledger, outcome_waiver_key(keeper, delivery->target), 1);
    delivery->start = outcome->kind == OUTCOME_APPENDED ? outcome->offset : 0;
    delivery->mark = outcome->mark;
    delivery->rows = outcome->rows;
    delivery->rescued_rows = outcome->rescued_rows;
    delivery->corrupt_rows = outcome->corrupt_rows;
    delivery->dropped_rows = outcome->dropped_rows;
    delivery->rescued_columns = outcome->rescued_columns;
    delivery->expectations = describe_expectations(outcome, &keeper->scratch);
    delivery->dialect = outcome->dialect;
    delivery->table_version = outcome->table_version;
    delivery->commit_time = MAX(outcome->commit_time, 1);
    delivery->evidence = delivery->expected_sha256 = NULL;
    delivery->queue = delivery->due = 0;
    if (!is_head(keeper, delivery))
        delivery->file.inode = 0;
    const struct feed *feed = feed_numbered(keeper, delivery->feed);
    if (!feed || !feed->route->archive)
        spool_release(keeper, delivery);
    cleanup_arm(keeper, delivery);
    const char *remark = outcome->kind == OUTCOME_ADOPTED ? "adopted: another tool loaded it" : outcome->reason;
    delivery_move(keeper, delivery, state, remark);
    ledger_count_quality(keeper->ledger, delivery->target, delivery->number, outcome);
    count(delivery, figures);
}

static void look_again(struct keeper *keeper, struct delivery *delivery) {
    struct facts file;
    if (source_is_bucket(keeper)) {
        remote_missed(keeper, delivery);
        return;
    }
    if (!(delivery->flags & FLAG_SPOOLED) && *delivery_place(delivery) != '/' && is_head(keeper, delivery) &&
        !open_file_find(keeper, &delivery->file)) {
        delivery->flags = (delivery->flags | FLAG_LISTED | FLAG_REOPENED) & ~(FLAG_GUARDED | FLAG_GROWING);
        judge_afresh(keeper, delivery, g_get_real_time() + CHANGED_PAUSE);
        return;
    }
    /* It may just have been appended to through the mount, which guards it from then on. */
    AUTO_FD fd = delivery_open(keeper, delivery);
    if (fd >= 0 && facts_of(&keeper->source, fd, &file) == 0 && file.size >= delivery->file.size &&
        delivery->flags & FLAG_GUARDED && !(delivery->flags & FLAG_SPOOLED) && open_file_find(keeper, &file))
        delivery_move(keeper, delivery, STATE_READY, NULL);
    else if (fd >= 0 && open_file_find(keeper, &delivery->file) && !(delivery->flags & FLAG_GUARDED))
        delivery_hold(keeper, delivery, QUEUE_SETTLE, g_get_real_time() + CHANGED_PAUSE, NULL);
    else
        delivery_vanish(keeper, delivery);
    keeper_schedule(keeper, g_get_real_time() + CHANGED_PAUSE);
}

/* Only if all that was loaded of the cut file is in this table, under ids that its rows can be found by. */
static bool may_mend(struct keeper *keeper, struct delivery *delivery, int64_t cut) {
    struct delivery part;
    link_to_continued(keeper, delivery, cut);
    if (delivery_previous(keeper, delivery, &part) != LINEAGE_LOADED || part.number != cut)
        return false;
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(int64_t));
    delivery_parts(keeper, &part, parts);
    for (size_t i = 0; i < parts->len; i++)
        if (!delivery_get(keeper, g_array_index(parts, int64_t, i), &part) || part.target != delivery->target ||
            part.flags & (FLAG_ADOPTED | FLAG_INHERITED))
            return false;
    return part.state == STATE_LOADED && part.start == 0;
}

void outcome_refuse(struct keeper *keeper, struct delivery *delivery, const struct outcome *outcome, const char *path) {
    bool is_current = is_head(keeper, delivery) && !(delivery->flags & FLAG_SPOOLED);
    bool is_archived = *delivery_place(delivery) == '/';
    delivery->dialect = outcome->dialect;
    if (outcome->kind == OUTCOME_CHANGED) {
        look_again(keeper, delivery);
    } else if (outcome->kind == OUTCOME_MENDS && may_mend(keeper, delivery, outcome->continues)) {
        delivery->flags |= FLAG_RELOAD;
        delivery_move(keeper, delivery, STATE_READY, NULL);
    } else if (outcome->kind == OUTCOME_MENDS) {
        outcome_refuse(keeper, delivery, &(struct outcome){.kind = OUTCOME_FAILED, .reason = outcome->reason}, path);
    } else if (outcome->kind == OUTCOME_IGNORED && !g_str_equal(path, delivery->path)) {
        delivery_move(keeper, delivery, STATE_READY, NULL); /* its new name may tell the format */
    } else if (outcome->kind == OUTCOME_INCOMPLETE && delivery->flags & FLAG_GROWING) {
        outcome_void(keeper, delivery);
    } else if (!is_current && !is_archived && (outcome->kind != OUTCOME_FAILED || !(delivery->flags & FLAG_SPOOLED))) {
        /* The producer has moved on from a version that was not whole, or its later version holds all of it. */
        spool_release(keeper, delivery);
        delivery->file.inode = is_head(keeper, delivery) ? delivery->file.inode : 0;
        delivery->file.changed = 0;
        delivery_move(keeper, delivery, STATE_WITHDRAWN,
                      arena_printf(&keeper->scratch,
                                   "it was rewritten or deleted, and could not be loaded as it was: %s",
                                   outcome->reason));
    } else if (outcome->kind == OUTCOME_IGNORED) {
        delivery->flags |= FLAG_UNKNOWN_FORMAT;
        delivery_move(keeper, delivery, STATE_IGNORED, outcome->reason);
    } else {
        delivery_move(keeper, delivery, outcome->kind == OUTCOME_FAILED ? STATE_FAILED : STATE_INCOMPLETE,
                      outcome->reason);
    }
}

void outcome_remove(struct keeper *keeper, int64_t number, const char *reason) {
    struct delivery delivery;
    if (!delivery_get(keeper, number, &delivery) || !state_is_committed(delivery.state))
        return;
    delivery.flags = (delivery.flags | FLAG_RETRACTED) & ~FLAG_DOUBTED;
    delivery_move(keeper, &delivery, STATE_WITHDRAWN, reason);
}

bool outcome_settle_table(struct keeper *keeper, struct target *target, const struct table_state *table,
                          bool by_commit) {
    struct target_row row = target->row;
    bool is_ours = table->batch > 0 && (by_commit || row.reset == RESET_NONE || !table->rolled_back);
    g_autofree char *id = g_strdup(is_ours ? table->id : NULL);
    row.table_id = id;
    row.batch = table->batch;
    row.version = table->version;
    row.commit_time = table->batch == target->row.batch && row.commit_time ? row.commit_time
                      : table->batch                                       ? table->commit_time
                                                                           : 0;
    row.reset =
        row.reset && !by_commit && (table->rolled_back || table->has_foreign_rows) ? RESET_ACCEPTED : RESET_NONE;
    row.loading_from = row.loading_to = 0;
    ledger_put_target(keeper->ledger, &row);
    ledger_put_schema(keeper->ledger, row.number, table);
    remote_note_catalog(keeper, target, table->catalog_problem);
    if (!keeper_commit(keeper))
        return false;
    g_free(target->row.table_id);
    target->row = row;
    target->row.table_id = g_steal_pointer(&id);
    if (table->maintenance_due && by_commit) {
        target->wants_maintenance = true;
        pthread_cond_signal(&keeper->wake_maintainer);
    }
    return true;
}
