#include "state/intake/readiness.h"

#include "state/core/history.h"
#include "state/core/open_files.h"
#include "state/core/parts.h"
#include "state/intake/markers.h"

#include <xxhash.h>

enum { GLIMPSED_BYTES = 4096 };

struct assessment {
    struct core *core;
    struct delivery *delivery;
    struct decision decision;
    const struct options *options;
    enum occasion occasion;
    int was_seen; /* -1 until it is needed */
};

static struct assessment assessment_of(struct core *core, struct delivery *delivery) {
    struct decision decision = delivery_is_part(delivery)
                                   ? routing_decide_whole(core->routing, delivery->path, &core->scratch)
                                   : core_route(core, delivery->path);
    decision.route = decision.splitter ? decision.splitter : decision.route;
    return (struct assessment){core, delivery, decision, decision.route->options, OCCASION_ANY, -1};
}

static bool is_operators_choice(const struct core *core, const struct delivery *delivery) {
    const struct feed *feed = feed_numbered(core, delivery->feed);
    return feed && (*feed->row.extra || delivery_is_reload(delivery));
}

int readiness_route(struct core *core, struct delivery *delivery, const struct route *route, struct error *err) {
    struct feed *feed = feed_numbered(core, delivery->feed);
    if (!is_operators_choice(core, delivery))
        TRY(feed_for_path(core, route, delivery->path, &feed, err));
    delivery->feed = feed->row.number;
    delivery->table = feed->row.table;
    return 0;
}

/* A container has no feed. */
static int route(const struct assessment *assessment, struct error *err) {
    struct delivery *delivery = assessment->delivery;
    if (!assessment->decision.splitter || is_operators_choice(assessment->core, delivery))
        return readiness_route(assessment->core, delivery, assessment->decision.route, err);
    delivery->feed = delivery->table = 0;
    return 0;
}

static bool was_split_before(struct core *core, const struct delivery *delivery) {
    struct delivery last;
    return ledger_last_of_file(core->ledger, &delivery->file,
                               (struct search){.stages = STAGES_SPLIT, .before = delivery->number}, &last,
                               &core->scratch) &&
           same_size_and_time(&last.file, &delivery->file);
}

/* A file that has loaded already needs no marker and no good word for its writer. The worker confirms it. */
static bool was_seen(struct assessment *assessment) {
    struct error ignored;
    if (assessment->was_seen < 0)
        assessment->was_seen =
            assessment->core->trust.has_loads && delivery_was_listed(assessment->delivery) &&
            route(assessment, &ignored) == 0 &&
            (assessment->delivery->feed ? history_has_seen : was_split_before)(assessment->core, assessment->delivery);
    return assessment->was_seen;
}

static bool needs_hand_over(struct assessment *assessment) {
    return !delivery_is_forced(assessment->delivery) && !delivery_is_spooled(assessment->delivery) &&
           !was_seen(assessment);
}

int64_t readiness_glimpse(struct core *core, const char *place, const struct file_stat *file) {
    AUTO_BUF ends = {0};
    const struct world *world = core->world;
    if (world->read(world->context, place, 0, GLIMPSED_BYTES, &ends) < 0 ||
        world->read(world->context, place, MAX(file->size - GLIMPSED_BYTES, 0), GLIMPSED_BYTES, &ends) < 0)
        return 0;
    return (int64_t)(XXH3_64bits(ends.data, ends.len) | 1);
}

static bool is_preexisting(const struct core *core, const struct delivery *delivery, const struct options *options) {
    if (delivery->origin == ORIGIN_PREEXISTING)
        return true;
    /* A directory that was copied since, and has no ledger, has only the modification times to show. */
    bool is_copied = core->setup.source_born > core->setup.first_start && !core->trust.had_deliveries &&
                     delivery->file.changed < core->clock.started;
    return !options->include_existing_files && delivery_was_listed(delivery) && delivery->order == ORDER_NONE &&
           delivery->storage == STORAGE_SOURCE &&
           (is_copied ? delivery->file.modified : delivery->file.changed) < core->setup.first_start;
}

/* Why it is ignored, or NULL. */
static const char *exclusion(struct assessment *assessment) {
    struct delivery *delivery = assessment->delivery;
    if (delivery_is_forced(delivery))
        return NULL;
    if (assessment->decision.ignored)
        return assessment->decision.ignored;
    bool is_left_out = is_preexisting(assessment->core, delivery, assessment->options);
    const char *untimely = route_ignores_time(assessment->decision.route, delivery->file.modified);
    if ((!is_left_out && !untimely) || was_seen(assessment))
        return NULL;
    if (!is_left_out)
        return untimely;
    delivery->origin = ORIGIN_PREEXISTING;
    if (!delivery->glimpse)
        delivery->glimpse = readiness_glimpse(assessment->core, delivery_place(delivery), &delivery->file);
    return "it was there before the first start, and includeExistingFiles was false";
}

enum doubt doubt_of_failed_job(struct core *core, const struct delivery *delivery) {
    AUTO_BUF last = {0};
    if (delivery->file.size == 0)
        return DOUBT_CUT_OFF;
    bool is_packed = path_without_endings(delivery->path) < strlen(delivery->path);
    bool ends_line =
        core->world->read(core->world->context, delivery_place(delivery), delivery->file.size - 1, 1, &last) == 0 &&
        last.len == 1 && last.data[0] == '\n';
    return is_packed || ends_line ? DOUBT_FAILED_JOB : DOUBT_CUT_OFF;
}

static void recall_journal(struct core *core, struct delivery *delivery) {
    struct journal_note note = journal_recall(core, &delivery->file, delivery->extent);
    /* A slot speaks of what the file holds now; only the time of a power cut speaks of an older version. */
    if (delivery->presence != PRESENCE_CURRENT)
        note = journal_recall(core, &(struct file_stat){.changed = delivery->file.changed}, delivery->extent);
    if (!doubt_holds_back(delivery->doubt) && note.doubt) {
        delivery->doubt = note.doubt;
        delivery->evidence = note.evidence;
    }
    if (delivery->origin == ORIGIN_CLOSED)
        return;
    /* `load` cannot strike out a note, so the bytes that it speaks of may have loaded. */
    struct delivery load;
    if (note.change == CHANGE_RESUMED &&
        !(history_last_of_file(core, delivery, (struct search){.stages = STAGES_HISTORY}, &load) &&
          load.presence == PRESENCE_EXTENDED))
        delivery->change = CHANGE_RESUMED;
    delivery->source = delivery->source ? delivery->source : note.source;
    delivery->job = delivery->job ? delivery->job : note.job;
}

static void gather_evidence(struct core *core, struct delivery *delivery) {
    if (delivery_is_forced(delivery))
        return;
    if (delivery->origin != ORIGIN_CLOSED || delivery->number < core->trust.trusted_from)
        recall_journal(core, delivery);
    delivery->job = run_job_has_succeeded(core, delivery->job) ? 0 : delivery->job;
    if (delivery->job && !run_job_command(core, delivery->job)) {
        delivery->job = 0;
        delivery->doubt = doubt_of_failed_job(core, delivery);
        delivery->evidence = "landfs stopped while the job that wrote it was running";
    }
    if (doubt_holds_back(delivery->doubt) && !delivery->evidence)
        delivery->evidence = "it has grown since a job failed while writing it, and may still hold that job's lines";
}

void readiness_keep_note(struct core *core, const struct delivery *delivery) {
    /* What related it to that load may be known only to the ledger. */
    int64_t source = delivery->stage == STAGE_UNDECIDED ? delivery->continues : delivery->source;
    if (delivery_is_head(delivery) && !open_file_find(core, &delivery->file))
        journal_keep(core, &delivery->file,
                     (struct journal_note){delivery->doubt, NULL, delivery->change, source, delivery->job});
}

static int64_t patience_ends(const struct delivery *delivery, const struct options *options) {
    if (!delivery->restless_since || options->max_settle < 0)
        return NEVER;
    return delivery->restless_since +
           (options->given.max_settle ? options->max_settle : MAX(options->max_settle, options->settle));
}

static int64_t settled_at(const struct assessment *assessment) {
    struct delivery *delivery = assessment->delivery;
    if (delivery->handed_over || delivery->extent != EXTENT_WHOLE)
        return 1;
    /* The clock may have been set back between two runs. */
    delivery->quiet_since = MIN(delivery->quiet_since, assessment->core->clock.now);
    return MAX(1, MIN(delivery->quiet_since + MAX(assessment->options->settle, 0),
                      patience_ends(delivery, assessment->options)));
}

static void hold(struct core *core, struct delivery *delivery, enum stage stage, int64_t due, const char *reason) {
    delivery->due = stage == delivery->stage && stage != STAGE_SETTLING ? delivery->due : due;
    delivery_enter(delivery, stage, reason);
    if (stage == STAGE_SETTLING)
        core_timers_at(core, due);
}

static bool stands_in_for_worker(const struct core *core, const struct file_stat *file) {
    return core->setup.worker_lacks_leases || (core->setup.worker_is_confined_root && !file->is_roots);
}

/* The worker tries a lease too, on a descriptor that it needs anyway; so this is for when it cannot, or has. */
static bool has_unseen_writer(const struct assessment *assessment) {
    const struct delivery *delivery = assessment->delivery;
    const struct core *core = assessment->core;
    /* A lease cannot tell the mount's own handle from another. */
    if (open_file_find(core, &delivery->file) || (core->being_opened && same_file(core->being_opened, &delivery->file)))
        return delivery->stage == STAGE_OPEN_ELSEWHERE;
    /* The worker has not heard who is writing. A file's times lag the clock by a little. */
    bool may_be_heard = core->setup.is_watched && delivery->file.changed > core->clock.started - G_TIME_SPAN_SECOND;
    bool is_worth_asking = may_be_heard || assessment->occasion == OCCASION_LOSS ||
                           delivery->stage == STAGE_OPEN_ELSEWHERE || delivery->restless_since ||
                           assessment->options->tail > 0 || stands_in_for_worker(assessment->core, &delivery->file);
    return delivery_was_listed(delivery) && delivery_is_head(delivery) && is_worth_asking &&
           core_writers(assessment->core, delivery_place(delivery)) == WRITERS_SOME;
}

/* A copy is related to the file that its writer read only if a producer has done away with that by now. */
static void weigh_source(struct assessment *assessment) {
    struct core *core = assessment->core;
    struct delivery source;
    struct file_stat there;
    if (!delivery_get(core, assessment->delivery->source, &source) || source.extent != EXTENT_WHOLE)
        return;
    bool is_gone = source.presence == PRESENCE_UNKNOWN ? core_look(core, source.path, &there) < 0
                                                       : ledger_was_destroyed(core->ledger, &source);
    if (!is_gone)
        assessment->delivery->source = 0;
}

static void make_ready(struct assessment *assessment) {
    struct core *core = assessment->core;
    struct delivery *delivery = assessment->delivery;
    /* It may never be still for long enough to be read as a whole. */
    if (delivery_is_head(delivery) && !delivery->processed_time && delivery_was_listed(delivery) &&
        delivery->extent == EXTENT_WHOLE && delivery->feed &&
        core->clock.now >= patience_ends(delivery, assessment->options))
        delivery->extent = EXTENT_LINES;
    if (delivery->order == ORDER_NONE && !delivery_is_part(delivery))
        weigh_source(assessment);
    /* Where later rows displace earlier ones, the order has to outlast the loss of the ledger. */
    delivery->in_backlog = delivery->feed && delivery_was_listed(delivery) &&
                           delivery->file.changed < core->clock.started &&
                           assessment->options->write_mode == WRITE_MODE_APPEND;
    delivery_enter(delivery, STAGE_READY, NULL);
}

static void assess_closed(struct assessment *assessment) {
    struct core *core = assessment->core;
    struct delivery *delivery = assessment->delivery;
    int64_t now = core->clock.now;
    if (has_unseen_writer(assessment)) {
        if (assessment->options->tail < 0 || !delivery->feed ||
            history_suggests_copy(core, delivery->path, &delivery->file)) {
            delivery_enter(delivery, STAGE_OPEN_ELSEWHERE, "some process has it open for writing");
            core_timers_at(core, now + G_TIME_SPAN_SECOND);
            return;
        }
        delivery->extent = EXTENT_LINES;
    }
    const char *command = delivery_is_forced(delivery) ? NULL : run_job_command(core, delivery->job);
    const char *lack = NULL;
    int64_t due = settled_at(assessment);
    if (doubt_holds_back(delivery->doubt) && !delivery_is_forced(delivery) && !was_seen(assessment)) {
        delivery_enter(delivery, STAGE_IN_DOUBT, delivery->evidence);
        readiness_keep_note(core, delivery);
    } else if (command) {
        hold(core, delivery, STAGE_AWAITS_JOB, now,
             arena_printf(&core->scratch, "waiting for the job `%s` to end", command));
    } else if (due > now && needs_hand_over(assessment)) {
        hold(core, delivery, STAGE_SETTLING, due, NULL);
    } else if (assessment->options->marker && needs_hand_over(assessment) &&
               (lack = marker_lacking(core, assessment->decision.route, delivery))) {
        hold(core, delivery, STAGE_AWAITS_MARKER, now, lack);
    } else {
        make_ready(assessment);
    }
}

static void assess_open(struct assessment *assessment, struct open_file *file) {
    struct delivery *delivery = assessment->delivery;
    bool is_doubted = doubt_holds_back(delivery->doubt);
    if (!atomic_load(&file->changed) && is_doubted) {
        delivery_enter(delivery, STAGE_IN_DOUBT, delivery->evidence);
    } else if (!atomic_load(&file->changed)) {
        /* Its release will have it assessed again. A time that is still to come stays, or a walk through the queue
         * would meet it again and again. */
        int64_t now = assessment->core->clock.now;
        bool is_ahead = delivery->stage == STAGE_SETTLING && delivery->due > now;
        hold(assessment->core, delivery, STAGE_SETTLING, is_ahead ? delivery->due : now + G_TIME_SPAN_SECOND, NULL);
    } else if (assessment->occasion == OCCASION_FLUSH && file->is_journaled && !is_doubted && !delivery->job) {
        /* If the release follows at once, it has nothing to write. */
        delivery->due = file->due = settled_at(assessment);
        delivery_enter(delivery, STAGE_SETTLING, NULL);
    } else {
        delivery_enter(delivery, STAGE_OPEN, NULL);
    }
}

/* Its container has been found finished, so only its name is left to judge. */
static void assess_part(struct assessment *assessment) {
    struct delivery *part = assessment->delivery;
    struct core *core = assessment->core;
    struct error err;
    if (assessment->decision.ignored && !delivery_is_forced(part)) {
        part->feed = part->table = 0;
        delivery_enter(part, STAGE_EXCLUDED, assessment->decision.ignored);
    } else if (route(assessment, &err) < 0) {
        delivery_enter(part, STAGE_UNROUTABLE, arena_strdup(&core->scratch, err.message));
    } else {
        make_ready(assessment);
    }
}

bool readiness_assess(struct core *core, struct delivery *delivery, enum occasion occasion) {
    struct assessment assessment = assessment_of(core, delivery);
    assessment.occasion = occasion;
    if (delivery_is_part(delivery)) {
        assess_part(&assessment);
        return true;
    }
    if (assessment.decision.is_marker)
        return false;
    bool may_be_open = delivery_is_head(delivery) && delivery->extent == EXTENT_WHOLE;
    struct open_file *file = may_be_open ? open_file_find(core, &delivery->file) : NULL;
    if (file && occasion == OCCASION_LOSS && !atomic_load(&file->changed))
        file = NULL;
    if (file)
        file->due = 0;
    gather_evidence(core, delivery);
    const char *excluded = exclusion(&assessment);
    struct error err;
    if (excluded) {
        delivery->feed = delivery->table = 0;
        delivery_enter(delivery, STAGE_EXCLUDED, excluded);
        if (file && occasion == OCCASION_FLUSH && file->is_journaled)
            file->due = NEVER;
    } else if (route(&assessment, &err) < 0) {
        delivery_enter(delivery, file ? STAGE_OPEN : STAGE_UNROUTABLE,
                       file ? NULL : arena_strdup(&core->scratch, err.message));
    } else if (file) {
        assess_open(&assessment, file);
    } else {
        assess_closed(&assessment);
    }
    return true;
}

void readiness_decide(struct core *core, struct delivery *delivery) {
    if (readiness_assess(core, delivery, OCCASION_ANY)) {
        delivery_save(core, delivery);
        return;
    }
    delivery_forget(core, delivery);
    readiness_marker_arrived(core, delivery->path);
}

/* The worker would say the same again, unless one of these has changed. */
static bool deserves_another_try(struct assessment *assessment) {
    struct delivery *delivery = assessment->delivery, trial = *delivery;
    struct core *core = assessment->core;
    if (delivery_is(delivery, STAGES(NO_FORMAT) | STAGES(UNDECIDED)) &&
        delivery->processed_time < core->trust.configured_at)
        return true;
    if (!delivery_is_head(delivery))
        return false;
    gather_evidence(core, &trial);
    if (doubt_holds_back(trial.doubt) && !doubt_holds_back(delivery->doubt) &&
        !delivery_is(delivery, STAGES(UNDECIDED) | STAGES(CUT)))
        return true;
    if (assessment->decision.ignored && !delivery_is_forced(delivery))
        return true;
    /* The marker's count or checksum may have been what was wrong. */
    return assessment->options->marker && delivery->marker_stamp &&
           !marker_lacking(core, assessment->decision.route, &trial) && trial.marker_stamp != delivery->marker_stamp;
}

static bool differ(const struct delivery *a, const struct delivery *b) {
    return a->stage != b->stage || a->table != b->table || a->doubt != b->doubt || a->origin != b->origin ||
           (a->stage == STAGE_SETTLING && a->due != b->due) || g_strcmp0(a->reason, b->reason) != 0;
}

void readiness_review(struct core *core, struct delivery *delivery) {
    struct assessment assessment = assessment_of(core, delivery);
    struct delivery before = *delivery;
    const stage_set refused = STAGES(CUT) | STAGES(UNREADABLE) | STAGES(UNDECIDED) | STAGES(NO_FORMAT);
    if (delivery_is(delivery, refused) ? !deserves_another_try(&assessment)
                                       : !delivery_is(delivery, STAGES_UNFINISHED | STAGES(UNROUTABLE)))
        return;
    /* One that has only been flushed is assessed at its release. */
    const struct open_file *file = delivery_is_head(delivery) ? open_file_find(core, &delivery->file) : NULL;
    if (file && file->due && delivery->due > core->clock.now)
        return;
    if (!readiness_assess(core, delivery, OCCASION_ANY))
        delivery_forget(core, delivery);
    else if (differ(&before, delivery))
        delivery_save(core, delivery);
}

bool readiness_objects(struct core *core, struct delivery *delivery) {
    const struct feed *feed = feed_numbered(core, delivery->feed);
    const struct options *options = feed ? feed_options(feed) : assessment_of(core, delivery).options;
    if (delivery_is_forced(delivery) || delivery_is_part(delivery))
        return false;
    if (delivery->number < core->trust.trusted_from)
        recall_journal(core, delivery);
    if (!doubt_holds_back(delivery->doubt) && !is_preexisting(core, delivery, options))
        return false;
    if (feed ? history_has_seen(core, delivery) : was_split_before(core, delivery))
        return false;
    readiness_decide(core, delivery);
    return true;
}

void readiness_catch_up(struct core *core, const char *path, const struct file_stat *file) {
    struct delivery head;
    if (delivery_head(core, path, file, &head) && head.stage == STAGE_SETTLING && head.due <= core->clock.now)
        readiness_decide(core, &head);
}

void readiness_marker_arrived(struct core *core, const char *path) {
    const char *done = NULL;
    for (size_t i = 0; core->routing->has_markers && i < core->routing->route_count; i++) {
        const struct route *route = &core->routing->routes[i];
        if (!route_marker_serves(route, path, &core->scratch) || g_strcmp0(done, route->options->marker) == 0)
            continue;
        done = route->options->marker;
        for (struct delivery delivery = {0}; marker_next_served(core, route, path, &delivery);)
            readiness_review(core, &delivery);
    }
}
