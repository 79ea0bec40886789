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

static int review(struct core *core, struct listing *listing, struct agenda agenda) {
    for (struct delivery delivery; ledger_next(core->ledger, &agenda, &delivery, &core->scratch);) {
        review_delivery(core, listing, &delivery);
        TRY(task_pace(core, &listing->task));
    }
    return 0;
}

static int review_spool(struct core *core, struct task *task) {
    /* A log that has been copied to the file is written again from its start, which needs no new space. */
    if (core->trust.needs_repair && core->trust.faults && task_step(core, task, STEP_CHECKPOINT) == -ECANCELED)
        return -ECANCELED;
    TRY(task_step(core, task, STEP_LIST_SPOOL));
    if (core->trust.needs_repair) {
        tables_recall(core);
        core->trust.needs_repair = false;
        core->schedule.decision_made = true;
        core_timers_at(core, 0);
    }
    return 0;
}

/* A walk that is not whole is a problem, and no reason to stop. */
static int walk(struct core *core, struct listing *listing) {
    struct discovery *discovery = core->discovery;
    struct task *task = &listing->task;
    const struct error *err = &task->result.error;
    core->status.listing = true;
    core->status.listed_files = 0;
    if (core->setup.is_bucket) {
        listing->seen = g_hash_table_new(NULL, NULL);
        task->job = source_job(core, common_options(core), JOB_LIST, &task->arena);
    }
    int rc = core->setup.is_bucket ? task_job(core, task, DUTY_LIST) : task_step(core, task, STEP_LIST);
    if (rc == -ECANCELED)
        return rc;
    if (rc < 0 && (discovery->code == 0 || !g_str_equal(err->message, discovery->error.message)))
        core_problem(core, err->message);
    discovery->code = rc;
    discovery->error = *err;
    ledger_set_text(core->ledger, "problem", rc < 0 ? err->message : NULL);
    return 0;
}

static int list(struct core *core, struct task *task) {
    struct listing *listing = (struct listing *)task;
    TRY(review_spool(core, task));
    if (core->schedule.listing_wanted == 0)
        return 0; /* a verb on a stopped source needs only the spool */
    TRY(walk(core, listing));
    for (size_t i = 0; i < G_N_ELEMENTS(reviewed); i++)
        TRY(review(core, listing, reviewed[i]));
    /* After a power cut, what is ready has to be looked at too. */
    FOR_EACH_FEED(feed, core)
    if (journal_follows_power_cut(core->journal))
        TRY(review(core, listing, (struct agenda){STATE_READY, .queue = feed->row.number}));
    if (core->discovery->code == 0)
        TRY(prune(core, task, &core->discovery->pruned_at));
    ledger_set_number(core->ledger, "listed", core->clock.wall);
    /* The journal is the only witness of a power cut until the ledger's verdicts are on disk. */
    int rc = task_step(core, task, journal_follows_power_cut(core->journal) ? STEP_CHECKPOINT : STEP_YIELD);
    if (rc == -ECANCELED)
        return rc;
    core->schedule.listed_from = task->began;
    *core->status.ledger_problem = 0;
    /* A listing that is wanted already may yet find the files that this one missed. */
    if (rc == 0 && core->schedule.list_at == NEVER && !moves_pending(core))
        journal_review(core, is_still_needed);
    return 0;
}

struct task *discovery_next_listing(struct core *core) {
    static const struct task_type type = {list, .finish = finish_listing};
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
    discovery->listing = task_new(core, sizeof(struct listing), &type);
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

static int receive_events(struct core *core, struct task *task) {
    task->job = source_job(core, common_options(core), JOB_RECEIVE, &task->arena);
    TRY(task_job(core, task, DUTY_LISTEN));
    for (size_t i = 0; i < task->result.reply.object_count; i++) {
        struct found_file file = file_of_object(&task->result.reply.objects[i]);
        if (file.path)
            observe_file(core, file.path, &file.stat);
        else
            core_relist(core);
    }
    task->job.kind = JOB_ACKNOWLEDGE;
    return task_job(core, task, DUTY_LISTEN);
}

struct task *discovery_next_events(struct core *core) {
    static const struct task_type type = {receive_events, .finish = finish_listening};
    struct discovery *discovery = core->discovery;
    if (!listens(core) || discovery->is_listening || core->trust.needs_repair)
        return NULL;
    if (core->clock.now < discovery->listen_at) {
        core_wake_at(core, discovery->listen_at);
        return NULL;
    }
    discovery->is_listening = true;
    return task_new(core, sizeof(struct task), &type);
}
