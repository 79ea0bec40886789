/* From a file's first writable handle to its last release.
 *
 * O1. No byte of an owed version changes before that version is in the spool.
 * O2. From its first change until the ledger has its verdict, a file has a slot in the journal or is `writing`. */
#include "state/open_file.h"

#include "base/io.h"
#include "state/identity.h"
#include "state/judge.h"
#include "state/marker.h"
#include "state/spool.h"
#include "state/syncer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SHOWN_AFTER = G_TIME_SPAN_SECOND,
    PROMPT_RELEASE = 20 * G_TIME_SPAN_MILLISECOND, /* after its flush; a later one starts `settle` anew */
    SLOWEST_RELEASE = 250 * G_TIME_SPAN_MILLISECOND,
    RENEWAL_PAUSE = 500 * G_TIME_SPAN_MILLISECOND,
    COMPARED_AT_ONCE = 16384,
};

enum moment { STILL_OPEN, FLUSHED, RELEASED, SNAPSHOT, LAST_SNAPSHOT };

static void open_file_free(void *pointer) {
    struct open_file *file = pointer;
    if (file->last_path)
        close(file->last_fd);
    g_free(file->last_path);
    g_free(file->path);
    g_free(file->writer);
    g_free(file->evidence);
    g_free(file);
}

static guint hash_of_file(const void *file) {
    return g_int64_hash(&((const struct facts *)file)->inode);
}

static gboolean files_equal(const void *a, const void *b) {
    return same_file(a, b);
}

GHashTable *open_files_new(void) {
    return g_hash_table_new_full(hash_of_file, files_equal, NULL, open_file_free);
}

static int64_t tail_of(struct keeper *keeper, const char *path) {
    if (!keeper->routing->tails || !path)
        return -1;
    struct decision decision = routing_decide(keeper->routing, path, &keeper->scratch);
    return decision.ignored || decision.is_marker ? -1 : decision.route->options->tail;
}

static bool current_delivery(struct keeper *keeper, const struct open_file *file, struct delivery *delivery) {
    return delivery_get(keeper, file->number, delivery) && state_is_undecided(delivery->state);
}

static bool is_deleted_log(const struct open_file *file) {
    return !file->path && file->last_path;
}

/* Its name may be another file's by now, so the version takes no name, and goes straight to the spool. */
static void record_deleted_log(struct keeper *keeper, struct open_file *file, const struct facts *facts,
                               enum moment moment) {
    struct delivery delivery = delivery_blank(keeper, file->last_path, facts);
    delivery.file.inode = 0;
    delivery.earlier = file->snapshot;
    delivery.close_time = delivery.discovery_time;
    delivery.writer = file->writer;
    delivery.flags = FLAG_GUARDED | FLAG_GROWING | FLAG_PINNED | (file->snapshot ? FLAG_CONTINUES | FLAG_RECHECK : 0) |
                     (moment == LAST_SNAPSHOT ? FLAG_LAST_SNAPSHOT : 0);
    judge(keeper, &delivery);
    if (!state_is_owed(delivery.state))
        return;
    int rc = spool_copy(keeper, &delivery, file->last_fd);
    if (rc < 0) {
        delivery_move(keeper, &delivery, STATE_FAILED,
                      arena_printf(&keeper->scratch, "lines that were written after its deletion could not be kept: %s",
                                   g_strerror(-rc)));
        return;
    }
    file->snapshot = delivery.number;
    atomic_store(&file->known, facts->size);
}

static void record(struct keeper *keeper, struct open_file *file, const struct facts *facts, enum moment moment) {
    if (is_deleted_log(file) && moment >= SNAPSHOT)
        record_deleted_log(keeper, file, facts, moment);
    if (!file->path || facts->links == 0)
        return;
    if (keeper->routing->has_markers && routing_decide(keeper->routing, file->path, &keeper->scratch).is_marker)
        return;
    spool_recall(keeper, facts);
    struct delivery delivery, head;
    if (!current_delivery(keeper, file, &delivery)) {
        bool has_head = !file->is_new && delivery_head(keeper, file->path, facts, &head);
        delivery = delivery_begin(keeper, file->path, facts, has_head ? &head : NULL);
        if (has_head && file->continues)
            delivery.flags |= FLAG_CONTINUES | (file->snapshot ? FLAG_RECHECK : 0);
        if (has_head && file->continues && head.evidence && !open_file_is_tailed(file))
            delivery.flags |= FLAG_RESUMED | (head.flags & FLAG_ABANDONED);
        file->is_new = false;
    }
    if (moment >= SNAPSHOT && delivery.flags & FLAG_ROTATED_COPY)
        moment = STILL_OPEN;
    file->number = moment >= SNAPSHOT ? 0 : delivery.number;
    file->recorded = delivery.file = *facts;
    file->recorded_at = g_get_real_time();
    delivery.close_time = moment == STILL_OPEN ? 0 : file->recorded_at;
    /* A log's lines are final, and rotation may compress and delete it at once. */
    delivery.flags |= FLAG_GUARDED | (file->handed_over || open_file_is_tailed(file) ? FLAG_HANDED_OVER : 0);
    delivery.flags |= file->synced ? FLAG_SYNCED : 0;
    delivery.flags &= ~(FLAG_UNJOURNALED | FLAG_GROWING | FLAG_LAST_SNAPSHOT | (file->edited ? FLAG_ABANDONED : 0));
    if (!file->slot && (moment == STILL_OPEN || moment == FLUSHED))
        delivery.flags |= FLAG_UNJOURNALED;
    delivery.writer = file->writer;
    delivery.evidence = moment >= SNAPSHOT ? NULL : file->evidence;
    if (delivery.evidence)
        delivery.flags &= ~FLAG_RECHECK;
    if (file->job)
        job_hold(keeper, delivery.job = file->job, delivery.number);
    if (moment >= SNAPSHOT) {
        delivery.flags |= FLAG_GROWING | (moment == LAST_SNAPSHOT ? FLAG_LAST_SNAPSHOT : 0);
        file->snapshot = delivery.number;
        file->continues = true;
        atomic_store(&file->known, facts->size);
    }
    if (moment == FLUSHED)
        judge_flushed(keeper, &delivery);
    else
        judge(keeper, &delivery);
}

static void guard_owed_versions(struct keeper *keeper, const struct facts *facts) {
    g_autoptr(GArray) versions = ledger_versions(keeper->ledger, facts);
    for (size_t i = 0; i < versions->len; i++) {
        struct delivery version;
        if (delivery_get(keeper, g_array_index(versions, int64_t, i), &version) && state_is_owed(version.state) &&
            !(version.flags & FLAG_GUARDED)) {
            version.flags |= FLAG_GUARDED;
            ledger_put(keeper->ledger, &version);
        }
    }
}

static void begin_change(struct keeper *keeper, struct open_file *file, const struct facts *facts) {
    struct delivery head;
    if (!file->slot)
        file->slot = journal_enter(keeper->journal, facts);
    file->continues = !file->is_new;
    atomic_store(&file->known, facts->size);
    spool_recall(keeper, facts);
    if (!file->is_new)
        guard_owed_versions(keeper, facts);
    if (!file->is_new && ledger_get_by_file(keeper->ledger, facts, &head, &keeper->scratch) &&
        state_is_undecided(head.state) && !(head.flags & FLAG_SPOOLED)) {
        delivery_renew(&head);
        /* A log goes on whatever became of one line. */
        if (open_file_is_tailed(file))
            head.flags &= ~FLAG_RESUMED;
        head.job = job_command(keeper, head.job) ? head.job : 0;
        file->number = head.number;
        ledger_put(keeper->ledger, &head);
    }
    int64_t tail = tail_of(keeper, file->path);
    file->review_at = g_get_real_time() + (tail > 0 ? MIN(tail, SHOWN_AFTER) : SHOWN_AFTER);
    keeper_schedule(keeper, file->review_at);
    atomic_store(&file->changed, true);
    if (!file->slot)
        record(keeper, file, facts, STILL_OPEN);
}

/* A time alone also moves with futimens. */
static void notice_change(struct keeper *keeper, struct open_file *file, const struct facts *facts) {
    if (file->bypassed && !atomic_load(&file->changed) &&
        (file->edited ? !same_size_and_time(&file->identity, facts) : file->identity.size != facts->size)) {
        keeper->file_events++;
        begin_change(keeper, file, &file->identity);
    }
}

static struct open_file *add_file(struct keeper *keeper, const char *path, const struct facts *facts) {
    struct open_file *file = g_new0(struct open_file, 1);
    file->identity = *facts;
    file->path = g_strdup(path);
    file->review_at = file->renew_at = NEVER;
    atomic_store(&file->tailed, tail_of(keeper, path) > 0);
    g_hash_table_insert(keeper->open_files, &file->identity, file);
    return file;
}

static void add_handle(struct keeper *keeper, struct open_file *file, const struct writer *writer) {
    keeper->file_events++;
    file->handles++;
    g_free(file->writer);
    file->writer = g_strdup(writer->name);
    file->job = job_command(keeper, writer->job) ? writer->job : file->job;
}

struct open_file *keeper_file_open(struct keeper *keeper, const char *path, int fd, bool created,
                                   const struct writer *writer) {
    struct facts facts = {0};
    keeper_lock(keeper);
    facts_of(&keeper->source, fd, &facts);
    struct open_file *file = open_file_find(keeper, &facts);
    if (!file) {
        if (created && !facts.born)
            identity_gone(keeper, &facts, "deleted");
        if (!created && path)
            identity_observe(keeper, path, &facts);
        file = add_file(keeper, path, &facts);
        file->is_new = created;
        file->was_whole = !created && !journal_evidence(keeper->journal, &facts);
    }
    add_handle(keeper, file, writer);
    if (created && !atomic_load(&file->changed))
        begin_change(keeper, file, &facts);
    keeper_unlock(keeper);
    return file;
}

void keeper_file_read(struct keeper *keeper, const char *path, int fd, int64_t process) {
    (void)keeper, (void)path, (void)fd, (void)process; /* nothing here depends on who has read a file */
}

static void resume_change(struct keeper *keeper, struct open_file *file, int fd, const struct file_past *past) {
    struct facts facts = file->identity;
    struct delivery head;
    bool is_deleted = tail_of(keeper, past->last_path) > 0 && (file->last_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0;
    bool has_head = is_deleted ? ledger_get_by_birth(keeper->ledger, &facts, past->last_path, &head, &keeper->scratch)
                               : ledger_get_by_file(keeper->ledger, &facts, &head, &keeper->scratch);
    bool is_decided = has_head && !state_is_undecided(head.state);
    bool is_snapshot = is_decided && (is_deleted || head.flags & FLAG_GROWING) && !(head.flags & FLAG_LAST_SNAPSHOT) &&
                       head.file.size <= facts.size;
    if (is_deleted) {
        file->last_path = g_strdup(past->last_path);
        atomic_store(&file->tailed, true);
    }
    file->snapshot = is_snapshot ? head.number : 0;
    if (!past->changed || (is_decided && !is_snapshot && same_size_and_time(&head.file, &facts))) {
        if (past->changed)
            journal_leave(keeper->journal, journal_enter(keeper->journal, &facts));
        return;
    }
    begin_change(keeper, file, &facts);
    file->continues = is_snapshot || !past->created;
    file->edited = past->edited;
    atomic_store(&file->known, is_snapshot ? head.file.size : past->created ? 0 : past->size);
    if (is_deleted)
        keeper_schedule(keeper, file->review_at = g_get_real_time());
}

struct open_file *keeper_file_reopen(struct keeper *keeper, const char *path, int fd, const struct writer *writer,
                                     const struct file_past *past) {
    struct facts facts = {0};
    keeper_lock(keeper);
    facts_of(&keeper->source, fd, &facts);
    struct open_file *file = open_file_find(keeper, &facts);
    bool is_first = !file;
    if (is_first)
        file = add_file(keeper, path, &facts);
    add_handle(keeper, file, writer);
    if (is_first)
        resume_change(keeper, file, fd, past);
    keeper_unlock(keeper);
    return file;
}

static int renew(struct keeper *keeper, struct open_file *file) {
    int64_t tail = open_file_is_tailed(file) ? tail_of(keeper, file->path) : -1;
    file->renew_at = g_get_real_time() + (tail > 0 ? MIN(tail, RENEWAL_PAUSE) : RENEWAL_PAUSE);
    keeper_schedule(keeper, file->renew_at);
    return journal_lease(keeper->journal, file->slot,
                         atomic_load(&file->changed) || file->edited ? -1 : file->identity.size);
}

static int allow_bypass(struct keeper *keeper, struct open_file *file, int fd, enum bypass how) {
    bool changed = atomic_load(&file->changed),
         is_empty = (changed ? atomic_load(&file->known) : file->identity.size) == 0;
    if (how == BYPASS_IF_HARMLESS && (!is_empty || open_file_is_tailed(file)))
        return 0;
    if (how == BYPASS_REGARDLESS && !is_empty) {
        TRY(identity_protect(keeper, &file->identity, 0, fd, NULL, false));
        file->edited = true;
    }
    if (!changed && !file->slot) {
        file->slot = journal_enter(keeper->journal, &file->identity);
        guard_owed_versions(keeper, &file->identity);
    }
    file->bypassed = true;
    return (file->slot && renew(keeper, file) == 0) || how == BYPASS_REGARDLESS;
}

int keeper_file_bypass(struct keeper *keeper, struct open_file *file, int fd, enum bypass how) {
    keeper_lock(keeper);
    int rc = allow_bypass(keeper, file, fd, how);
    keeper_unlock(keeper);
    return rc;
}

static bool repeats(int fd, int64_t offset, struct span data) {
    uint8_t old[COMPARED_AT_ONCE];
    for (size_t done = 0; done < data.len; done += sizeof old) {
        size_t length = MIN(sizeof old, data.len - done);
        if (pread(fd, old, length, offset + done) != (ssize_t)length || memcmp(old, data.data + done, length) != 0)
            return false;
    }
    return true;
}

/* The producer has changed its mind about a version that it had closed. */
static void withdraw_current(struct keeper *keeper, struct open_file *file) {
    struct delivery delivery;
    if (!current_delivery(keeper, file, &delivery))
        return;
    delivery.flags &= ~(FLAG_CONTINUES | FLAG_RESUMED | FLAG_REOPENED);
    if (atomic_load(&file->known) > 0 && delivery.state != STATE_IGNORED)
        delivery_move(keeper, &delivery, STATE_WITHDRAWN, "it was rewritten before it was loaded");
    else
        ledger_put(keeper->ledger, &delivery);
}

/* `data` is NULL where the file is cut off at `offset`. */
static bool destroys(int fd, int64_t known, int64_t offset, const struct span *data) {
    if (!data)
        return offset == 0 || offset < known;
    return offset < known && !repeats(fd, offset, (struct span){data->data, MIN(data->len, (size_t)(known - offset))});
}

static int prepare_change(struct keeper *keeper, struct open_file *file, int fd, int64_t offset,
                          const struct span *data) {
    struct facts facts;
    TRY(facts_of(&keeper->source, fd, &facts));
    keeper->file_events++;
    notice_change(keeper, file, &facts);
    if (!atomic_load(&file->changed)) {
        /* Before begin_change, which takes any change to an incomplete version for its resumption. */
        struct delivery head;
        if (ledger_get_by_file(keeper->ledger, &facts, &head, &keeper->scratch) && identity_is_worth_keeping(&head) &&
            destroys(fd, facts.size, offset, data))
            TRY(identity_protect(keeper, &facts, offset, fd, NULL, true));
        begin_change(keeper, file, &facts);
    }
    /* copytruncate: the lines since the last snapshot are about to go. */
    if (!data && offset < facts.size && open_file_is_tailed(file) && !file->evidence &&
        (facts.size > atomic_load(&file->known) || file->snapshot)) {
        record(keeper, file, &facts, LAST_SNAPSHOT);
    }
    int64_t known = atomic_load(&file->known);
    if (!destroys(fd, known, offset, data))
        return 0;
    if (file->was_whole && file->path && known == facts.size && same_size_and_time(&file->identity, &facts))
        identity_presume_owed(keeper, file->path, &facts);
    TRY(identity_protect(keeper, &facts, offset, fd, NULL, true));
    if (!data && offset == 0) {
        withdraw_current(keeper, file);
        g_clear_pointer(&file->evidence, g_free);
        file->continues = file->is_recorded = false;
        file->snapshot = 0;
    }
    file->edited = true;
    atomic_store(&file->known, offset);
    return 0;
}

int keeper_file_write(struct keeper *keeper, struct open_file *file, int fd, int64_t offset, struct span data) {
    if (!atomic_load(&file->changed) || offset < atomic_load(&file->known)) {
        keeper_lock(keeper);
        int rc = prepare_change(keeper, file, fd, offset, &data);
        keeper_unlock(keeper);
        TRY(rc);
    }
    return journal_touch(keeper->journal, file->slot, offset + (int64_t)data.len, false);
}

int keeper_file_change(struct keeper *keeper, struct open_file *file, int fd, int64_t offset) {
    keeper_lock(keeper);
    int rc = prepare_change(keeper, file, fd, offset, NULL);
    if (rc == 0)
        rc = journal_touch(keeper->journal, file->slot, offset, true);
    keeper_unlock(keeper);
    return rc;
}

static bool look_at(const struct keeper *keeper, const struct open_file *file, struct facts *facts) {
    if (is_deleted_log(file))
        return facts_of(&keeper->source, file->last_fd, facts) == 0;
    return file->path && facts_beneath(&keeper->source, file->path, facts) == 0 && same_file(facts, &file->identity);
}

static void look_for_change(struct keeper *keeper, struct open_file *file) {
    struct facts facts;
    if (file->bypassed && !atomic_load(&file->changed) && look_at(keeper, file, &facts))
        notice_change(keeper, file, &facts);
}

void keeper_file_suspect(struct keeper *keeper, struct open_file *file, const char *evidence) {
    keeper_lock(keeper);
    look_for_change(keeper, file);
    if (!file->evidence && atomic_load(&file->changed)) {
        file->evidence = g_strdup(evidence);
        file->is_recorded = false;
    }
    keeper_unlock(keeper);
}

void keeper_file_synced(struct keeper *keeper, int fd) {
    struct facts facts;
    struct delivery head;
    if (facts_of(&keeper->source, fd, &facts) < 0 || !S_ISREG(facts.mode))
        return;
    keeper_lock(keeper);
    struct open_file *file = open_file_find(keeper, &facts);
    if (file)
        file->synced = true;
    if (ledger_get_by_file(keeper->ledger, &facts, &head, &keeper->scratch) && !head.commit_time &&
        !(head.flags & FLAG_SYNCED)) {
        head.flags |= FLAG_SYNCED;
        ledger_put(keeper->ledger, &head);
    }
    keeper_unlock(keeper);
}

static bool is_in_ledger(const struct keeper *keeper, const struct open_file *file, const struct facts *facts) {
    return same_facts(&file->recorded, facts) && file->recorded_at > keeper->trusted_since;
}

void keeper_file_flush(struct keeper *keeper, struct open_file *file, int fd) {
    struct facts facts;
    /* A shell's `>` closes a descriptor before anything is written; the release records a file that stays empty. */
    if (facts_of(&keeper->source, fd, &facts) < 0 || facts.size == 0)
        return;
    keeper_lock(keeper);
    notice_change(keeper, file, &facts);
    if (atomic_load(&file->changed) && !is_in_ledger(keeper, file, &facts))
        record(keeper, file, &facts, FLUSHED);
    keeper_unlock(keeper);
}

static bool has_new_bytes(const struct open_file *file, const struct facts *facts) {
    return facts->size > (file->snapshot ? atomic_load(&file->known) : 0);
}

int open_file_leave_name(struct keeper *keeper, struct place place, const struct facts *facts, const char *to) {
    struct open_file *file = open_file_find(keeper, facts);
    if (file)
        notice_change(keeper, file, facts);
    if (!file || !open_file_is_tailed(file) || file->job || tail_of(keeper, file->path) < 0 || tail_of(keeper, to) > 0)
        return 0;
    if (atomic_load(&file->changed) && has_new_bytes(file, facts))
        record(keeper, file, facts, SNAPSHOT);
    struct delivery head = {0};
    if (to || (delivery_head(keeper, file->path, facts, &head) && head.flags & FLAG_ROTATED_COPY))
        return 0;
    if (!file->last_path)
        TRY(file->last_fd = io_open_beneath(place.directory, place.name, O_RDONLY | O_NONBLOCK, 0));
    g_free(file->last_path);
    file->last_path = g_strdup(file->path);
    if ((file->snapshot = head.number)) {
        head.flags |= FLAG_PINNED;
        ledger_put(keeper->ledger, &head);
    }
    return 0;
}

static void finish_deleted_log(struct keeper *keeper, struct open_file *file, const struct facts *facts) {
    char last;
    bool ends_mid_line = pread(file->last_fd, &last, 1, facts->size - 1) == 1 && last != '\n';
    if (has_new_bytes(file, facts) || ends_mid_line)
        record(keeper, file, facts, file->evidence ? SNAPSHOT : LAST_SNAPSHOT);
}

static void finish(struct keeper *keeper, struct open_file *file, const struct facts *facts) {
    int64_t now = g_get_real_time();
    notice_change(keeper, file, facts);
    if (!atomic_load(&file->changed)) {
        struct delivery head;
        if (!file->path)
            return;
        identity_refresh(keeper, file->path, facts);
        if (delivery_head(keeper, file->path, facts, &head) && head.state == STATE_WAITING)
            judge(keeper, &head);
        return;
    }
    if (is_deleted_log(file)) {
        finish_deleted_log(keeper, file, facts);
        return;
    }
    /* It lost the name that it was opened by, and only a listing can find its other one. */
    if (!file->path && facts->links > 0)
        keeper_relist(keeper);
    if (file->is_recorded && is_in_ledger(keeper, file, facts) && now - file->recorded_at < PROMPT_RELEASE) {
        keeper_schedule(keeper, file->due);
    } else {
        if (file->evidence && open_file_is_tailed(file))
            record(keeper, file, facts, SNAPSHOT);
        record(keeper, file, facts, RELEASED);
    }
    syncer_note_closed(keeper, file->number);
}

void keeper_file_release(struct keeper *keeper, struct open_file *file, int fd) {
    keeper_lock(keeper);
    if (--file->handles == 0) {
        struct facts facts;
        g_hash_table_steal(keeper->open_files, &file->identity);
        keeper->file_events++;
        bool found = facts_of(&keeper->source, fd, &facts) == 0;
        if (found)
            finish(keeper, file, &facts);
        if (file->path && keeper->routing->has_markers)
            marker_arrived(keeper, file->path);
        if (found && file->evidence && facts.links > 0)
            journal_accuse(keeper->journal, &facts);
        keeper_commit(keeper);
        if (!job_keep_slot(keeper, file))
            journal_leave(keeper->journal, file->slot);
        open_file_free(file);
    }
    keeper_unlock(keeper);
}

static void show_as_writing(struct keeper *keeper, struct open_file *file) {
    struct facts facts;
    if (!file->snapshot && look_at(keeper, file, &facts))
        record(keeper, file, &facts, STILL_OPEN);
}

static void review(struct keeper *keeper, struct open_file *file, int64_t now) {
    struct facts facts;
    struct delivery last;
    int64_t tail = open_file_is_tailed(file) ? tail_of(keeper, file->path ? file->path : file->last_path) : -1;
    file->review_at = tail > 0 ? now + tail : NEVER;
    if (tail < 0 || file->job || file->evidence) {
        show_as_writing(keeper, file);
        return;
    }
    /* While the table is out of reach, one snapshot waits and the rest of the file follows it. */
    bool is_behind = delivery_get(keeper, file->snapshot, &last) && state_is_owed(last.state);
    if (!is_behind && look_at(keeper, file, &facts) && has_new_bytes(file, &facts))
        record(keeper, file, &facts, SNAPSHOT);
}

int64_t open_files_review(struct keeper *keeper, int64_t now) {
    int64_t next = NEVER;
    GHashTableIter files;
    g_hash_table_iter_init(&files, keeper->open_files);
    for (void *entry; g_hash_table_iter_next(&files, NULL, &entry);) {
        struct open_file *file = entry;
        if (file->renew_at <= now) {
            look_for_change(keeper, file);
            renew(keeper, file);
        }
        if (file->review_at <= now)
            review(keeper, file, now);
        next = MIN(next, MIN(file->review_at, file->renew_at));
    }
    return next;
}

void open_files_show(struct keeper *keeper, int64_t flushed_before) {
    GHashTableIter files;
    g_hash_table_iter_init(&files, keeper->open_files);
    for (void *entry; g_hash_table_iter_next(&files, NULL, &entry);) {
        struct open_file *file = entry;
        look_for_change(keeper, file);
        if (atomic_load(&file->changed) && (!file->is_recorded || file->recorded_at < flushed_before))
            show_as_writing(keeper, file);
    }
}

void keeper_record_open_files(struct keeper *keeper) {
    keeper_lock(keeper);
    open_files_show(keeper, g_get_real_time() - SLOWEST_RELEASE);
    keeper_unlock(keeper);
}
