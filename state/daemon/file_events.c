/* state/files.h: tells the core what producers do, and saves what it says is owed before they destroy it. */
#include "state/daemon/syncer.h"
#include "state/intake/names.h"
#include "state/intake/writes.h"
#include "state/source/spool.h"
#include "state/source/stat.h"

#include <unistd.h>

enum { COMPARED_AT_ONCE = 4096 };

static struct file_stat stat_or_zeros(const struct keeper *keeper, int fd) {
    struct file_stat stat = {0};
    stat_of(&keeper->source, fd, &stat);
    return stat;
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
    if (loss->count > 0)
        WITHOUT_LOCK(keeper, spool_carry_out(&keeper->source, fd, loss->orders, loss->count, true));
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
    if (loss.count > 0)
        pthread_cond_broadcast(&keeper->progress);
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
