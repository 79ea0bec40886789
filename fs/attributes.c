/* The handlers for modes, owners, sizes and times. */
#include "base/io.h"
#include "fs/credentials.h"
#include "fs/state_nodes.h"
#include "fs/writing.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

static void reply_attributes(fuse_req_t request, int rc, struct target *target) {
    if (rc < 0) {
        reply_status(request, rc);
        return;
    }
    bool lasting = target->at.standing == NODE_NAMED && !location_is_state(&target->at);
    if (lasting)
        nodes_reported(zone_of(request)->nodes, target->at.id, &target->st);
    if (target->at.deleted)
        target->st.st_nlink = 0; /* though the spool may hold it */
    fuse_reply_attr(request, &target->st, lasting ? CACHE_TIME : 0);
}

static void on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info) {
    (void)info;
    DECLARE_TARGET(target);
    int rc = zone_inspect(zone_of(request), id, &target);
    if (rc == -EROFS)
        rc = state_node_stat(request, &target.at, &target.st);
    reply_attributes(request, rc, &target);
}

static struct timespec wanted_time(int changes, int stated, int now, struct timespec time) {
    if (changes & now)
        return (struct timespec){.tv_nsec = UTIME_NOW};
    return changes & stated ? time : (struct timespec){.tv_nsec = UTIME_OMIT};
}

/* As the caller, so that a file cannot be pushed past a group's quota. */
static int change_owner(fuse_req_t request, int fd, const struct stat *wanted, int changes) {
    uid_t owner = changes & FUSE_SET_ATTR_UID ? wanted->st_uid : (uid_t)-1;
    gid_t group = changes & FUSE_SET_ATTR_GID ? wanted->st_gid : (gid_t)-1;
    TRY(credentials_borrow(fuse_req_ctx(request)->uid, fuse_req_ctx(request)->gid));
    int rc = fchownat(fd, "", owner, group, AT_EMPTY_PATH) < 0 ? -errno : 0;
    credentials_return();
    return rc;
}

/* Changes every wanted attribute except the size. */
static int change(fuse_req_t request, struct target *target, const struct stat *wanted, int changes) {
    if (changes & (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID))
        TRY(change_owner(request, target->fd, wanted, changes));
    if (changes & FUSE_SET_ATTR_MODE) {
        if (!handle_can_reopen(wanted->st_mode))
            handles_deposit(zone_of(request), target->at.id);
        if (chmod(io_link_to(target->fd).path, wanted->st_mode & ALLPERMS) < 0)
            return -errno;
    }
    struct timespec times[] = {wanted_time(changes, FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW, wanted->st_atim),
                               wanted_time(changes, FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW, wanted->st_mtim)};
    if (changes & (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME) && utimensat(target->fd, "", times, AT_EMPTY_PATH) < 0)
        return -errno;
    return fstat(target->fd, &target->st) < 0 ? -errno : 0;
}

static int change_by_handle(fuse_req_t request, struct handle *handle, const struct stat *wanted, int changes,
                            struct target *target) {
    target_close(target);
    TRY(nodes_locate(zone_of(request)->nodes, handle->record->node, &target->at));
    target->fd = handle->fd;
    target->borrowed = true;
    if (changes & FUSE_SET_ATTR_SIZE)
        TRY(writing_truncate(request, handle, wanted->st_size));
    return change(request, target, wanted, changes);
}

/* For a truncation it only opens `*handle`, since the keeper may take long to save what is cut off. */
static int change_by_name(fuse_req_t request, fuse_ino_t id, const struct stat *wanted, int changes,
                          struct target *target, struct handle **handle) {
    struct zone *zone = zone_of(request);
    struct author author;
    if (changes & FUSE_SET_ATTR_SIZE)
        author = author_of(request);
    HOLD_UNTIL_RETURN(zone, ACCESS_CHANGE);
    if (changes & FUSE_SET_ATTR_SIZE && wanted->st_size == 0)
        writing_end_lingering(zone, id);
    TRY(zone_reach(zone, id, target));
    if (changes & FUSE_SET_ATTR_SIZE)
        return writing_open(request, &author, target, O_WRONLY, false, handle);
    zone_will_touch(zone, target);
    TRY(change(request, target, wanted, changes));
    zone_touched(zone, target);
    return 0;
}

static int set_attributes(fuse_req_t request, fuse_ino_t id, const struct stat *wanted, int changes,
                          struct handle *handle, struct target *target) {
    /* Before a write, the kernel leaves the set-ID bits to us in this way. The write itself clears them. */
    if (!(changes & (FUSE_SET_ATTR_MODE | FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID | FUSE_SET_ATTR_SIZE |
                     FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)))
        return zone_inspect(zone_of(request), id, target);
    if (handle && handle_is_writable(handle))
        return change_by_handle(request, handle, wanted, changes, target);
    struct handle *own = NULL;
    TRY(change_by_name(request, id, wanted, changes, target, &own));
    if (!own)
        return 0;
    int rc = change_by_handle(request, own, wanted, changes, target);
    handle_release(zone_of(request), own);
    return rc;
}

static void on_setattr(fuse_req_t request, fuse_ino_t id, struct stat *wanted, int changes,
                       struct fuse_file_info *info) {
    DECLARE_TARGET(target);
    int rc = set_attributes(request, id, wanted, changes, info ? handle_of(request, info) : NULL, &target);
    reply_attributes(request, rc, &target);
}

static void on_statfs(fuse_req_t request, fuse_ino_t id) {
    (void)id;
    struct statvfs space;
    if (fstatvfs(zone_of(request)->root_fd, &space) < 0)
        reply_status(request, -errno);
    else
        fuse_reply_statfs(request, &space);
}

void add_attribute_handlers(struct fuse_lowlevel_ops *handlers) {
    handlers->getattr = on_getattr;
    handlers->setattr = on_setattr;
    handlers->statfs = on_statfs;
}
