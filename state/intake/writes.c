#include "state/intake/writes.h"

#include "state/core/history.h"
#include "state/intake/observe.h"
#include "state/intake/readiness.h"
#include "state/model/log_names.h"

enum {
    SHOWN_AFTER = G_TIME_SPAN_SECOND,
    PROMPT_RELEASE = 20 * G_TIME_SPAN_MILLISECOND, /* after its flush; a later one starts `settle` anew */
};

enum moment_of_file { STILL_OPEN, FLUSHED, RELEASED, SNAPSHOT, LAST_SNAPSHOT };

int64_t writes_tail_of(struct core *core, const char *path) {
    if (!core->routing->tails || !path)
        return -1;
    struct decision decision = core_route(core, path);
    return decision.ignored || decision.is_marker || decision.splitter ? -1 : decision.route->options->tail;
}

static const char *place_of(const struct open_file *file) {
    return file->location ? file->location : file->path;
}

static bool look_at(const struct core *core, const struct open_file *file, struct file_stat *stat) {
    return file->path && core_look(core, place_of(file), stat) == 0 && same_file(stat, &file->identity);
}

static bool unfinished_version(struct core *core, const struct open_file *file, struct delivery *delivery) {
    return delivery_get(core, file->number, delivery) && delivery_is(delivery, STAGES_UNFINISHED) &&
           delivery_is_head(delivery);
}

static bool is_named_after(struct core *core, const char *path, const char *log) {
    const char *stem = path_stem(path, &core->scratch);
    struct log_names logs = log_names_of(stem, &core->scratch);
    for (size_t i = 0; i < logs.count; i++)
        if (g_str_equal(logs.paths[i], log))
            return true;
    return stem != path && g_str_equal(stem, log);
}

/* The open log that a file is being made from, or NULL. */
static struct open_file *log_being_copied(struct core *core, const struct open_file *file) {
    const struct file_stat *read = core->routing->tails ? readers_last(core, file) : NULL;
    struct open_file *log = read ? open_file_find(core, read) : NULL;
    return log && log->is_tailed && log->path && file->path && is_named_after(core, file->path, log->path) ? log : NULL;
}

int64_t writes_source_of(struct core *core, const struct open_file *file) {
    const struct file_stat *read = readers_last(core, file);
    struct delivery head;
    struct search any = {.stages = STAGES_ALL};
    /* It may have been removed already, while its reader had it open. */
    if (!read || !(ledger_head(core->ledger, read, &head, &core->scratch) ||
                   ledger_last_of_file(core->ledger, read, any, &head, &core->scratch)))
        return file->source;
    bool is_what_was_read = head.quiet_since <= readers_when(core, file->process, read) || log_being_copied(core, file);
    return is_what_was_read ? head.number : file->source;
}

static struct delivery next_version(struct core *core, struct open_file *file, const struct file_stat *stat,
                                    enum moment_of_file moment) {
    struct delivery delivery, head;
    if (unfinished_version(core, file, &delivery)) {
        /* Others have arrived since it was shown as open. */
        bool is_behind = file->recorded_at && delivery.stage == STAGE_OPEN &&
                         delivery.number < core->clock.last_number &&
                         (moment != STILL_OPEN || delivery.file.size != stat->size);
        /* This mount watches over the version, and only a number of its own says so. */
        if (is_behind || delivery.number < core->trust.trusted_from)
            delivery_renumber(core, &delivery);
        /* The ledger may have missed a rename. */
        delivery_rename(core, &delivery, file->path);
        if (!file->recorded_at)
            delivery_arrive_anew(core, &delivery);
        return delivery;
    }
    if ((!file->is_new || file->recorded_at) && delivery_head(core, place_of(file), stat, &head)) {
        /* Only a file's first version follows on from its path. A failing ledger may have hidden this one. */
        if (file->change == CHANGE_RESUMED && !file->has_lost && delivery_is(&head, STAGES_OWED | STAGES_HISTORY))
            file->change = CHANGE_UNKNOWN;
        observe_supersede(core, &head, PRESENCE_EXTENDED);
    }
    return delivery_new(core, file->path, stat, ORIGIN_CLOSED);
}

static void describe(struct core *core, struct open_file *file, const struct file_stat *stat,
                     enum moment_of_file moment, struct delivery *delivery) {
    bool is_snapshot = moment >= SNAPSHOT;
    delivery->file = *stat;
    delivery->location = file->location;
    delivery->origin = ORIGIN_CLOSED;
    delivery->change = file->change;
    delivery->extends = file->extends;
    delivery->extent = moment == LAST_SNAPSHOT ? EXTENT_LAST_LINES : is_snapshot ? EXTENT_LINES : EXTENT_WHOLE;
    delivery->writer = file->writer;
    delivery->job = file->job;
    delivery->synced |= file->synced;
    delivery->quiet_since = core->clock.now;
    delivery->close_time = moment == STILL_OPEN ? 0 : core->clock.wall;
    /* A log's lines are final, and rotation may compress and delete it at once. */
    delivery->handed_over |= file->handed_over || file->is_tailed;
    delivery->doubt = is_snapshot ? DOUBT_NONE : file->doubt;
    delivery->evidence = is_snapshot ? NULL : file->evidence;
    if (!file->is_journaled && moment <= FLUSHED && !doubt_holds_back(delivery->doubt)) {
        delivery->doubt = DOUBT_INTERRUPTED;
        delivery->evidence = "it was open for writing when landfs stopped";
    }
    if (moment == STILL_OPEN || file->change == CHANGE_APPENDED)
        return;
    struct delivery source;
    delivery->source = file->source = writes_source_of(core, file);
    observe_inherit(core, delivery, delivery_get(core, file->source, &source) ? &source : NULL);
}

static bool is_delivered(struct core *core, const struct open_file *file, const struct file_stat *stat) {
    return file->path && stat->links > 0 && !core_is_marker(core, file->path);
}

/* False if the file is no delivery. */
static bool record(struct core *core, struct open_file *file, const struct file_stat *stat, enum moment_of_file moment,
                   struct delivery *delivery) {
    if (!is_delivered(core, file, stat))
        return false;
    *delivery = next_version(core, file, stat, moment);
    describe(core, file, stat, moment, delivery);
    file->number = moment >= SNAPSHOT ? 0 : delivery->number;
    file->recorded = *stat;
    file->recorded_at = core->clock.now;
    file->recorded_faults = core->trust.faults;
    file->due = 0;
    if (moment >= SNAPSHOT) {
        /* Only its first lines follow on from the last load of its path. */
        if (file->change == CHANGE_RESUMED && file->is_journaled)
            file->is_journaled = journal_enter(core, stat, true, (struct journal_note){.doubt = file->doubt});
        file->extends = file->snapshot = delivery->number;
        file->change = CHANGE_APPENDED;
        atomic_store(&file->known, stat->size);
    }
    readiness_assess(core, delivery, moment == FLUSHED ? OCCASION_FLUSH : OCCASION_ANY);
    delivery_save(core, delivery);
    return true;
}

static void record_now(struct core *core, struct open_file *file, const struct file_stat *stat,
                       enum moment_of_file moment) {
    record(core, file, stat, moment, &(struct delivery){0});
}

/* Works out what the file's next version will follow, while it is still as it was. */
static void take_up_head(struct core *core, struct open_file *file, const struct file_stat *stat) {
    struct delivery head;
    if (file->is_new)
        return;
    /* A ledger that fails may still have an earlier version. */
    bool has_head = delivery_head(core, place_of(file), stat, &head) &&
                    (!core->trust.needs_repair || same_size_and_time(&head.file, stat));
    struct journal_note note = has_head ? (struct journal_note){0} : journal_recall(core, stat, EXTENT_WHOLE);
    enum doubt doubt = has_head && !head.commit_time ? head.doubt : note.doubt;
    /* The ledger may have missed the end of its job. */
    if (has_head && head.job && !run_job_command(core, head.job) && !run_job_has_succeeded(core, head.job))
        doubt = DOUBT_FAILED_JOB;
    /* A log goes on whatever became of one line. */
    file->doubt =
        stat->size == 0 || (file->is_tailed && doubt != DOUBT_FAILED_JOB) ? DOUBT_NONE : doubt_after_append(doubt);
    file->change = note.change == CHANGE_RESUMED ? CHANGE_RESUMED : CHANGE_UNKNOWN;
    if (has_head && delivery_is(&head, STAGES_OWED | STAGES_HISTORY | STAGES(DISTRIBUTED))) {
        file->change = CHANGE_APPENDED;
        file->extends = head.number;
    } else if (has_head) {
        file->change = head.change;
        file->extends = head.extends;
        file->source = stat->size > 0 ? head.source : 0;
        file->number = delivery_is(&head, STAGES_UNFINISHED) ? head.number : 0;
        file->job = file->job || !run_job_command(core, head.job) ? file->job : head.job;
    }
}

static void review_soon(struct core *core, struct open_file *file) {
    int64_t tail = writes_tail_of(core, file->path);
    file->review_at = core->clock.now + (tail > 0 ? MIN(tail, SHOWN_AFTER) : SHOWN_AFTER);
    core_timers_at(core, file->review_at);
}

static void mark_changed(struct core *core, struct open_file *file, const struct file_stat *stat) {
    review_soon(core, file);
    atomic_store(&file->changed, true);
    if (!file->is_journaled)
        record_now(core, file, stat, STILL_OPEN);
}

/* Before its first change, or the first that may go unseen. */
static void prepare_change(struct core *core, struct open_file *file, const struct file_stat *stat) {
    take_up_head(core, file, stat);
    atomic_store(&file->known, stat->size);
    enum change change = file->change == CHANGE_RESUMED ? CHANGE_RESUMED : CHANGE_UNKNOWN;
    file->is_journaled =
        journal_enter(core, stat, file->is_new, (struct journal_note){.doubt = file->doubt, .change = change});
    core_wake_at(core, core->clock.now + JOURNAL_HEARTBEAT);
}

static void begin_change(struct core *core, struct open_file *file, const struct file_stat *stat) {
    if (!file->is_bypassed)
        prepare_change(core, file, stat);
    mark_changed(core, file, stat);
}

void writes_notice_unseen(struct core *core, struct open_file *file, const struct file_stat *stat) {
    if (file->is_bypassed && !atomic_load(&file->changed) && stat->size != file->identity.size)
        mark_changed(core, file, stat);
}

static struct open_file *add_handle(struct core *core, struct open_file *file, const char *path,
                                    const struct file_stat *stat, const struct writer *writer) {
    if (!file) {
        file = open_file_add(core, stat);
        file->path = g_strdup(path);
        file->is_tailed = writes_tail_of(core, path) > 0;
        file->is_copy = file->is_tailed && !writer->appends && history_suggests_copy(core, path, stat);
        file->recorded_faults = core->trust.faults;
    }
    file->handles++;
    g_free(file->writer);
    file->writer = g_strdup(writer->name);
    file->process = writer->process;
    file->is_appended |= writer->appends;
    file->job = run_job_command(core, writer->job) ? writer->job : file->job;
    return file;
}

/* The kernel does not say by which of its names a file was opened. So it keeps the one that it is delivered under. */
static const char *delivered_name(struct core *core, const char *path, const struct file_stat *stat) {
    struct delivery head;
    bool has_other = stat->links > 1 && delivery_head(core, path, stat, &head) && !head.location &&
                     core_finds(core, head.path, stat);
    return has_other ? head.path : path;
}

struct open_file *core_file_opened(struct core *core, const char *path, const struct file_stat *stat, bool created,
                                   const struct writer *writer) {
    struct open_file *file = open_file_find(core, stat);
    bool is_first = !file;
    if (is_first && created && !stat->born)
        loss_apply(core, stat, LOSS_DELETE, 0);
    if (is_first && !created && path) {
        core->being_opened = stat;
        observe_file(core, path, stat);
        readiness_catch_up(core, path, stat);
        core->being_opened = NULL;
        path = delivered_name(core, path, stat);
    }
    file = add_handle(core, file, path, stat, writer);
    if (is_first && created) {
        file->is_new = true;
        file->change = writer->appends ? CHANGE_RESUMED : CHANGE_WRITTEN;
        begin_change(core, file, stat);
    }
    return file;
}

static void take_over_changes(struct core *core, struct open_file *file, const struct file_stat *stat,
                              const struct file_past *past, struct journal_note note) {
    struct delivery head;
    bool has_head = delivery_head(core, place_of(file), stat, &head);
    bool is_settled =
        has_head && delivery_is(&head, STAGES_OWED | STAGES_HISTORY | STAGES(DISTRIBUTED) | STAGES_FAILED);
    /* The last keeper may have seen this handle's release already. */
    if (is_settled && head.extent == EXTENT_WHOLE && same_size_and_time(&head.file, stat))
        return;
    /* The ledger has missed that this handle emptied or edited the file. */
    if (is_settled && head.extent == EXTENT_WHOLE && stat->size < head.file.size + !file->is_appended) {
        loss_apply(core, stat, LOSS_OVERWRITE, 0);
        is_settled = false;
    }
    file->doubt = note.doubt == DOUBT_MENDED || note.doubt == DOUBT_FAILED_JOB ? note.doubt : DOUBT_NONE;
    file->change = is_settled ? CHANGE_APPENDED : past->created ? MAX(note.change, CHANGE_WRITTEN) : note.change;
    file->number = has_head && delivery_is(&head, STAGES_UNFINISHED) ? head.number : 0;
    file->snapshot = is_settled && head.extent == EXTENT_LINES ? head.number : 0;
    file->source = file->number ? head.source : 0;
    file->recorded_at = file->number ? core->clock.now : 0;
    file->has_lost = true;
    file->synced = true; /* only the last keeper would know */
    atomic_store(&file->known, is_settled ? head.file.size : past->created ? 0 : past->size);
    file->is_journaled = journal_enter(core, stat, true, note);
    core_wake_at(core, core->clock.now + JOURNAL_HEARTBEAT);
    mark_changed(core, file, stat);
    /* A copy of it may be waiting, and has to load after it. */
    if (file->is_tailed)
        core_timers_at(core, file->review_at = core->clock.now);
}

/* The last keeper recorded that a whole version was overwritten, and died before it was. Its slot is no evidence. */
static bool was_about_to_change(struct core *core, const struct file_stat *stat) {
    struct delivery last;
    return ledger_last_of_file(core->ledger, stat, (struct search){.stages = STAGES_ALL}, &last, &core->scratch) &&
           last.presence == PRESENCE_OVERWRITTEN && delivery_is(&last, STAGES_OWED | STAGES_IN_TABLE) &&
           last.extent == EXTENT_WHOLE && same_size_and_time(&last.file, stat);
}

struct open_file *core_file_reopened(struct core *core, const char *path, const struct file_stat *stat,
                                     const struct writer *writer, const struct file_past *past) {
    struct open_file *file = open_file_find(core, stat);
    struct delivery head;
    bool is_deleted_log = !file && !path && delivery_head(core, NULL, stat, &head) && head.storage == STORAGE_SOURCE &&
                          head.location && g_str_has_prefix(head.location, SPOOL_PATH);
    file = add_handle(core, file, is_deleted_log ? head.path : path, stat, writer);
    if (is_deleted_log)
        file->location = g_strdup(head.location);
    if (past->changed && !atomic_load(&file->changed))
        take_over_changes(core, file, stat, past, journal_take_over(core, stat));
    else if (!atomic_load(&file->changed) && was_about_to_change(core, stat))
        journal_take_over(core, stat);
    return file;
}

static bool has_new_lines(const struct open_file *file, const struct file_stat *stat) {
    return atomic_load(&file->changed) && !file->is_copy &&
           stat->size > (file->snapshot ? atomic_load(&file->known) : 0);
}

void writes_snapshot(struct core *core, struct open_file *file, const struct file_stat *stat) {
    writes_notice_unseen(core, file, stat);
    if (file->is_tailed && !file->job && !file->is_losing && !doubt_holds_back(file->doubt) &&
        has_new_lines(file, stat) && writes_tail_of(core, file->path) > 0)
        record_now(core, file, stat, SNAPSHOT);
}

static bool destroys(const struct open_file *file, const struct file_stat *stat, struct change_of_bytes change) {
    return change.offset < core_file_earlier_bytes(file, stat) || (change.is_cut && change.offset == 0);
}

void core_file_will_change(struct core *core, struct open_file *file, const struct file_stat *stat,
                           struct change_of_bytes change, struct loss *loss) {
    writes_notice_unseen(core, file, stat);
    bool was_changed = atomic_load(&file->changed);
    /* copytruncate: the lines since the last snapshot are about to go. */
    if (change.is_cut && change.offset < stat->size && file->is_tailed && was_changed &&
        !doubt_holds_back(file->doubt) && (stat->size > atomic_load(&file->known) || file->snapshot))
        record_now(core, file, stat, LAST_SNAPSHOT);
    if (!destroys(file, stat, change))
        return;
    /* The ledger may have lost what it was told at the opening. */
    struct delivery own;
    bool may_have_forgotten = core->trust.needs_repair || file->recorded_faults != core->trust.faults;
    if (may_have_forgotten && file->path && !file->is_new && !file->has_lost && !file->snapshot &&
        !(file->recorded_at && delivery_get(core, file->number, &own)))
        observe_closed_file(core, place_of(file), was_changed ? &file->identity : stat);
    struct delivery head;
    bool was_read = delivery_head(core, place_of(file), stat, &head) &&
                    readers_when(core, file->process, stat) >= MAX(head.quiet_since, 1);
    loss_plan(core, file->path, stat, LOSS_OVERWRITE, !change.is_cut || change.offset > 0 || was_read, loss);
    file->is_losing = loss->orders != NULL;
}

static void start_afresh(struct core *core, struct open_file *file, const struct file_stat *stat) {
    struct delivery current;
    bool is_reused = unfinished_version(core, file, &current) &&
                     (atomic_load(&file->known) == 0 || current.stage == STAGE_EXCLUDED) && !core->trust.needs_repair;
    loss_apply(core, stat, LOSS_OVERWRITE, is_reused ? current.number : 0);
    file->number = is_reused ? current.number : 0;
    file->change = file->is_tailed && file->is_appended ? CHANGE_RESUMED : CHANGE_WRITTEN;
    file->doubt = DOUBT_NONE;
    g_clear_pointer(&file->evidence, g_free);
    file->snapshot = 0;
    /* An edit of a copy is still related to the original. */
    file->source = readers_when(core, file->process, stat) ? file->source : 0;
    if (file->is_journaled)
        file->is_journaled = journal_enter(core, stat, true, (struct journal_note){.change = file->change});
}

void core_file_changes(struct core *core, struct open_file *file, const struct file_stat *stat,
                       struct change_of_bytes change) {
    bool is_loss = destroys(file, stat, change);
    file->is_losing = false;
    if (!atomic_load(&file->changed))
        begin_change(core, file, stat);
    if (!is_loss)
        return;
    if (change.is_cut && change.offset == 0) {
        start_afresh(core, file, stat);
    } else {
        struct delivery current;
        loss_apply(core, stat, LOSS_OVERWRITE, unfinished_version(core, file, &current) ? current.number : 0);
        file->doubt = file->evidence ? file->doubt : doubt_after_edit(file->doubt);
        file->change = CHANGE_UNKNOWN;
    }
    file->extends = file->due = 0;
    file->has_lost = true;
    atomic_store(&file->known, change.offset);
}

int64_t core_file_earlier_bytes(const struct open_file *file, const struct file_stat *stat) {
    return atomic_load(&file->changed) ? atomic_load(&file->known) : stat->size;
}

void core_file_bypassed(struct core *core, struct open_file *file, const struct file_stat *stat) {
    if (!atomic_load(&file->changed) && !file->is_bypassed) {
        prepare_change(core, file, stat);
        file->identity.size = stat->size;
        review_soon(core, file);
    }
    file->is_bypassed = true;
    /* With no slot and no word of its writes, only a row can say that it is open. */
    if (!file->is_journaled && !atomic_load(&file->changed))
        mark_changed(core, file, stat);
}

void core_file_suspected(struct core *core, struct open_file *file, const char *evidence) {
    struct file_stat stat;
    if (look_at(core, file, &stat))
        writes_notice_unseen(core, file, &stat);
    if (file->evidence || !atomic_load(&file->changed))
        return;
    file->evidence = g_strdup(evidence);
    file->doubt = MAX(file->doubt, DOUBT_CUT_OFF);
    file->due = 0;
}

void core_file_synced(struct core *core, const struct file_stat *stat) {
    struct open_file *file = open_file_find(core, stat);
    struct delivery head;
    if (file)
        file->synced = true;
    if (delivery_head(core, NULL, stat, &head) && !head.commit_time && !head.synced) {
        head.synced = true;
        delivery_save(core, &head);
    }
}

static bool is_in_ledger(const struct core *core, const struct open_file *file, const struct file_stat *stat) {
    return file->recorded_at && same_stat(&file->recorded, stat) && file->recorded_faults == core->trust.faults;
}

/* Its lines become owed first, so that the copy is compared with all that it can hold. */
static void snapshot_original(struct core *core, const struct open_file *copy) {
    struct open_file *log = log_being_copied(core, copy);
    struct file_stat stat;
    /* What its writer has read may be known only to an earlier keeper. */
    const char *stem = copy->is_copy && copy->path ? path_stem(copy->path, &core->scratch) : NULL;
    struct log_names logs = stem ? log_names_of(stem, &core->scratch) : (struct log_names){0};
    const char *const names[] = {stem == copy->path ? NULL : stem, logs.paths[0], logs.paths[1]};
    for (size_t i = 0; !log && i < G_N_ELEMENTS(names); i++)
        log = names[i] && core_look(core, names[i], &stat) == 0 ? open_file_find(core, &stat) : NULL;
    if (log && look_at(core, log, &stat))
        writes_snapshot(core, log, &stat);
}

void core_file_flushed(struct core *core, struct open_file *file, const struct file_stat *stat) {
    writes_notice_unseen(core, file, stat);
    /* A shell's `>` closes a descriptor before anything is written; the release records a file that stays empty. */
    if (!atomic_load(&file->changed) || stat->size == 0 || is_in_ledger(core, file, stat))
        return;
    snapshot_original(core, file);
    record_now(core, file, stat, FLUSHED);
}

static void finish_unchanged(struct core *core, const struct open_file *file, const struct file_stat *stat) {
    struct delivery head;
    if (file->path)
        observe_attributes(core, place_of(file), stat);
    bool has_head = delivery_head(core, place_of(file), stat, &head);
    if (has_head && head.stage == STAGE_SETTLING)
        readiness_decide(core, &head);
    if (has_head && !head.commit_time)
        readiness_keep_note(core, &head);
    else if (has_head)
        journal_forget(core, stat);
    else if (file->is_journaled) /* with no row to go by, it is as it was opened */
        journal_keep(core, stat,
                     (struct journal_note){.doubt = file->doubt == DOUBT_MENDED ? DOUBT_INTERRUPTED : file->doubt,
                                           .change = file->change});
    if (has_head && head.commit_time && file->location) {
        delivery_release_spool(core, &head);
        delivery_save(core, &head);
    }
}

static void finish_changed(struct core *core, struct open_file *file, const struct file_stat *stat) {
    struct delivery delivery;
    /* It lost the name that it was opened by, and only a listing can find its other one. */
    if (!file->path && stat->links > 0)
        core_relist(core);
    if (file->due && is_in_ledger(core, file, stat) && core->clock.now - file->recorded_at < PROMPT_RELEASE) {
        core_timers_at(core, file->due);
        journal_keep(core, stat, (struct journal_note){file->doubt, NULL, file->change, file->source, file->job});
        return;
    }
    snapshot_original(core, file);
    if (file->evidence && file->is_tailed && !file->job && file->doubt != DOUBT_FAILED_JOB && has_new_lines(file, stat))
        record_now(core, file, stat, SNAPSHOT);
    file->is_journaled = true;
    if (record(core, file, stat, RELEASED, &delivery))
        readiness_keep_note(core, &delivery);
    else if (stat->links == 0)
        loss_apply(core, stat, LOSS_DELETE, 0); /* in case the ledger has missed that */
    else
        journal_forget(core, stat);
}

bool core_file_released(struct core *core, struct open_file *file, const struct file_stat *stat) {
    if (--file->handles > 0)
        return false;
    if (stat)
        writes_notice_unseen(core, file, stat);
    open_file_remove(core, file);
    bool was_changed = stat && atomic_load(&file->changed);
    if (was_changed)
        finish_changed(core, file, stat);
    else if (stat)
        finish_unchanged(core, file, stat);
    else
        core_relist(core);
    if (file->path)
        readiness_marker_arrived(core, file->path);
    open_file_free(file);
    return was_changed;
}

static void show_as_writing(struct core *core, struct open_file *file) {
    struct file_stat stat;
    if (file->snapshot || file->is_losing || !look_at(core, file, &stat))
        return;
    writes_notice_unseen(core, file, &stat);
    if (atomic_load(&file->changed) && (file->due || !is_in_ledger(core, file, &stat)))
        record_now(core, file, &stat, STILL_OPEN);
}

static void review(struct core *core, struct open_file *file) {
    int64_t tail = file->is_tailed ? writes_tail_of(core, file->path) : -1;
    struct file_stat stat;
    struct delivery last;
    if (tail < 0 || file->job || doubt_holds_back(file->doubt) || file->is_copy || log_being_copied(core, file)) {
        show_as_writing(core, file);
    } else if (!(delivery_get(core, file->snapshot, &last) && delivery_is(&last, STAGES_OWED)) &&
               look_at(core, file, &stat)) {
        /* While the table is out of reach, one snapshot waits and the rest of the file follows it. */
        writes_snapshot(core, file, &stat);
    }
    file->review_at = tail > 0 ? core->clock.now + tail : NEVER;
}

int64_t writes_review(struct core *core) {
    int64_t next = NEVER;
    g_autoptr(GPtrArray) files = open_files_list(core);
    for (size_t i = 0; i < files->len; i++) {
        struct open_file *file = files->pdata[i];
        if (file->review_at <= core->clock.now)
            review(core, file);
        next = MIN(next, file->review_at);
    }
    return next;
}

void core_show_open_files(struct core *core, int64_t grace) {
    g_autoptr(GPtrArray) files = open_files_list(core);
    for (size_t i = 0; i < files->len; i++) {
        struct open_file *file = files->pdata[i];
        if (!file->due || file->recorded_at < core->clock.now - grace)
            show_as_writing(core, file);
    }
}
