#include "state/intake/loss.h"

#include "state/core/open_files.h"
#include "state/intake/readiness.h"

#include <xxhash.h>

enum { MAX_OVERWRITES = 256 };

struct overwrite {
    struct file_stat file;
    int64_t spared;
};

void loss_clear(struct loss *loss) {
    g_clear_pointer(&loss->orders, g_free);
    loss->count = 0;
    arena_free(&loss->strings);
}

/* The same version gets the same name again, so an order that the ledger has forgotten is not carried out twice. */
static const char *entry_name(const struct core *core, const struct delivery *version, bool is_copy,
                              struct arena *arena) {
    for (int64_t attempt = 0;; attempt++) {
        int64_t parts[] = {version->file.size, version->file.modified, version->file.changed, is_copy, attempt};
        const char *name = arena_printf(arena, "%s-%08x", version->id, (unsigned)XXH3_64bits(parts, sizeof parts));
        if (!spool_is_busy(core, name))
            return name;
    }
}

static void add_order(struct core *core, struct loss *loss, const struct delivery *version, enum spool_purpose purpose,
                      bool needs_copy) {
    struct arena *strings = &loss->strings;
    const struct table *table = table_numbered(core, version->table);
    bool was_on_disk = version->origin != ORIGIN_CLOSED || !journal_awaits_sync(core->journal, version->close_time);
    struct spool_order order = {
        .entry = {entry_name(core, version, needs_copy, strings), arena_strdup(strings, version->id),
                  arena_strdup(strings, version->path), arena_strdup(strings, table ? table->row.location : ""),
                  arena_strdup(strings, version->evidence), version->file, purpose, version->origin, version->change,
                  version->extent, version->doubt, version->source},
        .needs_copy = needs_copy,
        .needs_sync = version->synced || was_on_disk,
    };
    loss->orders = g_renew(struct spool_order, loss->orders, loss->count + 1);
    loss->orders[loss->count++] = order;
    spool_set_busy(core, order.entry.name, true);
    if (needs_copy)
        delivery_disturb(core, version->number);
}

/* The newest version that may have its bytes in the file. */
static bool last_version(struct core *core, const struct file_stat *file, struct delivery *version) {
    struct search search = {.stages = STAGES_ALL & ~STAGES_GIVEN_UP};
    return ledger_head(core->ledger, file, version, &core->scratch) ||
           (ledger_last_of_file(core->ledger, file, search, version, &core->scratch) &&
            version->presence != PRESENCE_OVERWRITTEN && version->storage <= STORAGE_SPOOL_LINK);
}

/* Whether a version that is still settling would be ready if that time were up. */
static bool is_whole(struct core *core, const struct delivery *version) {
    struct delivery trial = *version;
    trial.handed_over = true;
    return version->stage == STAGE_SETTLING && version->file.size > 0 &&
           readiness_assess(core, &trial, OCCASION_LOSS) && trial.stage == STAGE_READY;
}

/* Makes it owed if its time is up, or if it is only being replaced quickly. */
static void hand_over(struct core *core, struct delivery *head, bool is_replaced) {
    struct delivery trial = *head;
    bool is_settling = head->stage == STAGE_SETTLING;
    /* The clock has been set back since, so it may have settled long ago. */
    bool is_undated = delivery_was_listed(head) && head->file.changed > core->clock.wall;
    bool is_log = is_settling && core_route(core, head->path).route->options->tail > 0;
    trial.handed_over |= (is_replaced || is_undated || is_log) && head->file.size > 0;
    /* The worker would have looked for a writer, but takes what is in the spool on trust. */
    bool is_unchecked = head->stage == STAGE_READY && delivery_was_listed(head) && delivery_is_head(head);
    if ((is_settling || is_unchecked) && !readiness_assess(core, &trial, OCCASION_LOSS))
        return;
    if (trial.stage == STAGE_OPEN_ELSEWHERE) {
        head->doubt = DOUBT_INTERRUPTED;
        head->evidence = "a process outside the mount may still have been writing it";
        delivery_disturb(core, head->number);
        delivery_move(core, head, STAGE_IN_DOUBT, head->evidence);
    } else if (is_settling && trial.stage != STAGE_SETTLING) {
        *head = trial;
        delivery_save(core, head);
    }
}

static void presume_owed(struct core *core, const char *path, const struct file_stat *file, bool needs_copy,
                         struct loss *loss) {
    const struct open_file *open = open_file_find(core, file);
    bool is_covered = loss->orders && loss->orders->entry.file.size >= file->size;
    if (is_covered || !path || file->size == 0)
        return;
    struct delivery version = delivery_new(core, path, file, ORIGIN_LISTED);
    version.handed_over = true;
    if (!readiness_assess(core, &version, OCCASION_LOSS) || version.stage == STAGE_EXCLUDED)
        return;
    if (version.stage != STAGE_READY && !doubt_holds_back(version.doubt)) {
        version.doubt = DOUBT_INTERRUPTED;
        version.evidence = open ? "it was open when it was overwritten, and the ledger could not be read"
                                : "it was overwritten before its hand-over, and the ledger could not be read";
    }
    add_order(core, loss, &version, SPOOL_VERSION, needs_copy);
    core_list_at(core, core->clock.now + G_TIME_SPAN_SECOND); /* which takes it up from the spool */
    struct spool_order order = loss->orders[loss->count - 1];
    order.is_presumed = true;
    memmove(loss->orders + 1, loss->orders, (loss->count - 1) * sizeof order);
    *loss->orders = order;
}

void loss_plan(struct core *core, const char *path, const struct file_stat *file, enum loss_kind kind, bool is_edit,
               struct loss *loss) {
    /* A name outside the source could still be written through. */
    bool needs_copy = kind == LOSS_OVERWRITE || file->links > 1;
    struct delivery version;
    bool has_version = last_version(core, file, &version);
    const struct open_file *open = open_file_find(core, file);
    /* It has changed while the ledger failed, or while a batch kept its row from being brought up to date. */
    bool is_behind =
        has_version &&
        ((core->trust.faults && version.number < core->trust.trusted_from) || delivery_claimed(core, version.number)) &&
        !same_size_and_time(&version.file, file) && !(open && atomic_load(&open->changed));
    if (has_version)
        hand_over(core, &version, kind != LOSS_DELETE && !is_edit);
    for (; has_version; has_version = delivery_prefix(core, &version, &version)) {
        bool is_safe = version.storage == STORAGE_SPOOL_LINK && kind != LOSS_OVERWRITE;
        /* Whoever deletes a failed file has dealt with it. One that only a crash put in doubt may be whole. */
        bool is_kept = delivery_is_worth_keeping(&version) &&
                       (kind != LOSS_DELETE || delivery_is_spooled(&version) || version.stage == STAGE_IN_DOUBT);
        if (is_safe || version.storage > STORAGE_SPOOL_LINK)
            continue;
        if (delivery_is(&version, STAGES_OWED) || is_kept)
            add_order(core, loss, &version, version.stage == STAGE_AWAITS_SUCCESSOR ? SPOOL_UNSETTLED : SPOOL_VERSION,
                      needs_copy);
        else if (kind == LOSS_DELETE && is_whole(core, &version))
            add_order(core, loss, &version, SPOOL_UNSETTLED, needs_copy);
    }
    if (!ledger_sound(core->ledger) || is_behind)
        presume_owed(core, path, file, needs_copy, loss);
}

void loss_plan_open_log(struct core *core, const char *path, const struct file_stat *file, struct loss *loss) {
    struct delivery log = delivery_new(core, path, file, ORIGIN_LISTED);
    struct error ignored;
    if (readiness_route(core, &log, core_route(core, path).route, &ignored) == 0)
        add_order(core, loss, &log, SPOOL_OPEN_LOG, false);
}

static void record_order(struct core *core, const struct spool_order *order) {
    struct delivery version;
    bool is_known = delivery_get(core, delivery_number_of(order->entry.id), &version);
    bool is_renumbered = !is_known && !order->is_presumed &&
                         ledger_head(core->ledger, &order->entry.file, &version, &core->scratch) &&
                         delivery_is(&version, STAGES_PENDING) && same_size_and_time(&version.file, &order->entry.file);
    is_known |= is_renumbered;
    if (order->code == -ESTALE && is_known && delivery_is(&version, STAGES_PENDING))
        delivery_lose(core, &version);
    /* It has turned out meanwhile to hold nothing new. */
    if (!is_known && !order->is_presumed && ledger_sound(core->ledger) &&
        delivery_number_of(order->entry.id) >= core->trust.trusted_from)
        spool_discard(core, order->entry.name);
    /* Any other that the ledger does not know is taken up when the ledger is repaired. */
    if (order->code < 0 || !is_known)
        return;
    if (!delivery_is(&version, STAGES_PENDING) || version.storage == STORAGE_SPOOL_COPY) {
        /* It has loaded meanwhile. The archive may be owed it too. */
        const struct feed *feed = feed_numbered(core, version.feed);
        if (!delivery_is(&version, STAGES_IN_TABLE) || delivery_is_spooled(&version) || !feed->route->archive) {
            spool_discard(core, order->entry.name);
            return;
        }
    }
    if (version.storage == STORAGE_SPOOL_LINK && !g_str_equal(spool_name_of(&version), order->entry.name))
        spool_discard(core, spool_name_of(&version));
    version.storage = order->storage;
    version.location = arena_printf(&core->scratch, SPOOL_PATH "%s", order->entry.name);
    if (is_renumbered)
        spool_assign(core, &version);
    if (order->entry.purpose == SPOOL_UNSETTLED && version.stage == STAGE_SETTLING)
        delivery_enter(&version, STAGE_AWAITS_SUCCESSOR, "it was deleted, and loads only if its name is taken again");
    if (order->storage == STORAGE_SPOOL_COPY)
        delivery_disturb(core, version.number);
    delivery_arm_cleanup(core, &version);
    delivery_save(core, &version);
    delivery_note(core, &version, "spooled", "its file was about to be overwritten or deleted");
}

int loss_fault(const struct loss *loss) {
    for (size_t i = 0; i < loss->count; i++)
        if (loss->orders[i].code < 0 && loss->orders[i].code != -ESTALE)
            return loss->orders[i].code;
    return 0;
}

int loss_record(struct core *core, struct loss *loss) {
    for (size_t i = 0; i < loss->count; i++) {
        spool_set_busy(core, loss->orders[i].entry.name, false);
        if (loss->orders[i].entry.purpose != SPOOL_OPEN_LOG)
            record_order(core, &loss->orders[i]);
    }
    return loss_fault(loss);
}

static void discard_overwritten(struct core *core, struct delivery *version) {
    bool failed = delivery_is(version, STAGES_FAILED);
    delivery_enter(
        version, STAGE_DISCARDED,
        arena_printf(&core->scratch,
                     "it %s (%s) and was then overwritten or deleted; for 30 days `landfs %s @%s` can still load it",
                     failed ? "had failed" : "was incomplete", version->reason, failed ? "retry" : "release",
                     version->id));
}

/* If the spool turns out to have it after all, it is taken up as one that was never tried. */
static void discard_unsaved(struct delivery *version, const char *reason) {
    delivery_enter(version, STAGE_DISCARDED, reason);
    version->processed_time = 0;
}

static void apply(struct core *core, const struct file_stat *file, enum loss_kind kind, int64_t spared) {
    static const char *const reasons[] = {[LOSS_OVERWRITE] = "it was rewritten before it was loaded",
                                          [LOSS_DELETE] = "it was deleted before it was loaded",
                                          [LOSS_REPLACE] = "it was replaced by another file before it was loaded"};
    struct delivery version, prefix;
    bool has_version =
        ledger_head(core->ledger, file, &version, &core->scratch) ||
        ledger_last_of_file(core->ledger, file, (struct search){.stages = STAGES_ALL}, &version, &core->scratch);
    /* The walk ends with the last load, since nothing before that can be pending. */
    for (; has_version && version.presence != PRESENCE_OVERWRITTEN && version.presence != PRESENCE_CLEANED;
         version = prefix) {
        struct search search = {.stages = STAGES_ALL & ~STAGES_GIVEN_UP, .before = version.number};
        has_version = !version.commit_time && ledger_last_of_file(core->ledger, file, search, &prefix, &core->scratch);
        if (spared && version.number >= spared)
            continue;
        bool was_attended = version.presence != PRESENCE_CURRENT;
        version.presence = kind == LOSS_OVERWRITE ? PRESENCE_OVERWRITTEN : PRESENCE_REMOVED;
        if (stage_state(version.stage) == STATE_IGNORED) {
            delivery_forget(core, &version);
            continue;
        }
        if (delivery_is_spooled(&version) && delivery_is_worth_keeping(&version) && !was_attended)
            discard_overwritten(core, &version);
        else if (!delivery_is_spooled(&version) &&
                 delivery_is(&version, STAGES_UNFINISHED | STAGES_FAILED | STAGES(UNDECIDED) | STAGES(MISSING)))
            discard_unsaved(&version, reasons[kind]);
        else if (version.stage == STAGE_AWAITS_SUCCESSOR)
            core_timers_at(core, version.due);
        delivery_arm_cleanup(core, &version);
        delivery_save(core, &version);
    }
}

void loss_apply(struct core *core, const struct file_stat *file, enum loss_kind kind, int64_t spared) {
    struct overwrite overwrite = {*file, spared ? spared : core->clock.last_number + 1};
    GArray **overwrites = &core->trust.overwrites;
    apply(core, file, kind, spared);
    if (kind != LOSS_OVERWRITE && file->links <= 1)
        journal_forget(core, file);
    if (kind != LOSS_OVERWRITE)
        return;
    *overwrites = *overwrites ? *overwrites : g_array_new(false, false, sizeof overwrite);
    for (size_t i = 0; i < (*overwrites)->len; i++)
        if (same_file(&g_array_index(*overwrites, struct overwrite, i).file, file))
            g_array_remove_index_fast(*overwrites, i);
    if ((*overwrites)->len < MAX_OVERWRITES)
        g_array_append_val(*overwrites, overwrite);
}

void losses_before_event(struct core *core) {
    const GArray *overwrites = core->trust.overwrites;
    for (size_t i = 0; overwrites && core->trust.has_missed_overwrites && i < overwrites->len; i++) {
        const struct overwrite *overwrite = &g_array_index(overwrites, struct overwrite, i);
        apply(core, &overwrite->file, LOSS_OVERWRITE, overwrite->spared);
    }
    core->trust.has_missed_overwrites = false;
}

void losses_after_commit(struct core *core, int code) {
    core->trust.has_missed_overwrites |= code < 0;
    if (!core->trust.has_missed_overwrites && core->trust.overwrites)
        g_array_set_size(core->trust.overwrites, 0);
}

void loss_undo(struct core *core, const struct file_stat *file) {
    struct delivery version;
    for (bool has_version = last_version(core, file, &version); has_version;
         has_version = delivery_prefix(core, &version, &version)) {
        bool is_head = version.presence == PRESENCE_CURRENT;
        if (!delivery_is_spooled(&version) || (!is_head && version.presence != PRESENCE_EXTENDED))
            continue;
        delivery_release_spool(core, &version);
        version.presence = is_head ? PRESENCE_CURRENT : PRESENCE_EXTENDED;
        delivery_disturb(core, version.number);
        if (version.stage == STAGE_AWAITS_SUCCESSOR)
            readiness_decide(core, &version);
        else
            delivery_save(core, &version);
    }
}

void loss_weigh_successor(struct core *core, struct delivery *delivery) {
    struct delivery later;
    struct file_stat file;
    bool has_later =
        ledger_last_at(core->ledger, delivery->path, (struct search){.stages = STAGES_ALL}, &later, &core->scratch) &&
        later.number > delivery->number;
    /* A successor that was made from it is an edit. */
    if (has_later ? later.source != delivery->number : core_look(core, delivery->path, &file) == 0) {
        readiness_decide(core, delivery);
        return;
    }
    delivery_release_spool(core, delivery);
    delivery_move(core, delivery, STAGE_DISCARDED, "it was deleted before it was loaded");
}
