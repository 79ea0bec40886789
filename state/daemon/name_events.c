/* state/files.h: takes a name from a file, once what is owed of it is in the spool. */
#include "base/io.h"
#include "base/path.h"
#include "state/core/open_files.h"
#include "state/daemon/shell.h"
#include "state/intake/names.h"
#include "state/source/spool.h"
#include "state/source/stat.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { WORTH_SWAPPING = 1 << 20 };

/* A plan whose orders are being carried out without the lock. The ledger knows nothing of them yet. */
struct saving {
    struct keeper *keeper;
    struct loss loss;
    int fd;
    /* What it was planned for. */
    char *path;
    struct file_stat file;
    bool was_open;
    int64_t faults;
};

int saving_carry_out(struct saving *saving) {
    spool_carry_out(&saving->keeper->source, saving->fd, saving->loss.orders, saving->loss.count, true);
    return loss_fault(&saving->loss);
}

/* A link goes at once, since it would count as another name of the file. A copy may take long to delete. */
static void abandon(struct saving *saving) {
    for (size_t i = 0; i < saving->loss.count; i++) {
        const struct spool_order *order = &saving->loss.orders[i];
        if (order->storage == STORAGE_SPOOL_LINK)
            spool_remove(&saving->keeper->source, order->entry.name);
        spool_discard(saving->keeper->core, order->entry.name);
    }
    loss_clear(&saving->loss);
}

void saving_end(struct saving **pointer) {
    struct saving *saving = *pointer;
    if (!saving)
        return;
    keeper_lock(saving->keeper);
    abandon(saving);
    keeper_unlock(saving->keeper);
    io_close(&saving->fd);
    g_free(saving->path);
    g_free(saving);
}

static bool is_planned_for(const struct saving *saving, const char *path, const struct file_stat *file) {
    const struct core *core = saving->keeper->core;
    return saving->loss.orders && g_str_equal(path, saving->path) && same_file(file, &saving->file) &&
           same_size_and_time(file, &saving->file) && saving->was_open == (open_file_find(core, file) != NULL) &&
           saving->faults == core->trust.faults;
}

static bool is_regular(const struct keeper *keeper, struct place place, struct file_stat *file) {
    *file = (struct file_stat){0};
    return stat_in(&keeper->source, place.directory, place.name, file) == 0 && S_ISREG(file->mode);
}

/* The same for a file that is to lose its name. If it was saved first, `file` is as it was before it was linked. */
static bool find_doomed(struct keeper *keeper, struct place place, struct saving *saving, struct file_stat *file) {
    bool is_file = is_regular(keeper, place, file);
    if (!saving)
        return is_file;
    if (is_file && is_planned_for(saving, place.path, file)) {
        *file = saving->file;
        return true;
    }
    abandon(saving);
    return is_regular(keeper, place, file);
}

/* Fills in `loss`, with its orders carried out. Only the first try may put that off, so that a file which keeps
 * changing can be removed too. */
static int save_doomed(struct keeper *keeper, struct place place, const struct file_stat *file,
                       const struct file_stat *successor, struct saving **saving, struct loss *loss) {
    if (*saving && (*saving)->loss.orders) {
        *loss = (*saving)->loss;
        (*saving)->loss = (struct loss){0};
        return 0;
    }
    core_name_will_go(keeper->core, place.path, file, successor, loss);
    if (!loss->orders)
        return 0;
    AUTO_FD fd = openat(place.directory, place.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    spool_carry_out(&keeper->source, fd, loss->orders, loss->count, *saving != NULL);
    if (*saving || loss_fault(loss) != -EWOULDBLOCK)
        return 0;
    *saving = g_new(struct saving, 1);
    **saving = (struct saving){.keeper = keeper,
                               .loss = *loss,
                               .fd = io_steal(&fd),
                               .path = g_strdup(place.path),
                               .file = *file,
                               .was_open = open_file_find(keeper->core, file),
                               .faults = keeper->core->trust.faults};
    *loss = (struct loss){0};
    return ERR_SAVE_FIRST;
}

/* Takes a name from a regular file: by an unlink, or by renaming `from` over it. `successor` is the file at `from`. */
static int take_name(struct keeper *keeper, struct place place, const struct file_stat *file, const struct place *from,
                     const struct file_stat *successor, struct saving **saving) {
    struct core *core = core_for_change(keeper);
    AUTO_LOSS loss = {0};
    TRY(save_doomed(keeper, place, file, successor, saving, &loss));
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

int keeper_unlink(struct keeper *keeper, struct place place, struct saving **saving) {
    KEEPER_LOCKED(keeper);
    struct file_stat file;
    if (find_doomed(keeper, place, *saving, &file))
        return take_name(keeper, place, &file, NULL, NULL, saving);
    return unlinkat(place.directory, place.name, 0) < 0 ? -errno : 0;
}

int keeper_rename(struct keeper *keeper, struct place from, struct place to, unsigned flags, struct saving **saving) {
    KEEPER_LOCKED(keeper);
    struct core *core = core_for_change(keeper);
    struct file_stat moved, replaced;
    bool is_file = is_regular(keeper, from, &moved), replaces = !flags && find_doomed(keeper, to, *saving, &replaced);
    if (replaces && same_file(&moved, &replaced))
        return 0;
    if (is_file)
        core_file_will_move(core, from.path, to.path, &moved);
    if (replaces)
        TRY(take_name(keeper, to, &replaced, &from, &moved, saving));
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

int keeper_file_swap(struct keeper *keeper, const char *path, struct saving **saving) {
    KEEPER_LOCKED(keeper);
    AUTO_FD parent = path_open_parent(keeper->source.fd, path);
    struct place place = {parent, path_name(path), path}, twin = {keeper->source.spool_fd, "empty", NULL};
    struct file_stat file;
    if (!find_doomed(keeper, place, *saving, &file) || file.size < WORTH_SWAPPING || file.links > 1 ||
        (!*saving && !core_file_needs_saving(keeper->core, path, &file)))
        return 0;
    int rc = make_empty_twin(keeper, place, twin)
                 ? take_name(keeper, place, &file, &twin, &(struct file_stat){0}, saving)
                 : -ENOTSUP;
    if (rc == 0)
        return 1;
    unlinkat(twin.directory, twin.name, 0);
    return rc == ERR_SAVE_FIRST ? rc : 0;
}
