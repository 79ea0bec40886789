#include "state/judge.h"

#include "state/feeds.h"
#include "state/marker.h"
#include "state/open_file.h"
#include "state/recovery.h"
#include "state/rotation.h"
#include "state/spool.h"

#include <unistd.h>

enum { SKIPS_HAND_OVER = FLAG_RECHECK | FLAG_RELEASED | FLAG_RELOAD | FLAG_ADOPTED | FLAG_SPOOLED };

static bool is_left_out(const struct keeper *keeper, const struct delivery *delivery, const struct options *options) {
    const struct landing *source = &keeper->source;
    /* A directory that was copied since, and has no ledger, has only the modification times to show. */
    bool is_copied =
        source->born > source->first_start && !keeper->had_ledger && delivery->file.changed < keeper->started;
    return !options->include_existing_files && delivery->flags & FLAG_LISTED &&
           (is_copied ? delivery->file.modified : delivery->file.changed) < source->first_start;
}

static const char *ignored_because(struct keeper *keeper, struct delivery *delivery, const struct decision *decision) {
    if (delivery->flags & (FLAG_RELEASED | FLAG_RELOAD | FLAG_ADOPTED))
        return NULL;
    if (decision->ignored)
        return decision->ignored;
    if (delivery->flags & FLAG_RECHECK)
        return NULL;
    if (delivery->flags & FLAG_ROTATED_COPY)
        return "it is a rotated copy of a log whose lines `tail` loads";
    if (!delivery->counted.files && is_left_out(keeper, delivery, decision->route->options))
        delivery->flags |= FLAG_EXCLUDED;
    if (delivery->flags & FLAG_EXCLUDED)
        return "it was there before the first start, and includeExistingFiles was false";
    return route_ignores_time(decision->route, delivery->file.modified);
}

int judge_route(struct keeper *keeper, struct delivery *delivery, const struct route *route, struct error *err) {
    struct feed *feed = feed_numbered(keeper, delivery->feed);
    bool chosen_by_operator = feed && (*feed->row.extra || delivery->flags & FLAG_RELOAD);
    if (!chosen_by_operator)
        TRY(feed_for_path(keeper, route, delivery->path, &feed, err));
    delivery->feed = feed->row.number;
    delivery->target = feed->row.target;
    return 0;
}

static void gather_evidence(struct keeper *keeper, struct delivery *delivery) {
    bool is_recheck = delivery->flags & FLAG_RECHECK && delivery->flags & FLAG_LISTED;
    if (is_recheck || delivery->flags & (FLAG_RELEASED | FLAG_RELOAD | FLAG_ADOPTED))
        delivery->evidence = NULL;
    else if (!delivery->evidence && delivery->job && !job_command(keeper, delivery->job))
        delivery->evidence = "landfs stopped while the job that wrote it was running";
    else if (!delivery->evidence && delivery->flags & FLAG_ABANDONED)
        delivery->evidence = "it has grown since a job failed while writing it, and may still hold that job's lines";
    else if (!delivery->evidence && (delivery->evidence = journal_evidence(keeper->journal, &delivery->file)))
        delivery->flags |= FLAG_MAY_BE_WHOLE;
}

static int64_t patience_ends(const struct delivery *delivery, const struct options *options) {
    if (!(delivery->flags & FLAG_REOPENED) || options->max_settle < 0)
        return NEVER;
    return delivery->discovery_time +
           (options->given.max_settle ? options->max_settle : MAX(options->max_settle, options->settle));
}

static int64_t settled_at(const struct delivery *delivery, const struct options *options) {
    if (delivery->flags & (FLAG_HANDED_OVER | FLAG_GROWING | SKIPS_HAND_OVER))
        return 1;
    return MAX(1, MIN(delivery->close_time + MAX(options->settle, 0), patience_ends(delivery, options)));
}

/* The worker tries a lease too, on a descriptor that it needs anyway; so this is for when it cannot, or has. */
static bool has_unseen_writer(const struct keeper *keeper, const struct delivery *delivery,
                              const struct options *options) {
    bool worth_asking = delivery->state == STATE_WRITING || delivery->flags & FLAG_REOPENED || options->tail > 0 ||
                        keeper->account.other;
    return delivery->flags & FLAG_LISTED && worth_asking &&
           file_has_writer(keeper->source.fd, delivery_place(delivery));
}

/* Cached writes reach the disk out of order, so a stump may be longer than what was written of it. */
static bool was_resumed_past_a_hole(const struct keeper *keeper, const struct delivery *delivery) {
    if (!(delivery->flags & FLAG_RESUMED) || delivery->flags & FLAG_RELEASED)
        return false;
    AUTO_FD fd = delivery_open(keeper, delivery);
    off_t hole = lseek(fd, 0, SEEK_HOLE);
    return hole >= 0 && hole < delivery->file.size;
}

static void judge_closed(struct keeper *keeper, struct delivery *delivery, const struct route *route,
                         int64_t earliest) {
    const struct options *options = route->options;
    int64_t now = g_get_real_time(), due = MAX(settled_at(delivery, options), earliest);
    const char *command = delivery->flags & FLAG_RELEASED ? NULL : job_command(keeper, delivery->job);
    const char *lack = NULL;
    if (has_unseen_writer(keeper, delivery, options)) {
        if (options->tail < 0) {
            delivery_move(keeper, delivery, STATE_WRITING, "some process has it open for writing");
            keeper_schedule(keeper, now + G_TIME_SPAN_SECOND);
            return;
        }
        delivery->flags |= FLAG_GROWING;
        due = earliest;
    }
    if (!delivery->evidence && was_resumed_past_a_hole(keeper, delivery))
        delivery->evidence = "its writer was cut off, and bytes before what was appended since are still missing";
    if (delivery->evidence) {
        if (journal_follows_power_cut(keeper->journal))
            journal_accuse(keeper->journal, &delivery->file);
        delivery_move(keeper, delivery, STATE_INCOMPLETE, delivery->evidence);
    } else if (command) {
        delivery_hold(keeper, delivery, QUEUE_JOB, now,
                      arena_printf(&keeper->scratch, "waiting for the job `%s` to end", command));
    } else if (due > now) {
        delivery_hold(keeper, delivery, QUEUE_SETTLE, due, NULL);
        keeper_schedule(keeper, due);
    } else if (options->marker && !(delivery->flags & SKIPS_HAND_OVER) &&
               (lack = marker_lacking(keeper, route, delivery))) {
        delivery_hold(keeper, delivery, QUEUE_MARKER,
                      delivery->queue == QUEUE_MARKER && delivery->state == STATE_WAITING ? delivery->due : now, lack);
    } else {
        /* It may never be still for long enough to be read as a whole. */
        if (delivery->flags & FLAG_LISTED && now >= patience_ends(delivery, options))
            delivery->flags |= FLAG_GROWING;
        delivery_move(keeper, delivery, STATE_READY, NULL);
    }
}

static void judge_open(struct keeper *keeper, struct delivery *delivery, const struct route *route,
                       struct open_file *file, bool flushed) {
    if (!atomic_load(&file->changed) && delivery->evidence) {
        delivery_move(keeper, delivery, STATE_INCOMPLETE, delivery->evidence);
    } else if (!atomic_load(&file->changed)) {
        /* Its release will have it judged again. */
        delivery_hold(keeper, delivery, QUEUE_SETTLE, g_get_real_time() + G_TIME_SPAN_SECOND, NULL);
    } else if (flushed && file->slot && !delivery->evidence && !delivery->job) {
        delivery_hold(keeper, delivery, QUEUE_SETTLE, settled_at(delivery, route->options), NULL);
        file->is_recorded = true;
        file->due = delivery->due;
    } else {
        delivery_move(keeper, delivery, STATE_WRITING, NULL);
    }
}

static void decide(struct keeper *keeper, struct delivery *delivery, bool flushed, int64_t earliest) {
    struct decision decision = routing_decide(keeper->routing, delivery->path, &keeper->scratch);
    bool is_snapshot = delivery->flags & (FLAG_GROWING | FLAG_SPOOLED);
    struct open_file *file = is_snapshot ? NULL : open_file_find(keeper, &delivery->file);
    if (decision.is_marker) {
        delivery_forget(keeper, delivery);
        marker_arrived(keeper, delivery->path);
        return;
    }
    if (file) {
        file->is_recorded = false;
        file->due = NEVER;
    }
    gather_evidence(keeper, delivery);
    delivery->flags &= ~FLAG_UNKNOWN_FORMAT;
    const char *ignored = ignored_because(keeper, delivery, &decision);
    struct error err;
    if (ignored) {
        delivery->feed = delivery->target = 0;
        delivery_move(keeper, delivery, STATE_IGNORED, ignored);
        if (file)
            file->is_recorded = flushed && file->slot;
    } else if (judge_route(keeper, delivery, decision.route, &err) < 0) {
        delivery_move(keeper, delivery, file ? STATE_WRITING : STATE_FAILED,
                      file ? NULL : arena_strdup(&keeper->scratch, err.message));
    } else if (file) {
        judge_open(keeper, delivery, decision.route, file, flushed);
    } else {
        judge_closed(keeper, delivery, decision.route, earliest);
    }
}

void judge(struct keeper *keeper, struct delivery *delivery) {
    decide(keeper, delivery, false, 0);
}

void judge_flushed(struct keeper *keeper, struct delivery *delivery) {
    decide(keeper, delivery, true, 0);
}

struct feed *judge_plain(struct keeper *keeper, struct delivery *delivery) {
    struct decision decision = routing_decide(keeper->routing, delivery->path, &keeper->scratch);
    const struct options *options = decision.route->options;
    struct error ignored;
    gather_evidence(keeper, delivery);
    bool plain = !keeper->routing->has_markers && !keeper->routing->tails && !keeper->account.other &&
                 options->duplicates != DUPLICATES_CONTENT && !delivery->evidence &&
                 !recovery_may_know(keeper, &delivery->file) && !ignored_because(keeper, delivery, &decision) &&
                 settled_at(delivery, options) <= delivery->discovery_time &&
                 !(keeper->has_history && rotation_may_be_copy(keeper, delivery->path)) &&
                 judge_route(keeper, delivery, decision.route, &ignored) == 0;
    return plain ? feed_numbered(keeper, delivery->feed) : NULL;
}

static void take_on(struct delivery *delivery, const struct facts *file) {
    /* Evidence against a writer outlasts a touch, but not a rewrite; an append may complete what was cut. */
    bool resized = file->size != delivery->file.size;
    if (resized && file->size < delivery->file.size) {
        delivery->evidence = NULL;
        delivery->flags &= ~(FLAG_RESUMED | FLAG_CONTINUES | FLAG_ABANDONED);
    }
    bool touched_only = !resized && (delivery->evidence || file->modified == delivery->file.modified);
    if (!touched_only) {
        delivery_renew(delivery);
        delivery->flags |= FLAG_LISTED;
        delivery->job = 0;
        delivery->close_time = MIN(file->changed, g_get_real_time());
    }
    delivery->file = *file;
}

void judge_changed(struct keeper *keeper, struct delivery *delivery, const struct facts *file) {
    take_on(delivery, file);
    judge(keeper, delivery);
}

void judge_afresh(struct keeper *keeper, struct delivery *delivery, int64_t earliest) {
    struct facts file;
    const char *place = delivery_place(delivery);
    if (keeper->needs_repair && spool_holds(keeper, delivery))
        delivery->flags |= FLAG_SPOOLED;
    if (*place != '/' && !(delivery->flags & FLAG_SPOOLED) && !open_file_find(keeper, &delivery->file)) {
        if (file_has_left(&keeper->source, place, &delivery->file, &file)) {
            delivery_vanish(keeper, delivery);
            return;
        }
        if (file.mode && delivery->flags & FLAG_UNJOURNALED) {
            delivery->flags = (delivery->flags & (FLAG_CONTINUES | FLAG_PINNED)) | FLAG_MAY_BE_WHOLE;
            delivery->file = file;
            delivery->evidence = "it was open for writing when landfs stopped";
        } else if (file.mode) {
            take_on(delivery, &file);
        }
    }
    decide(keeper, delivery, false, earliest);
}

static void judge_by_trust(struct keeper *keeper, struct delivery *delivery) {
    if (delivery->flags & FLAG_LISTED || delivery->close_time < keeper->trusted_since)
        judge_afresh(keeper, delivery, 0);
    else
        judge(keeper, delivery);
}

bool judge_if_due(struct keeper *keeper, struct delivery *delivery) {
    if (delivery->state != STATE_WAITING || delivery->queue != QUEUE_SETTLE || delivery->due > g_get_real_time())
        return false;
    judge_by_trust(keeper, delivery);
    return true;
}

static bool is_outdated(struct keeper *keeper, const struct delivery *delivery) {
    struct decision decision = routing_decide(keeper->routing, delivery->path, &keeper->scratch);
    struct delivery trial = *delivery;
    const char *ignored = ignored_because(keeper, &trial, &decision);
    gather_evidence(keeper, &trial);
    if (trial.evidence && !delivery->evidence)
        return true;
    if (delivery->state == STATE_IGNORED && delivery->flags & FLAG_UNKNOWN_FORMAT)
        return delivery->processed_time < keeper->configured_at;
    if (delivery->state == STATE_IGNORED || ignored)
        return g_strcmp0(ignored, delivery->reason) != 0;
    if (delivery->state == STATE_WAITING && delivery->queue == QUEUE_SETTLE)
        return delivery->close_time < keeper->configured_at;
    if (!decision.route->options->marker)
        return delivery->state == STATE_WAITING && delivery->queue == QUEUE_MARKER;
    const char *lack = marker_lacking(keeper, decision.route, &trial);
    if (delivery->state == STATE_WAITING)
        return delivery->queue == QUEUE_MARKER && g_strcmp0(lack, delivery->reason) != 0;
    /* The marker's count or checksum may have been what was wrong. */
    return !lack && !delivery->evidence && trial.marker_stamp != delivery->marker_stamp;
}

void judge_if_outdated(struct keeper *keeper, struct delivery *delivery) {
    bool open_to_review = state_is_undecided(delivery->state) || delivery->state == STATE_FAILED;
    if (open_to_review && delivery->state != STATE_WRITING && is_outdated(keeper, delivery))
        judge_by_trust(keeper, delivery);
}

bool judge_if_left_out(struct keeper *keeper, struct delivery *delivery, const struct options *options) {
    if (delivery->flags & SKIPS_HAND_OVER || !is_left_out(keeper, delivery, options))
        return false;
    delivery->flags |= FLAG_EXCLUDED;
    judge(keeper, delivery);
    return true;
}
