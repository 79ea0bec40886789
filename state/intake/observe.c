#include "state/intake/observe.h"

#include "state/core/history.h"
#include "state/core/open_files.h"
#include "state/intake/readiness.h"
#include "state/model/log_names.h"
#include "state/model/spool_entry.h"

static bool is_ignored_name(struct core *core, const char *path) {
    return core_route(core, path).ignored != NULL;
}

static void date_from_file(const struct core *core, struct delivery *delivery) {
    delivery->close_time = MIN(delivery->file.changed, core->clock.wall);
    delivery->quiet_since = clock_steady_at(&core->clock, delivery->file.changed);
}

void observe_supersede(struct core *core, struct delivery *head, enum presence presence) {
    head->presence = presence;
    delivery_arm_cleanup(core, head);
    if (delivery_is(head, STAGES_UNFINISHED | STAGES_FAILED | STAGES(MISSING)) && !delivery_is_spooled(head))
        delivery_enter(head, STAGE_DISCARDED, "a later version took its place");
    delivery_save(core, head);
}

static void inherit_verdict(struct delivery *copy, const struct delivery *original) {
    if (original->origin == ORIGIN_PREEXISTING)
        copy->origin = ORIGIN_PREEXISTING;
    if (doubt_holds_back(copy->doubt))
        return;
    if (doubt_holds_back(original->doubt) || original->stage == STAGE_CUT) {
        copy->doubt = doubt_holds_back(original->doubt) ? original->doubt : DOUBT_CUT_OFF;
        copy->evidence = original->evidence ? original->evidence : original->reason;
    }
}

void observe_inherit(struct core *core, struct delivery *copy, const struct delivery *original) {
    const char *stem = path_stem(copy->path, &core->scratch);
    bool is_packed = stem != copy->path;
    if (original && !original->commit_time &&
        (copy->file.size == original->file.size || (is_packed && g_str_equal(stem, original->path))))
        inherit_verdict(copy, original);
    /* A compressor keeps the time. A directory that was copied keeps names, sizes and times, in other files. */
    bool may_be_copied = delivery_was_listed(copy) && core->trust.had_deliveries;
    struct delivery named;
    if ((is_packed || may_be_copied) &&
        history_last_named(core, stem, (struct search){.stages = STAGES_ALL, .before = copy->number}, &named) &&
        !named.commit_time && named.file.modified == copy->file.modified &&
        (g_str_equal(named.path, copy->path) ? may_be_copied && named.file.size == copy->file.size : is_packed))
        inherit_verdict(copy, &named);
}

static void begin_listed(struct core *core, const char *path, const struct file_stat *file, struct delivery *head,
                         bool is_lazy) {
    struct delivery delivery = delivery_new(core, head && head->location ? head->path : path, file, ORIGIN_LISTED);
    date_from_file(core, &delivery);
    if (!head) {
        observe_inherit(core, &delivery, NULL);
    } else {
        bool may_extend = (file->size > head->file.size || same_size_and_time(file, &head->file)) &&
                          !delivery_claimed(core, head->number);
        delivery_disturb(core, head->number);
        delivery.location = head->location;
        if (!head->commit_time && file->size >= head->file.size) {
            delivery.doubt = file->size > head->file.size ? doubt_after_append(head->doubt) : head->doubt;
            delivery.evidence = file->size > head->file.size ? NULL : head->evidence;
        }
        observe_supersede(core, head, may_extend ? PRESENCE_EXTENDED : PRESENCE_OVERWRITTEN);
    }
    if (!readiness_assess(core, &delivery, OCCASION_ANY))
        return;
    if (is_lazy && !head)
        delivery_save_lazily(core, &delivery);
    else
        delivery_save(core, &delivery);
}

enum change observe_discard_prefixes(struct core *core, const struct delivery *head) {
    enum change first = head->change;
    for (struct delivery prefix = *head; delivery_prefix(core, &prefix, &prefix);) {
        delivery_disturb(core, prefix.number);
        first = prefix.storage == STORAGE_SOURCE ? prefix.change : CHANGE_UNKNOWN;
        if (prefix.storage == STORAGE_SOURCE)
            delivery_move(core, &prefix, STAGE_DISCARDED, "a later version took its place");
    }
    return first;
}

static bool was_only_touched(struct core *core, const struct delivery *delivery, const struct file_stat *file) {
    if (file->size != delivery->file.size)
        return false;
    if (delivery->origin == ORIGIN_PREEXISTING && delivery->glimpse && file->modified != delivery->file.modified)
        return delivery->glimpse == readiness_glimpse(core, delivery_place(delivery), file);
    /* Evidence against a writer outlasts a touch. */
    return file->modified == delivery->file.modified || doubt_holds_back(delivery->doubt);
}

/* A pending delivery becomes what its file now is. */
static void take_on(struct core *core, struct delivery *delivery, const struct file_stat *file) {
    /* It may have been rewritten while the ledger failed. The journal has the evidence that still holds. */
    bool is_stale = delivery->number < core->trust.trusted_from;
    if (is_stale && core->trust.faults && core->setup.role == KEEPER_MOUNT && delivery->stage == STAGE_IN_DOUBT)
        delivery->doubt = DOUBT_NONE;
    int64_t growth = file->size - delivery->file.size;
    bool was_touched = was_only_touched(core, delivery, file);
    bool was_never_closed = delivery->stage == STAGE_OPEN && delivery->doubt == DOUBT_INTERRUPTED;
    /* A new time may hide an edit, so the old bytes are no longer taken on trust. */
    delivery->extends = file->modified == delivery->file.modified ? delivery->extends : 0;
    delivery->file = *file;
    if (was_touched)
        return;
    if (growth != 0 && !was_never_closed) {
        delivery->doubt = growth > 0 ? doubt_after_append(delivery->doubt) : DOUBT_NONE;
        delivery->evidence = NULL;
    }
    bool was_resumed = observe_discard_prefixes(core, delivery) == CHANGE_RESUMED;
    /* The spool may hold versions in between, which have to go first. */
    if (is_stale)
        delivery_renumber(core, delivery);
    delivery_arrive_anew(core, delivery);
    delivery->origin = ORIGIN_LISTED;
    delivery->change = growth > 0 && was_resumed ? CHANGE_RESUMED : CHANGE_UNKNOWN;
    delivery->extends = delivery->job = 0;
    date_from_file(core, delivery);
}

static void observe_changed(struct core *core, const char *path, const struct file_stat *file, struct delivery *head) {
    bool looks_same = same_size_and_time(&head->file, file);
    if (delivery_claimed(core, head->number)) {
        /* A worker reads only as much of one that grows as it was told of. */
        bool has_grown = head->extent != EXTENT_WHOLE && file->size >= head->file.size;
        if (has_grown && !core_is_single_run(core))
            core_list_at(core, core->clock.now + G_TIME_SPAN_SECOND);
        /* Its commit may be under way, so the row stays as it is and the file gets another. */
        if (!has_grown && !looks_same)
            begin_listed(core, path, file, head, false);
    } else if (looks_same && delivery_is(head, STAGES_OWED | STAGES(DISMISSED))) {
        head->file = *file;
        delivery_save(core, head);
    } else if (delivery_is(head, STAGES_PENDING | STAGES(MISSING))) {
        take_on(core, head, file);
        readiness_decide(core, head);
    } else {
        begin_listed(core, path, file, head, false);
    }
}

static void observe_unchanged(struct core *core, const char *path, const struct file_stat *file,
                              struct delivery *head) {
    bool has_remainder = delivery_is(head, STAGES_IN_TABLE) && head->extent == EXTENT_LINES &&
                         head->mark.size < file->size && core_writers(core, path) != WRITERS_SOME;
    /* The ledger may have kept a verdict that the journal has lost. */
    if (journal_follows_power_cut(core->journal) && doubt_holds_back(head->doubt))
        readiness_keep_note(core, head);
    if (has_remainder) {
        begin_listed(core, path, file, head, false);
    } else if (delivery_is(head, STAGES(OPEN) | STAGES(OPEN_ELSEWHERE) | STAGES(AWAITS_JOB))) {
        readiness_review(core, head); /* the ledger may have missed what it waits for */
    } else if (head->stage == STAGE_MISSING) {
        head->origin = core->setup.is_bucket && head->processed_time ? ORIGIN_LISTED_AGAIN : head->origin;
        readiness_decide(core, head);
    } else if (delivery_is(head, STAGES_DONE) && !head->due && delivery_arm_cleanup(core, head)) {
        delivery_save(core, head);
    }
}

/* Numbers give the order in which a path's versions arrived. A load counts under each name that it has had. */
static bool is_out_of_order(struct core *core, const struct delivery *delivery) {
    struct delivery later;
    struct search any = {.stages = STAGES_ALL};
    const char *stem = path_stem(delivery->path, &core->scratch);
    /* The paths of its parts are not known yet. */
    if (core_route(core, delivery->path).splitter)
        return delivery->number < core->clock.last_number;
    return (ledger_last_at(core->ledger, delivery->path, any, &later, &core->scratch) &&
            later.number > delivery->number) ||
           (history_last_named(core, stem, (struct search){.stages = STAGES_HISTORY}, &later) &&
            later.number > delivery->number);
}

/* Its verdict may have rested on its name. */
static void carry_unfinished(struct core *core, struct delivery *delivery, const char *to) {
    delivery->handed_over |= is_ignored_name(core, delivery->path);
    delivery_rename(core, delivery, to);
    delivery->location = NULL;
    if (core->trust.needs_repair || is_out_of_order(core, delivery))
        delivery_renumber(core, delivery);
    readiness_decide(core, delivery);
}

/* The location of the table that a path feeds, if that is not the delivery's own. */
static const char *other_table(struct core *core, const struct delivery *delivery, const char *path) {
    const struct table *own = table_numbered(core, delivery->table);
    struct destination destination;
    struct error ignored;
    return own &&
                   routing_destination(core->routing, core_route(core, path).route, path, &destination, &core->scratch,
                                       &ignored) == 0 &&
                   !g_str_equal(destination.location, own->row.location)
               ? destination.location
               : NULL;
}

/* The table never records a name that is ignored. */
static void carry_settled(struct core *core, struct delivery *delivery, const char *to) {
    struct delivery named;
    bool is_hidden = is_ignored_name(core, to) || core_is_marker(core, to);
    if (!is_hidden) {
        /* It has to be compared with what that name has delivered. */
        if (delivery_claimed(core, delivery->number) &&
            history_last_named(core, path_stem(to, &core->scratch),
                               (struct search){.stages = STAGES_HISTORY | STAGES_OWED}, &named))
            delivery_disturb(core, delivery->number);
        delivery_rename(core, delivery, to);
    }
    ledger_note_moved(core->ledger, delivery->number, is_hidden ? NULL : other_table(core, delivery, to));
    delivery->location = is_hidden ? to : NULL;
    delivery_arm_cleanup(core, delivery);
    delivery_save(core, delivery);
}

static void carry(struct core *core, struct delivery *head, const char *to) {
    const char *from = delivery_place(head);
    for (struct delivery prefix = *head; delivery_prefix(core, &prefix, &prefix);)
        if (prefix.storage == STORAGE_SOURCE)
            carry_settled(core, &prefix, to);
    delivery_note(core, head, "renamed", arena_printf(&core->scratch, "%s to %s", from, to));
    /* An open log that is deleted goes to the spool, and keeps its name. */
    if (delivery_is(head, STAGES_UNFINISHED | STAGES_FAILED | STAGES(MISSING)) && !g_str_has_prefix(to, SPOOL_PATH))
        carry_unfinished(core, head, to);
    else
        carry_settled(core, head, to);
    if (head->stage == STAGE_READY && !delivery_claimed(core, head->number) && is_out_of_order(core, head) &&
        !delivery_prefix(core, head, &(struct delivery){0}))
        delivery_renumber(core, head);
}

void observe_rename(struct core *core, const char *from, const char *to, const struct file_stat *file) {
    struct delivery head;
    if (!delivery_head(core, from, file, &head) ||
        (!g_str_equal(delivery_place(&head), from) && head.stage != STAGE_EXCLUDED && head.stage != STAGE_MISSING))
        return;
    /* A rename moves the change time on. */
    if (same_size_and_time(&head.file, file))
        head.file.changed = file->changed;
    /* One that was missing has turned up at `from`, which the ledger may not know. */
    if (head.stage == STAGE_MISSING)
        carry(core, &head, from);
    carry(core, &head, to);
}

/* The file was renamed, or `path` is a second name of it. False if that leaves it no delivery. */
static bool follow_file(struct core *core, const char *path, const struct file_stat *file, struct delivery *head) {
    const char *place = delivery_place(head);
    if (core_finds(core, place, file) && (!is_ignored_name(core, place) || is_ignored_name(core, path)))
        return true;
    /* Nobody saw the rename, so the change time may hide a rewrite, and stays as it was. */
    if (!same_size_and_time(&head->file, file) &&
        delivery_is(head, STAGES_UNFINISHED | STAGES_FAILED | STAGES(MISSING)))
        take_on(core, head, file);
    carry(core, head, path);
    return delivery_get(core, head->number, head);
}

static bool observe(struct core *core, const char *path, const struct file_stat *file, bool is_lazy) {
    struct delivery head;
    if (core_is_marker(core, path))
        return false;
    if (!delivery_head(core, path, file, &head)) {
        begin_listed(core, path, file, NULL, is_lazy);
        return true;
    }
    if (!g_str_equal(delivery_place(&head), path) && !follow_file(core, path, file, &head))
        return false;
    bool has_changed = !same_stat(&head.file, file);
    if (has_changed)
        observe_changed(core, delivery_place(&head), file, &head);
    else
        observe_unchanged(core, delivery_place(&head), file, &head);
    return has_changed;
}

bool observe_closed_file(struct core *core, const char *path, const struct file_stat *file) {
    return observe(core, path, file, false);
}

bool observe_file(struct core *core, const char *path, const struct file_stat *file) {
    return !open_file_find(core, file) && observe(core, path, file, false);
}

bool observe_listed_file(struct core *core, const char *path, const struct file_stat *file) {
    /* One that was skipped has been renamed while the listing ran, which the next run will notice. */
    return !open_file_find(core, file) && !deliveries_skipped(core, file) && observe(core, path, file, true);
}

void observe_known_file(struct core *core, const char *path, const struct file_stat *file) {
    struct delivery head;
    /* After a crash or a power cut, its times are part of the evidence against it. */
    bool is_doubted = doubt_holds_back(journal_recall(core, file, EXTENT_WHOLE).doubt);
    /* So is the time from which it settles, if the ledger has yet to hear of it. */
    bool may_be_unlisted = core->trust.needs_repair || !core->schedule.listed_from;
    if (is_doubted || (delivery_head(core, path, file, &head) ? !same_stat(&head.file, file) : may_be_unlisted))
        observe_file(core, path, file);
    if (!is_doubted || !delivery_head(core, path, file, &head) || delivery_claimed(core, head.number))
        return;
    if (head.stage == STAGE_READY)
        readiness_objects(core, &head);
    else
        readiness_review(core, &head);
}

void observe_attributes(struct core *core, const char *path, const struct file_stat *file) {
    struct delivery head;
    if (!delivery_head(core, path, file, &head) || head.file.size != file->size || same_stat(&head.file, file))
        return;
    head.file = *file;
    /* It may have become readable, or old enough. */
    if (delivery_is(&head, STAGES_FAILED | STAGES(EXCLUDED) | STAGES(SETTLING) | STAGES(AWAITS_MARKER)))
        readiness_decide(core, &head);
    else
        delivery_save(core, &head);
}

void observe_again(struct core *core, struct delivery *delivery) {
    struct file_stat file;
    const char *place = delivery_place(delivery);
    bool is_in_place = delivery_is_head(delivery) && !open_file_find(core, &delivery->file);
    if (is_in_place && core_has_left(core, place, &delivery->file, &file)) {
        if (!moves_pending(core))
            delivery_lose(core, delivery);
        else if (delivery->stage == STAGE_SETTLING)
            core_timers_at(core, core->clock.now + G_TIME_SPAN_SECOND);
    } else if (is_in_place && file.mode && !same_stat(&file, &delivery->file)) {
        observe_changed(core, place, &file, delivery);
    } else {
        readiness_review(core, delivery);
    }
}
