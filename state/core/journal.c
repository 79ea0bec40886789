#include "state/core/journal.h"

enum {
    CLOCK_SLACK = 20 * G_TIME_SPAN_MILLISECOND, /* file times lag the clock by up to a tick */
    LONGEST_SILENCE = 2 * G_TIME_SPAN_SECOND,   /* of the heartbeat, while a mount runs */
    RESERVED_NUMBERS = 100 * G_TIME_SPAN_MILLISECOND,
};

struct journal {
    struct journal_image *image; /* NULL if there is none */
    bool is_writable, was_unsynced;
    bool is_behind; /* a change could not be written */
    bool is_open_now[JOURNAL_SLOTS];
    int open_count;
    GPtrArray *free_slots;
    GHashTable *slots; /* by inode */
};

static struct journal_detail *detail_of(const struct journal *journal, const struct journal_slot *slot) {
    return &journal->image->details[slot - journal->image->slots];
}

static bool save(const struct core *core, struct journal *journal, const void *part, size_t size) {
    size_t offset = (const char *)part - (const char *)journal->image;
    bool saved = core->world->write_journal(core->world->context, offset, (struct span){part, size}) == 0;
    journal->is_behind |= !saved;
    return saved;
}

static bool catch_up(const struct core *core, struct journal *journal) {
    if (journal->is_writable && journal->is_behind)
        journal->is_behind = !save(core, journal, journal->image, sizeof *journal->image);
    return !journal->is_behind;
}

static void save_header(const struct core *core, struct journal *journal) {
    save(core, journal, journal->image, offsetof(struct journal_image, slots));
}

static void note_boot(const struct core *core, struct journal *journal, struct boot boot) {
    struct journal_image *image = journal->image;
    journal->was_unsynced = *image->boot_id;
    if (*image->boot_id && strncmp(image->boot_id, boot.id, sizeof image->boot_id) != 0) {
        image->cut_from = image->horizon > core->clock.wall ? 1
                          : image->cut_to                   ? image->cut_from
                                                            : image->horizon - CLOCK_SLACK;
        /* A boot that seems older than the horizon means a clock that was set back, or a host that took over. */
        image->cut_to = boot.time > image->horizon ? boot.time : core->clock.wall;
        *image->boot_id = 0;
    }
    if (journal->is_writable && !*image->boot_id) {
        image->horizon = core->clock.wall;
        g_strlcpy(image->boot_id, boot.id, sizeof image->boot_id);
    }
}

static int64_t monotonic_origin(const struct clock *clock) {
    return clock->wall - (clock->now - clock->base);
}

struct journal *journal_new(const struct core *core, struct journal_image *image, struct boot boot) {
    struct journal *journal = g_new0(struct journal, 1);
    journal->free_slots = g_ptr_array_new();
    journal->slots = g_hash_table_new(g_int64_hash, g_int64_equal);
    if (!(journal->image = image))
        return journal;
    journal->is_writable = core->setup.role == KEEPER_MOUNT && !core->setup.on_request;
    bool is_same_boot = image->heartbeat_origin && strncmp(image->boot_id, boot.id, sizeof image->boot_id) == 0;
    int64_t step = is_same_boot ? MAX(monotonic_origin(&core->clock) - image->heartbeat_origin, 0) : 0;
    image->heartbeat_origin = monotonic_origin(&core->clock);
    note_boot(core, journal, boot);
    for (struct journal_slot *slot = image->slots + JOURNAL_SLOTS; slot-- > image->slots;) {
        if (!slot->inode || g_hash_table_contains(journal->slots, &slot->inode)) {
            slot->inode = 0;
            g_ptr_array_add(journal->free_slots, slot);
            continue;
        }
        g_hash_table_insert(journal->slots, &slot->inode, slot);
        slot->open_at = slot->open_at > 0 ? -(MAX(slot->open_at, image->heartbeat) + step) : slot->open_at;
    }
    if (journal->is_writable)
        save(core, journal, image, sizeof *image);
    else
        save_header(core, journal);
    return journal;
}

void journal_free(struct journal *journal) {
    g_ptr_array_unref(journal->free_slots);
    g_hash_table_unref(journal->slots);
    g_free(journal->image);
    g_free(journal);
}

void journal_end(const struct core *core, bool is_synced) {
    struct journal *journal = core->journal;
    catch_up(core, journal);
    if (journal->is_writable && is_synced) {
        *journal->image->boot_id = 0;
        save_header(core, journal);
    }
}

static struct journal_slot *slot_of(const struct journal *journal, const struct file_stat *file) {
    struct journal_slot *slot = g_hash_table_lookup(journal->slots, &file->inode);
    return slot && slot->born == file->born ? slot : NULL;
}

static struct journal_note note_in(const struct journal *journal, const struct journal_slot *slot) {
    const struct journal_detail *detail = detail_of(journal, slot);
    if (!detail->is_format_2)
        return (struct journal_note){.doubt = slot->open_at ? DOUBT_NONE : DOUBT_CUT_OFF};
    return (struct journal_note){detail->doubt, NULL, detail->change, detail->source, detail->job};
}

static struct journal_note recall_open(const struct journal *journal, const struct journal_slot *slot,
                                       const struct file_stat *file, enum extent extent) {
    struct journal_note note = note_in(journal, slot);
    const struct journal_detail *detail = detail_of(journal, slot);
    bool was_written = !detail->changed || file->size != slot->size || file->modified > detail->changed;
    /* While there was no mount, the producer may have tried again, perhaps keeping its original's time. A rename or a
     * chmod leaves the time of the interrupted write. */
    int64_t ended = -slot->open_at + LONGEST_SILENCE, began = (detail->changed ? detail->changed : file->born);
    bool was_retried = file->changed > ended && (file->modified > ended || file->modified < began - CLOCK_SLACK);
    if (was_retried)
        return (struct journal_note){.doubt = note.doubt == DOUBT_FAILED_JOB ? note.doubt : DOUBT_MENDED};
    /* One that was opened to be mended, and never written to, is in doubt as before. */
    if ((was_written || note.doubt == DOUBT_MENDED) && extent == EXTENT_WHOLE && note.doubt != DOUBT_FAILED_JOB)
        note.doubt = DOUBT_INTERRUPTED;
    return note;
}

static struct journal_note recall_closed(const struct journal *journal, const struct journal_slot *slot,
                                         const struct file_stat *file) {
    struct journal_note note = note_in(journal, slot);
    if (file->size > slot->size)
        note.doubt = doubt_after_append(note.doubt);
    return file->size < slot->size ? (struct journal_note){0} : note;
}

/* A rename or a chmod since the power came back moves only the change time. */
static bool may_have_lost_bytes(const struct journal_image *image, const struct file_stat *file) {
    bool was_written = file->modified > image->cut_from && file->modified < image->cut_to && file->born < image->cut_to;
    return file->changed > image->cut_from && (file->changed < image->cut_to || was_written);
}

struct journal_note journal_recall(const struct core *core, const struct file_stat *file, enum extent extent) {
    const struct journal *journal = core->journal;
    const struct journal_slot *slot = slot_of(journal, file);
    struct journal_note note = {0};
    if (slot && !journal->is_open_now[slot - journal->image->slots])
        note = slot->open_at ? recall_open(journal, slot, file, extent) : recall_closed(journal, slot, file);
    if (note.doubt == DOUBT_CUT_OFF || note.doubt == DOUBT_FAILED_JOB) {
        note.evidence = "its writer did not finish";
    } else if (journal->image && may_have_lost_bytes(journal->image, file)) {
        note.doubt = DOUBT_INTERRUPTED;
        note.evidence = "the machine went down before its bytes were known to be on disk";
    } else if (note.doubt == DOUBT_INTERRUPTED) {
        note.evidence = "it was open for writing when landfs stopped";
    }
    return note;
}

static void set_open_now(struct journal *journal, const struct journal_slot *slot, bool is_open) {
    bool *flag = &journal->is_open_now[slot - journal->image->slots];
    journal->open_count += is_open - *flag;
    *flag = is_open;
}

static void free_slot(const struct core *core, struct journal_slot *slot) {
    struct journal *journal = core->journal;
    g_hash_table_remove(journal->slots, &slot->inode);
    set_open_now(journal, slot, false);
    slot->inode = 0;
    g_ptr_array_add(journal->free_slots, slot);
    save(core, journal, slot, sizeof *slot);
}

/* Only what differs is written: most files have no detail, and a review mostly changes nothing. The detail goes first.
 */
static bool fill(const struct core *core, struct journal_slot content, int64_t changed, struct journal_note note) {
    struct journal *journal = core->journal;
    struct journal_slot *slot = g_hash_table_lookup(journal->slots, &content.inode);
    if (!journal->is_writable || !content.inode || !catch_up(core, journal) || (!slot && !journal->free_slots->len))
        return false;
    slot = slot ? slot : g_ptr_array_steal_index_fast(journal->free_slots, journal->free_slots->len - 1);
    struct journal_detail *detail = detail_of(journal, slot),
                          wanted = {changed, note.source, note.job, note.doubt, (int16_t)note.change, true};
    bool saved = true;
    if (memcmp(detail, &wanted, sizeof wanted) != 0) {
        *detail = wanted;
        saved = save(core, journal, detail, sizeof *detail);
    }
    bool is_same = memcmp(slot, &content, sizeof content) == 0;
    *slot = content;
    g_hash_table_insert(journal->slots, &slot->inode, slot);
    set_open_now(journal, slot, content.open_at);
    return (is_same || save(core, journal, slot, sizeof *slot)) && saved;
}

bool journal_enter(const struct core *core, const struct file_stat *file, bool is_new, struct journal_note note) {
    struct journal_slot content = {file->inode, file->born, core->clock.wall, file->size};
    return fill(core, content, is_new ? 0 : file->changed, note);
}

struct journal_note journal_take_over(const struct core *core, const struct file_stat *file) {
    struct journal_slot *slot = slot_of(core->journal, file);
    if (!slot)
        return (struct journal_note){0};
    if (slot->open_at)
        set_open_now(core->journal, slot, true);
    return note_in(core->journal, slot);
}

void journal_keep(const struct core *core, const struct file_stat *file, struct journal_note note) {
    const struct journal *journal = core->journal;
    /* A file that is gone may be judged after another has taken its inode. */
    const struct journal_slot *taken = g_hash_table_lookup(journal->slots, &file->inode);
    if (taken && file->born > 0 && taken->born > file->born)
        return;
    bool matters = note.doubt || note.job || note.source || note.change == CHANGE_RESUMED;
    /* Open files need the room most, and then evidence. */
    bool has_room = journal->free_slots->len > (doubt_holds_back(note.doubt) ? JOURNAL_SLOTS / 4 : JOURNAL_SLOTS / 2);
    if (!matters || !has_room || !fill(core, (struct journal_slot){file->inode, file->born, 0, file->size}, 0, note))
        journal_forget(core, file);
}

void journal_forget(const struct core *core, const struct file_stat *file) {
    struct journal_slot *slot = slot_of(core->journal, file);
    if (slot && core->journal->is_writable)
        free_slot(core, slot);
}

void journal_forget_loaded(const struct core *core, const struct file_stat *version) {
    const struct journal_slot *slot = slot_of(core->journal, version);
    if (slot && (slot->open_at || slot->size <= version->size))
        journal_forget(core, version);
}

void journal_end_job(const struct core *core, int64_t job, bool failed) {
    const struct journal *journal = core->journal;
    for (size_t i = 0; journal->is_writable && i < JOURNAL_SLOTS; i++) {
        const struct journal_slot *slot = &journal->image->slots[i];
        struct journal_note note = note_in(journal, slot);
        if (!slot->inode || slot->open_at || note.job != job)
            continue;
        note.job = 0;
        note.doubt = failed ? DOUBT_FAILED_JOB : note.doubt;
        journal_keep(core, &(struct file_stat){.inode = slot->inode, .born = slot->born, .size = slot->size}, note);
    }
}

void journal_reserve_numbers(const struct core *core) {
    struct journal *journal = core->journal;
    int64_t next = MAX(core->clock.last_number, core->clock.wall);
    if (!journal->image || core->setup.dry_run || next + RESERVED_NUMBERS / 2 < journal->image->numbers_end)
        return;
    journal->image->numbers_end = next + RESERVED_NUMBERS;
    save(core, journal, &journal->image->numbers_end, sizeof journal->image->numbers_end);
}

bool journal_beat(const struct core *core) {
    struct journal *journal = core->journal;
    if (journal->open_count > 0 && llabs(core->clock.wall - journal->image->heartbeat) >= JOURNAL_HEARTBEAT / 2) {
        journal->image->heartbeat = core->clock.wall;
        journal->image->heartbeat_origin = monotonic_origin(&core->clock);
        save(core, journal, &journal->image->heartbeat, 2 * sizeof journal->image->heartbeat);
    }
    return journal->open_count > 0;
}

bool journal_follows_power_cut(const struct journal *journal) {
    return journal->image && journal->image->cut_to;
}

bool journal_was_unsynced(const struct journal *journal) {
    return journal->is_writable && journal->was_unsynced;
}

bool journal_awaits_sync(const struct journal *journal, int64_t close_time) {
    return journal->is_writable && close_time > journal->image->horizon;
}

void journal_set_horizon(const struct core *core, int64_t time) {
    if (!core->journal->is_writable)
        return;
    core->journal->image->horizon = time;
    save_header(core, core->journal);
}

void journal_review(struct core *core, bool (*is_needed)(struct core *core, const struct file_stat *file)) {
    struct journal *journal = core->journal;
    for (size_t i = 0; journal->is_writable && i < JOURNAL_SLOTS; i++) {
        struct journal_slot *slot = &journal->image->slots[i];
        if (slot->inode && !journal->is_open_now[i] &&
            !is_needed(core, &(struct file_stat){.inode = slot->inode, .born = slot->born}))
            free_slot(core, slot);
    }
    /* Until slots can hold the verdicts, the time of the cut has to. */
    if (journal->is_writable && journal_follows_power_cut(journal)) {
        journal->image->cut_from = journal->image->cut_to = 0;
        save_header(core, journal);
    }
}
