#include "state/journal.h"

#include "base/io.h"
#include "base/lock.h"
#include "base/units.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define JOURNAL_FILE "open-files"

enum {
    SLOT_COUNT = 2000,
    LEASED = -1,
    CLOCK_SLACK = 20 * G_TIME_SPAN_MILLISECOND, /* file times lag the clock by up to a tick */
    LONGEST_WRITE = 2 * G_TIME_SPAN_SECOND,
};

struct journal_slot {
    int64_t inode, born; /* inode 0: free */
    int64_t touched;
    int64_t size; /* under a lease LEASED, less one more than its size while it is known to be unchanged */
};

struct journal_file {
    char boot_id[40]; /* of the machine while a mount runs; empty once it has ended with everything on disk */
    int64_t horizon;
    int64_t cut_from, cut_to; /* a file that last changed between these may have lost bytes */
    struct journal_slot slots[SLOT_COUNT];
};

struct journal {
    pthread_mutex_t lock; /* held from a change of `file` until it is written to `fd` */
    struct journal_file *file;
    int fd;
    bool is_behind; /* a change could not be written */
    bool mounting, was_unsynced;
    GPtrArray *free_slots;
    GHashTable *evidence; /* inode to slot */
};

/* Not a mapping: on a full disk that copies on write, storing into one ends the process. */
static int save(struct journal *journal, const void *part, size_t size) {
    ssize_t done =
        TEMP_FAILURE_RETRY(pwrite(journal->fd, part, size, (const char *)part - (const char *)journal->file));
    if (done == (ssize_t)size)
        return 0;
    journal->is_behind = true;
    return done < 0 ? -errno : -ENOSPC;
}

static bool catch_up(struct journal *journal) {
    if (journal->mounting && journal->is_behind)
        journal->is_behind = save(journal, journal->file, sizeof *journal->file) < 0;
    return !journal->is_behind;
}

static void save_header(struct journal *journal) {
    save(journal, journal->file, offsetof(struct journal_file, slots));
}

static int64_t boot_time(void) {
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return g_get_real_time() - time_of_timespec(uptime);
}

static void take_over(struct journal *journal) {
    struct journal_file *file = journal->file;
    g_autofree char *boot_id = NULL;
    if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, NULL))
        boot_id = g_strdup("unknown");
    journal->was_unsynced = *file->boot_id;
    if (*file->boot_id && strncmp(file->boot_id, boot_id, sizeof file->boot_id) != 0) {
        file->cut_from = file->cut_to ? file->cut_from : file->horizon - CLOCK_SLACK;
        /* A boot that seems older than the horizon means a clock that was set back, or a host that took over. */
        file->cut_to = boot_time() > file->horizon ? boot_time() : g_get_real_time();
        *file->boot_id = 0;
    }
    if (journal->mounting && !*file->boot_id) {
        file->horizon = g_get_real_time();
        g_strlcpy(file->boot_id, boot_id, sizeof file->boot_id);
    }
    for (struct journal_slot *slot = file->slots + SLOT_COUNT; slot-- > file->slots;) {
        if (slot->inode && !g_hash_table_contains(journal->evidence, &slot->inode))
            g_hash_table_insert(journal->evidence, &slot->inode, slot);
        else
            journal_leave(journal, slot);
    }
    save_header(journal);
    fdatasync(journal->fd);
}

int journal_open(int private_fd, bool mounting, struct journal **journal, struct error *err) {
    AUTO_FD fd = openat(private_fd, JOURNAL_FILE, O_RDWR | O_NOFOLLOW | O_CLOEXEC | (mounting ? O_CREAT : 0), 0600);
    if (fd < 0)
        return mounting ? error_errno(err, "cannot open " JOURNAL_FILE) : 0;
    /* Its blocks are allotted once and, where the filesystem allows, never copied, so it works on a full disk. */
    ioctl(fd, FS_IOC_SETFLAGS, &(int){FS_NOCOW_FL});
    g_autofree struct journal_file *file = g_new(struct journal_file, 1);
    struct stat status;
    if (fstat(fd, &status) < 0 ||
        (status.st_size < (off_t)sizeof *file && (errno = posix_fallocate(fd, 0, sizeof *file))))
        return error_errno(err, "cannot make room for " JOURNAL_FILE);
    TRY(io_read_at(fd, 0, file, sizeof *file, JOURNAL_FILE, err));
    *journal = g_new(struct journal, 1);
    **journal = (struct journal){.lock = PTHREAD_MUTEX_INITIALIZER,
                                 .file = g_steal_pointer(&file),
                                 .fd = g_steal_fd(&fd),
                                 .mounting = mounting,
                                 .free_slots = g_ptr_array_new(),
                                 .evidence = g_hash_table_new(g_int64_hash, g_int64_equal)};
    take_over(*journal);
    return 0;
}

void journal_close(struct journal *journal, bool synced) {
    if (!journal)
        return;
    catch_up(journal);
    if (journal->mounting && synced) {
        *journal->file->boot_id = 0;
        save_header(journal);
        fdatasync(journal->fd);
    }
    io_close(&journal->fd);
    g_free(journal->file);
    g_ptr_array_unref(journal->free_slots);
    g_hash_table_unref(journal->evidence);
    g_free(journal);
}

static void drop_evidence(struct journal *journal, int64_t inode) {
    struct journal_slot *old = g_hash_table_lookup(journal->evidence, &inode);
    if (old) {
        g_hash_table_remove(journal->evidence, &inode);
        journal_leave(journal, old);
    }
}

static struct journal_slot *enter(struct journal *journal, const struct facts *file, int64_t touched) {
    drop_evidence(journal, file->inode);
    LOCK_UNTIL_RETURN(&journal->lock);
    if (journal->free_slots->len == 0 || !catch_up(journal))
        return NULL;
    struct journal_slot *slot = journal->free_slots->pdata[journal->free_slots->len - 1];
    *slot = (struct journal_slot){file->inode, file->born, touched, file->size};
    if (save(journal, slot, sizeof *slot) == 0)
        return g_ptr_array_steal_index_fast(journal->free_slots, journal->free_slots->len - 1);
    slot->inode = 0;
    return NULL;
}

struct journal_slot *journal_enter(struct journal *journal, const struct facts *file) {
    return journal ? enter(journal, file, g_get_real_time()) : NULL;
}

int journal_touch(struct journal *journal, struct journal_slot *slot, int64_t size, bool may_shrink) {
    if (!slot)
        return 0;
    LOCK_UNTIL_RETURN(&journal->lock);
    slot->touched = g_get_real_time();
    slot->size = slot->size <= LEASED ? LEASED : may_shrink ? size : MAX(size, slot->size);
    return save(journal, slot, sizeof *slot);
}

int journal_lease(struct journal *journal, struct journal_slot *slot, int64_t unchanged_size) {
    if (!slot)
        return 0;
    LOCK_UNTIL_RETURN(&journal->lock);
    slot->touched = g_get_real_time();
    slot->size = LEASED - 1 - unchanged_size;
    return save(journal, slot, sizeof *slot);
}

void journal_leave(struct journal *journal, struct journal_slot *slot) {
    if (!slot)
        return;
    if (slot->inode) {
        LOCK_UNTIL_RETURN(&journal->lock);
        slot->inode = 0;
        save(journal, slot, sizeof *slot);
    }
    g_ptr_array_add(journal->free_slots, slot);
}

bool journal_has_room(const struct journal *journal) {
    return journal->free_slots->len > SLOT_COUNT / 2;
}

void journal_accuse(struct journal *journal, const struct facts *file) {
    /* Open files need the room more, and a journal that a load has open is not its alone. */
    if (!journal || !journal->mounting || !file->inode || g_hash_table_size(journal->evidence) >= SLOT_COUNT / 2)
        return;
    /* No write is under way, so any other size is the producer's doing. */
    struct journal_slot *slot = enter(journal, file, 0);
    if (slot)
        g_hash_table_insert(journal->evidence, &slot->inode, slot);
}

/* While there was no mount, the producer may have tried again. */
static bool was_rewritten(const struct journal_slot *slot, const struct facts *file) {
    int64_t later = file->changed - slot->touched;
    if (slot->size <= LEASED)
        return later > LONGEST_WRITE || slot->size == LEASED - 1 - file->size;
    return file->size > slot->size ? later > CLOCK_SLACK : file->size < slot->size && later > LONGEST_WRITE;
}

const char *journal_evidence(const struct journal *journal, const struct facts *file) {
    if (!journal)
        return NULL;
    if (file->changed > journal->file->cut_from && file->changed < journal->file->cut_to)
        return "the machine went down before its bytes were known to be on disk";
    const struct journal_slot *slot = g_hash_table_lookup(journal->evidence, &file->inode);
    if (slot && slot->born == file->born && !was_rewritten(slot, file))
        return slot->touched ? "it was open for writing when landfs stopped" : "its writer did not finish";
    return NULL;
}

bool journal_follows_power_cut(const struct journal *journal) {
    return journal && journal->file->cut_to;
}

bool journal_was_unsynced(const struct journal *journal) {
    return journal && journal->was_unsynced;
}

void journal_review_evidence(struct journal *journal, bool (*holds)(void *context, const struct facts *file),
                             void *context) {
    if (!journal)
        return;
    g_autoptr(GList) slots = g_hash_table_get_values(journal->evidence);
    for (GList *at = slots; at; at = at->next) {
        const struct journal_slot *slot = at->data;
        if (!holds(context, &(struct facts){.inode = slot->inode, .born = slot->born}))
            drop_evidence(journal, slot->inode);
    }
    if (journal->file->cut_to) {
        LOCK_UNTIL_RETURN(&journal->lock);
        journal->file->cut_from = journal->file->cut_to = 0;
        save_header(journal);
    }
}

void journal_set_horizon(struct journal *journal, int64_t time) {
    if (!journal)
        return;
    pthread_mutex_lock(&journal->lock);
    journal->file->horizon = time;
    save_header(journal);
    pthread_mutex_unlock(&journal->lock);
    fdatasync(journal->fd);
}
