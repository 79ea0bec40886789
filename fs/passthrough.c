#include "fs/passthrough.h"

#include "base/lock.h"
#include "fs/credentials.h"

#include <linux/btrfs_tree.h>
#include <linux/magic.h>
#include <linux/quota.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { NEARLY_FULL = 8 << 20, MIN_ROOM = 4 * NEARLY_FULL };

static bool has_less_room(const struct statfs *disk, int64_t bytes) {
    return disk->f_blocks > 0 && disk->f_bavail * (uint64_t)disk->f_frsize < (uint64_t)bytes;
}

bool passthrough_disk_is_full(int fd) {
    struct statfs disk;
    return fstatfs(fd, &disk) == 0 && has_less_room(&disk, NEARLY_FULL);
}

/* Their quotas are out of sight, and their leases say nothing of writers. */
static bool is_remote(const struct statfs *disk) {
    static const uint32_t kinds[] = {NFS_SUPER_MAGIC,  CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,
                                     CEPH_SUPER_MAGIC, V9FS_MAGIC,       FUSE_SUPER_MAGIC};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if ((uint32_t)disk->f_type == kinds[i])
            return true;
    return false;
}

/* btrfs has a tree of quota groups only while they are on. */
static bool has_quota_groups(int fd) {
    struct btrfs_ioctl_search_args search = {.key = {.tree_id = BTRFS_QUOTA_TREE_OBJECTID, .nr_items = 1}};
    return ioctl(fd, BTRFS_IOC_TREE_SEARCH, &search) == 0;
}

static bool has_quotas(int fd, const struct statfs *disk) {
    if ((uint32_t)disk->f_type == BTRFS_SUPER_MAGIC)
        return has_quota_groups(fd);
    struct if_dqinfo info;
    for (int type = 0; type < MAXQUOTAS; type++) {
        if (syscall(SYS_quotactl_fd, fd, QCMD((unsigned)Q_GETINFO, type), 0, &info) == 0)
            return true;
        if (errno == ENOSYS)
            break;
    }
    return false;
}

static enum bypass bypass_of(const struct handle *handle, enum bypass otherwise) {
    return (handle->record->flags & (O_ACCMODE | O_APPEND)) == (O_WRONLY | O_APPEND) ? BYPASS_APPENDS : otherwise;
}

static int ask_keeper(struct zone *zone, struct handle *handle, enum bypass how) {
    int answer = handle->file ? keeper_file_bypass(zone->keeper, handle->file, handle->fd, how) : 1;
    LOCK_UNTIL_RETURN(&zone->handles->lock);
    handle->node->record->edited |= answer > 0 && how != BYPASS_APPENDS && handle->node->record->opened.size > 0;
    return answer;
}

static bool may_bypass(struct zone *zone, struct handle *handle, mode_t mode) {
    struct statfs disk;
    if (!zone->passes_through || fstatfs(handle->fd, &disk) < 0 || is_remote(&disk))
        return false;
    if (!handle_is_writable(handle))
        return true;
    /* A write that bypasses us would clear the set-ID bits even for root. */
    return !(mode & (S_ISUID | S_ISGID)) && !has_less_room(&disk, MAX(zone->low_space, MIN_ROOM)) &&
           !has_quotas(handle->fd, &disk) && ask_keeper(zone, handle, bypass_of(handle, BYPASS_IF_HARMLESS)) > 0;
}

static int open_backing(struct zone *zone, const struct handle *handle) {
    TRY(credentials_borrow_for_all(handle->record->user, handle->record->group));
    int backing = kernel_open_backing(zone->device_fd, handle->fd);
    credentials_return();
    if (backing == -EPERM) /* root of a user namespace only */
        zone->passes_through = false;
    return backing;
}

/* With `decides`, an undecided node gets a backing file if the handle `bypasses`, and otherwise none. */
static int backing_of(struct zone *zone, struct handle *handle, bool decides, bool bypasses) {
    struct open_node_record *node = handle->node->record;
    LOCK_UNTIL_RETURN(&zone->handles->lock);
    if (decides && node->backing == BACKING_UNDECIDED) {
        int backing = bypasses ? open_backing(zone, handle) : BACKING_NONE;
        node->backing = MAX(backing, BACKING_NONE);
    }
    handle->record->bypasses = decides && bypasses && node->backing > 0;
    node->may_be_mapped |= decides && node->backing > 0 && (handle->record->flags & O_ACCMODE) == O_RDWR;
    return node->backing;
}

/* A mapping goes to the backing file even if reads and writes do not. */
static bool can_change_unseen(const struct handle *handle, int backing) {
    return backing > 0 && (handle->record->bypasses || (handle->record->flags & O_ACCMODE) == O_RDWR);
}

int passthrough_choose(struct zone *zone, struct handle *handle, mode_t mode, struct opened *opened) {
    bool writable = handle_is_writable(handle);
    bool bypasses = backing_of(zone, handle, false, false) != BACKING_NONE && may_bypass(zone, handle, mode) &&
                    handle_reopen(zone, handle, O_RDONLY) == 0;
    int backing = backing_of(zone, handle, true, bypasses);
    if (writable && !handle->record->bypasses) {
        TRY(handle_reopen(zone, handle, O_RDWR));
        if (can_change_unseen(handle, backing))
            TRY(ask_keeper(zone, handle, BYPASS_REGARDLESS));
    }
    *opened = (struct opened){.handle = handle->record->id,
                              .backing = backing,
                              .comes_through = backing > 0 && !handle->record->bypasses,
                              .needs_no_flush = !writable};
    return 0;
}

void passthrough_resume(struct zone *zone, struct handle *handle) {
    if (can_change_unseen(handle, handle->node->record->backing))
        ask_keeper(zone, handle, bypass_of(handle, BYPASS_REGARDLESS));
}
