#include "state/intake/discovery.h"

#include "state/core/journal.h"
#include "state/core/open_files.h"
#include "state/core/parts.h"
#include "state/intake/observe.h"
#include "state/intake/prune.h"
#include "state/intake/readiness.h"

#include <sys/stat.h>

enum {
    WATCH_EVERY = 500 * G_TIME_SPAN_MILLISECOND,
    BUCKET_WATCH_EVERY = 10 * G_TIME_SPAN_SECOND, /* a listing is paid for */
    WATCH_IDLE_SHARE = 10,
    LONGEST_EVENT_PAUSE = 30 * G_TIME_SPAN_SECOND,
};

struct discovery {
    struct listing *listing; /* that is under way */
    bool has_listed;
    int code;
    struct error error;
    int64_t pruned_at;

    bool is_listening;
    int64_t listen_at, event_pause;
};

struct listing {
    struct task task;
    int64_t first_number; /* a delivery with a lower one was known before it began */
    GHashTable *seen;     /* of a bucket: the inodes of the listed objects that have not loaded */
    size_t queue;         /* of `reviewed` */
    struct agenda agenda;
    struct pruning pruning;
};

/* A listing meets only the files that are there. These queues may hold deliveries whose files are not. */
static const struct agenda reviewed[] = {
    {.state = STATE_IGNORED},
    {.state = STATE_FAILED},
    {.state = STATE_INCOMPLETE},
    {.state = STATE_WRITING},
    {.state = STATE_WAITING, .queue = QUEUE_MARKER},
    {.state = STATE_WAITING, .queue = QUEUE_JOB},
    {.state = STATE_WAITING, .queue = QUEUE_SETTLE},
};

struct discovery *discovery_new(void) {
    return g_new0(struct discovery, 1);
}

void discovery_free(struct discovery *discovery) {
    g_free(discovery);
}

struct job source_job(const struct core *core, const struct options *options, enum job_kind kind, struct arena *arena) {
    struct job job = {.kind = kind, .source = core->setup.label, .shard = core->setup.shard};
    job_copy_settings(&job, options->settings, arena);
    return job;
}

/* A store tells the time in whole seconds. The object was made by the end of that one. */
struct found_file file_of_object(const struct found_object *object) {
    return (struct found_file){object->path,
                               {.inode = object->stamp ^ object->modified,
                                .born = object->stamp,
                                .size = object->size,
                                .modified = object->modified,
                                .changed = object->modified + G_TIME_SPAN_SECOND - 1,
                                .links = 1,
                                .mode = S_IFREG}};
}

bool core_found(struct core *core, const struct found_file *files, size_t count) {
    const struct listing *listing = core->discovery->listing;
    for (const struct found_file *file = files; file < files + count; file++) {
        struct delivery head;
        if (observe_listed_file(core, file->path, &file->stat) && file->stat.changed > core->clock.started)
            path_invalidate(core, file->path);
        if (listing->seen && delivery_head(core, file->path, &file->stat, &head) && !delivery_is(&head, STAGES_HISTORY))
            g_hash_table_add(listing->seen, GSIZE_TO_POINTER(file->stat.inode));
    }
    core->status.listed_files += (int64_t)count;
    return listing->task.faults == core->trust.faults && ledger_sound(core->ledger);
}

void core_heard_of(struct core *core, const char *path) {
    struct file_stat file;
    if (core_look(core, path, &file) == 0 && S_ISREG(file.mode))
        observe_file(core, path, &file);
}

bool core_review_path(struct core *core, const char *path) {
    struct search search = {.stages = STAGES_UNFINISHED | STAGES_FAILED};
    for (struct delivery delivery; ledger_last_at(core->ledger, path, search, &delivery, &core->scratch);) {
        search.before = delivery.number;
        observe_again(core, &delivery);
    }
    readiness_marker_arrived(core, path);
    struct file_stat file;
    struct delivery head;
    return core_look(core, path, &file) < 0 || !delivery_head(core, path, &file, &head) ||
           !(delivery_claimed(core, head.number) || (head.stage == STAGE_READY && head.extent == EXTENT_LINES));
}

static bool listens(const struct core *core) {
    return core->setup.role == KEEPER_WATCH && !core->setup.on_request && common_options(core)->use_notifications;
}

/* -1 if there is to be no other listing. */
static int64_t pause_after(const struct core *core, int64_t duration) {
    const struct options *options = common_options(core);
    if (core->trust.needs_repair)
        return G_TIME_SPAN_SECOND;
    if (core_is_single_run(core))
        return -1;
    if (core->setup.role == KEEPER_WATCH && !options->given.backfill_interval &&
        !((listens(core) || core->setup.is_watched) && !core->discovery->code))
        return MAX(core->setup.is_bucket ? BUCKET_WATCH_EVERY : WATCH_EVERY, duration * WATCH_IDLE_SHARE);
    return options->backfill_interval;
}

static void finish_listing(struct core *core, struct task *task, G_GNUC_UNUSED int code,
                           G_GNUC_UNUSED const struct error *err) {
    g_clear_pointer(&((struct listing *)task)->seen, g_hash_table_unref);
    core->discovery->listing = NULL;
    core->status.listing = false;
    feeds_offer_deferred(core);
    int64_t pause = pause_after(core, core->clock.now - task->began);
    if (pause >= 0)
        core_list_at(core, core->clock.now + pause);
}

static bool is_still_needed(struct core *core, const struct file_stat *file) {
    struct delivery head;
    return open_file_find(core, file) ||
           (ledger_head(core->ledger, file, &head, &core->scratch) ? !head.commit_time : !ledger_sound(core->ledger));
}

static int end_listing(struct core *core, struct task *task, struct step_result *result) {
    core->schedule.listed_from = task->began;
    *core->status.ledger_problem = 0;
    /* A listing that is wanted already may yet find the files that this one missed. */
    if (result->code == 0 && core->schedule.list_at == NEVER && !moves_pending(core))
        journal_review(core, is_still_needed);
    return 0;
}

static int prune(struct core *core, struct task *task, G_GNUC_UNUSED struct step_result *result) {
    if (!prune_slice(core, &((struct listing *)task)->pruning))
        return task_yield(task, prune);
    ledger_set_number(core->ledger, "listed", core->clock.wall);
    /* The journal is the only witness of a power cut until the ledger's verdicts are on disk. */
    return task_perform(task, journal_follows_power_cut(core->journal) ? STEP_CHECKPOINT : STEP_YIELD, end_listing);
}

static void review_delivery(struct core *core, const struct listing *listing, struct delivery *delivery) {
    struct delivery container;
    if (delivery_is_part(delivery)) {
        /* A part is only there as long as its file is. */
        if (!delivery_get(core, delivery->container, &container) || !delivery_is_head(&container))
            return;
        review_delivery(core, listing, &container);
        if (delivery_is_head(&container) && delivery_is(&container, STAGES_SPLIT))
            readiness_review(core, delivery);
    } else if (delivery->stage == STAGE_READY) {
        if (!delivery_claimed(core, delivery->number))
            readiness_objects(core, delivery);
    } else if (listing->seen && core->discovery->code == 0 && delivery->number < listing->first_number &&
               !g_hash_table_contains(listing->seen, GSIZE_TO_POINTER(delivery->file.inode))) {
        delivery_lose(core, delivery);
    } else if (delivery->stage == STAGE_AWAITS_SUCCESSOR) {
        delivery->due =
            MIN(delivery->due, delivery->quiet_since + core_route(core, delivery->path).route->options->settle);
        core_timers_at(core, delivery->due);
        delivery_save(core, delivery);
    } else if (delivery->stage != STAGE_SETTLING || delivery->number < listing->first_number) {
        observe_again(core, delivery);
    }
}

/* After a power cut, what is ready has to be looked at too. */
static bool next_queue(struct core *core, struct listing *listing) {
    size_t queue = listing->queue++;
    if (queue < G_N_ELEMENTS(reviewed)) {
        listing->agenda = reviewed[queue];
        return true;
    }
    listing->agenda = (struct agenda){.state = STATE_READY, .queue = (int64_t)(queue - G_N_ELEMENTS(reviewed)) + 1};
    return journal_follows_power_cut(core->journal) && feed_numbered(core, listing->agenda.queue);
}

static int review(struct core *core, struct task *task, struct step_result *result) {
    struct listing *listing = (struct listing *)task;
    struct delivery delivery;
    for (int budget = core_slice(core); budget > 0; budget--) {
        if (listing->queue && ledger_next(core->ledger, &listing->agenda, &delivery, &core->scratch)) {
            review_delivery(core, listing, &delivery);
        } else if (!next_queue(core, listing)) {
            bool is_due = prune_begin(core, core->discovery->pruned_at, core->discovery->code == 0, &listing->pruning);
            core->discovery->pruned_at = is_due ? core->clock.now : core->discovery->pruned_at;
            return prune(core, task, result);
        }
    }
    return task_yield(task, review);
}

static int note_walk(struct core *core, struct task *task, struct step_result *result) {
    struct discovery *discovery = core->discovery;
    if (result->code == -ECANCELED)
        return result->code;
    if (result->code < 0 && (discovery->code == 0 || !g_str_equal(result->error.message, discovery->error.message)))
        core_problem(core, result->error.message);
    discovery->code = result->code;
    discovery->error = result->error;
    ledger_set_text(core->ledger, "problem", result->code < 0 ? result->error.message : NULL);
    return review(core, task, result);
}

static int walk(struct core *core, struct task *task, G_GNUC_UNUSED struct step_result *result) {
    struct listing *listing = (struct listing *)task;
    if (core->trust.needs_repair) {
        tables_recall(core);
        core->trust.needs_repair = false;
        core->schedule.decision_made = true;
        core_timers_at(core, 0);
    }
    if (core->schedule.listing_wanted == 0)
        return 0; /* a verb on a stopped source needs only the spool */
    core->status.listing = true;
    core->status.listed_files = 0;
    if (!core->setup.is_bucket)
        return task_perform(task, STEP_LIST, note_walk);
    listing->seen = g_hash_table_new(NULL, NULL);
    task->job = source_job(core, common_options(core), JOB_LIST, &task->arena);
    return task_run_job(core, task, DUTY_LIST, note_walk);
}

static int list_spool(G_GNUC_UNUSED struct core *core, struct task *task, G_GNUC_UNUSED struct step_result *result) {
    return task_perform(task, STEP_LIST_SPOOL, walk);
}

static int begin_listing(struct core *core, struct task *task, struct step_result *result) {
    /* A log that has been copied to the file is written again from its start, which needs no new space. */
    if (core->trust.needs_repair && core->trust.faults)
        return task_perform(task, STEP_CHECKPOINT, list_spool);
    return list_spool(core, task, result);
}

struct task *discovery_next_listing(struct core *core) {
    static const struct task_type type = {.finish = finish_listing};
    struct discovery *discovery = core->discovery;
    if (discovery->listing)
        return NULL;
    if (core->clock.now < core->schedule.list_at) {
        core_wake_at(core, core->schedule.list_at);
        return NULL;
    }
    /* A later listing would take a file that has no row for a new one. */
    if (discovery->has_listed)
        deliveries_save_all(core);
    if (deliveries_unsaved(core).files > 0)
        return NULL;
    discovery->has_listed = true;
    core->schedule.list_at = NEVER;
    discovery->listing = task_new(core, sizeof(struct listing), &type, begin_listing);
    discovery->listing->first_number = core->clock.last_number + 1;
    return &discovery->listing->task;
}

int discovery_problem(const struct core *core, struct error *err) {
    return core->discovery->code < 0 ? error_set(err, -EIO, "%s", core->discovery->error.message) : 0;
}

static void finish_listening(struct core *core, G_GNUC_UNUSED struct task *task, int code, const struct error *err) {
    struct discovery *discovery = core->discovery;
    if (code == 0 && discovery->event_pause)
        ledger_set_text(core->ledger, "queue_problem", NULL);
    if (code < 0 && code != -ECANCELED) {
        const char *problem =
            arena_printf(&core->scratch, "no events are heard, so the source is listed instead: %s", err->message);
        ledger_set_text(core->ledger, "queue_problem", problem);
        if (!discovery->event_pause)
            core_problem(core, problem);
        core_list_at(core, core->clock.now + BUCKET_WATCH_EVERY);
    }
    discovery->event_pause = code == 0 ? 0 : CLAMP(2 * discovery->event_pause, G_TIME_SPAN_SECOND, LONGEST_EVENT_PAUSE);
    discovery->listen_at = core->clock.now + discovery->event_pause;
    discovery->is_listening = false;
}

static int end_acknowledgement(G_GNUC_UNUSED struct core *core, G_GNUC_UNUSED struct task *task,
                               struct step_result *result) {
    return result->code;
}

static int take_events(struct core *core, struct task *task, struct step_result *result) {
    TRY(result->code);
    for (size_t i = 0; i < result->reply.object_count; i++) {
        struct found_file file = file_of_object(&result->reply.objects[i]);
        if (file.path)
            observe_file(core, file.path, &file.stat);
        else
            core_relist(core);
    }
    task->job.kind = JOB_ACKNOWLEDGE;
    return task_run_job(core, task, DUTY_LISTEN, end_acknowledgement);
}

static int receive_events(struct core *core, struct task *task, G_GNUC_UNUSED struct step_result *result) {
    task->job = source_job(core, common_options(core), JOB_RECEIVE, &task->arena);
    return task_run_job(core, task, DUTY_LISTEN, take_events);
}

struct task *discovery_next_events(struct core *core) {
    static const struct task_type type = {.finish = finish_listening};
    struct discovery *discovery = core->discovery;
    if (!listens(core) || discovery->is_listening || core->trust.needs_repair)
        return NULL;
    if (core->clock.now < discovery->listen_at) {
        core_wake_at(core, discovery->listen_at);
        return NULL;
    }
    discovery->is_listening = true;
    return task_new(core, sizeof(struct task), &type, receive_events);
}
