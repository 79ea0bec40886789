/* state/files.h: tells the core what producers do, and saves what it says is owed before they destroy it. */
#include "base/io.h"
#include "base/path.h"
#include "state/daemon/syncer.h"
#include "state/intake/names.h"
#include "state/intake/writes.h"
#include "state/source/spool.h"
#include "state/source/stat.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { COMPARED_AT_ONCE = 4096, WORTH_SWAPPING = 1 << 20 };

static struct file_stat stat_or_zeros(const struct keeper *keeper, int fd) {
    struct file_stat stat = {0};
    stat_of(&keeper->source, fd, &stat);
    return stat;
}

/* For an event that may change what a listing has already looked at. */
static struct core *core_for_change(struct keeper *keeper) {
    keeper->file_events++;
    return keeper->core;
}

struct open_file *keeper_file_open(struct keeper *keeper, const char *path, int fd, bool created,
                                   const struct writer *writer) {
    KEEPER_LOCKED(keeper);
    struct file_stat stat = stat_or_zeros(keeper, fd);
    return core_file_opened(core_for_change(keeper), path, &stat, created, writer);
}

struct open_file *keeper_file_reopen(struct keeper *keeper, const char *path, int fd, const struct writer *writer,
                                     const struct file_past *past) {
    KEEPER_LOCKED(keeper);
    struct file_stat stat = stat_or_zeros(keeper, fd);
    return core_file_reopened(core_for_change(keeper), path, &stat, writer, past);
}

void keeper_file_read(struct keeper *keeper, G_GNUC_UNUSED const char *path, int fd, int64_t process) {
    struct file_stat stat = stat_or_zeros(keeper, fd);
    KEEPER_LOCKED(keeper);
    readers_note(keeper->core, process, &stat);
}

/* Other producers go on meanwhile, unless a caller holds the lock for its own reasons. */
static int save(struct keeper *keeper, int fd, struct loss *loss) {
    if (!loss->orders)
        return 0;
    keeper_unlock(keeper);
    spool_carry_out(&keeper->source, fd, (struct spool_order *)loss->orders->data, loss->orders->len);
    keeper_lock(keeper);
    return loss_record(keeper->core, loss);
}

static int change_bytes(struct keeper *keeper, struct open_file *file, int fd, struct change_of_bytes change) {
    KEEPER_LOCKED(keeper);
    while (file->is_losing)
        keeper_sleep(keeper, &keeper->progress, NEVER);
    struct file_stat stat;
    TRY(stat_of(&keeper->source, fd, &stat));
    AUTO_LOSS loss = {0};
    core_file_will_change(core_for_change(keeper), file, &stat, change, &loss);
    int rc = save(keeper, fd, &loss);
    file->is_losing = false;
    if (rc == 0)
        core_file_changes(keeper->core, file, &stat, change);
    if (loss.orders)
        g_cond_broadcast(&keeper->progress);
    return rc;
}

static bool repeats(int fd, int64_t offset, struct span data) {
    uint8_t old[COMPARED_AT_ONCE];
    for (size_t done = 0; done < data.len; done += sizeof old) {
        size_t length = MIN(sizeof old, data.len - done);
        if (pread(fd, old, length, offset + (off_t)done) != (ssize_t)length ||
            memcmp(old, data.data + done, length) != 0)
            return false;
    }
    return true;
}

int keeper_file_write(struct keeper *keeper, struct open_file *file, int fd, int64_t offset, struct span data) {
    if (atomic_load(&file->changed) && offset >= atomic_load(&file->known))
        return 0;
    struct file_stat stat = stat_or_zeros(keeper, fd);
    int64_t known = core_file_earlier_bytes(file, &stat);
    bool keeps_them =
        offset < known && repeats(fd, offset, (struct span){data.data, MIN(data.len, (size_t)(known - offset))});
    return change_bytes(keeper, file, fd, (struct change_of_bytes){.offset = keeps_them ? known : offset});
}

int keeper_file_change(struct keeper *keeper, struct open_file *file, int fd, int64_t offset) {
    return change_bytes(keeper, file, fd, (struct change_of_bytes){offset, .is_cut = true});
}

int keeper_file_bypass(struct keeper *keeper, struct open_file *file, int fd, enum bypass how) {
    /* A new file is the common case, and needs no look. */
    bool is_new = atomic_load(&file->changed) && atomic_load(&file->known) == 0;
    struct file_stat stat = is_new ? (struct file_stat){0} : stat_or_zeros(keeper, fd);
    bool may_destroy = how != BYPASS_APPENDS && core_file_earlier_bytes(file, &stat) > 0;
    if (how == BYPASS_IF_HARMLESS && (may_destroy || file->is_tailed))
        return 0;
    if (may_destroy)
        TRY(change_bytes(keeper, file, fd, (struct change_of_bytes){0}));
    KEEPER_LOCKED(keeper);
    core_file_bypassed(keeper->core, file, &stat);
    return 1;
}

void keeper_file_suspect(struct keeper *keeper, struct open_file *file, const char *evidence) {
    KEEPER_LOCKED(keeper);
    core_file_suspected(keeper->core, file, evidence);
}

void keeper_file_synced(struct keeper *keeper, int fd) {
    struct file_stat stat = stat_or_zeros(keeper, fd);
    KEEPER_LOCKED(keeper);
    core_file_synced(keeper->core, &stat);
}

void keeper_file_flush(struct keeper *keeper, struct open_file *file, int fd) {
    KEEPER_LOCKED(keeper);
    struct file_stat stat;
    if (stat_of(&keeper->source, fd, &stat) == 0)
        core_file_flushed(keeper->core, file, &stat);
}

void keeper_file_release(struct keeper *keeper, struct open_file *file, int fd) {
    KEEPER_LOCKED(keeper);
    struct file_stat stat;
    if (core_file_released(core_for_change(keeper), file, stat_of(&keeper->source, fd, &stat) == 0 ? &stat : NULL))
        syncer_note_closed(keeper, &stat);
}

void keeper_file_review(struct keeper *keeper, const char *path) {
    KEEPER_LOCKED(keeper);
    core_file_will_be_touched(keeper->core, path);
}

void keeper_file_touched(struct keeper *keeper, const char *path) {
    KEEPER_LOCKED(keeper);
    core_file_touched(core_for_change(keeper), path, false);
}

void keeper_linked(struct keeper *keeper, const char *path) {
    KEEPER_LOCKED(keeper);
    core_file_touched(core_for_change(keeper), path, true);
}

static bool is_regular(const struct keeper *keeper, struct place place, struct file_stat *file) {
    *file = (struct file_stat){0};
    return stat_in(&keeper->source, place.directory, place.name, file) == 0 && S_ISREG(file->mode);
}

/* Takes a name from a regular file: by an unlink, or by renaming `from` over it. `successor` is the file at `from`. */
static int take_name(struct keeper *keeper, struct place place, const struct file_stat *file, const struct place *from,
                     const struct file_stat *successor) {
    struct core *core = core_for_change(keeper);
    AUTO_LOSS loss = {0};
    core_name_will_go(core, place.path, file, successor, &loss);
    AUTO_FD fd = loss.orders ? openat(place.directory, place.name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (loss.orders)
        spool_carry_out(&keeper->source, fd, (struct spool_order *)loss.orders->data, loss.orders->len);
    int rc = loss_record(core, &loss);
    if (rc == 0 && (from ? renameat(from->directory, from->name, place.directory, place.name)
                         : unlinkat(place.directory, place.name, 0)) < 0)
        rc = -errno;
    if (rc < 0)
        core_name_stayed(core, file, &loss);
    else
        core_name_went(core, place.path, file, from, &loss);
    return rc;
}

int keeper_unlink(struct keeper *keeper, struct place place) {
    KEEPER_LOCKED(keeper);
    struct file_stat file;
    if (is_regular(keeper, place, &file))
        return take_name(keeper, place, &file, NULL, NULL);
    return unlinkat(place.directory, place.name, 0) < 0 ? -errno : 0;
}

int keeper_rename(struct keeper *keeper, struct place from, struct place to, unsigned flags) {
    KEEPER_LOCKED(keeper);
    struct core *core = core_for_change(keeper);
    struct file_stat moved, replaced;
    bool is_file = is_regular(keeper, from, &moved), replaces = is_regular(keeper, to, &replaced) && !flags;
    if (replaces && same_file(&moved, &replaced))
        return 0;
    if (is_file)
        core_file_will_move(core, from.path, to.path, &moved);
    if (replaces)
        TRY(take_name(keeper, to, &replaced, &from, &moved));
    else if (renameat2(from.directory, from.name, to.directory, to.name, flags) < 0)
        return -errno;
    core_renamed(core, from.path, to.path, flags & RENAME_EXCHANGE);
    return 0;
}

static bool make_empty_twin(const struct keeper *keeper, struct place place, struct place twin) {
    AUTO_FD old = io_open_beneath(place.directory, place.name, O_RDONLY | O_NONBLOCK, 0);
    struct stat status;
    if (fstat(old, &status) < 0 || flistxattr(old, NULL, 0) > 0)
        return false;
    AUTO_FD fd = io_open_beneath(keeper->source.spool_fd, twin.name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    return fd >= 0 && fchown(fd, status.st_uid, status.st_gid) == 0 && fchmod(fd, status.st_mode & ALLPERMS) == 0;
}

bool keeper_file_swap(struct keeper *keeper, const char *path) {
    KEEPER_LOCKED(keeper);
    AUTO_FD parent = path_open_parent(keeper->source.fd, path);
    struct place place = {parent, path_name(path), path}, twin = {keeper->source.spool_fd, "empty", NULL};
    struct file_stat file;
    if (!is_regular(keeper, place, &file) || file.size < WORTH_SWAPPING || file.links > 1 ||
        !core_file_needs_saving(keeper->core, path, &file))
        return false;
    bool is_swapped =
        make_empty_twin(keeper, place, twin) && take_name(keeper, place, &file, &twin, &(struct file_stat){0}) == 0;
    if (!is_swapped)
        unlinkat(twin.directory, twin.name, 0);
    return is_swapped;
}

int64_t keeper_job_begin(struct keeper *keeper, const char *command) {
    KEEPER_LOCKED(keeper);
    return core_job_began(keeper->core, 0, command);
}

void keeper_job_resume(struct keeper *keeper, int64_t job, const char *command) {
    KEEPER_LOCKED(keeper);
    core_job_began(keeper->core, job, command);
}

void keeper_job_end(struct keeper *keeper, int64_t job, const char *failure) {
    KEEPER_LOCKED(keeper);
    core_job_ended(keeper->core, job, failure);
}
