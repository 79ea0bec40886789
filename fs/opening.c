/* The handlers that open and close files. */
#include "base/io.h"
#include "fs/closes.h"
#include "fs/large_files.h"
#include "fs/passthrough.h"
#include "fs/request.h"
#include "fs/state_nodes.h"
#include "fs/writing.h"

#include <unistd.h>

static bool is_writable(int flags) {
    return (flags & O_ACCMODE) != O_RDONLY;
}

static int open_for_reading(fuse_req_t request, const struct target *target, struct handle **handle) {
    int fd = open(io_link_to(target->fd).path, O_RDONLY | O_CLOEXEC);
    TRY(fd < 0 ? -errno : handle_new(request, target->at.id, fd, O_RDONLY, handle));
    if (target->at.standing != NODE_NAMED)
        handles_deposit(zone_of(request), target->at.id);
    return 0;
}

/* Returns 1 if the old content went to the spool, and the target is now an empty file in its place. */
static int swap_out(struct zone *zone, struct target *target, struct saving **saving) {
    if (!zone->keeper || target->at.open || target->at.standing != NODE_NAMED)
        return 0;
    int swapped = keeper_file_swap(zone->keeper, target->at.path, saving);
    if (swapped <= 0)
        return swapped;
    target_close(target);
    target->fd = io_open_beneath(zone->root_fd, target->at.path, O_PATH | O_NOFOLLOW, 0);
    TRY(target->fd);
    if (fstat(target->fd, &target->st) < 0)
        return -errno;
    if (!S_ISREG(target->st.st_mode))
        return -ESTALE;
    nodes_rebind(zone->nodes, target->at.id, &target->st);
    return 1;
}

/* A reader that truncates gets a writable handle at first. -EROFS with a target in `.state` leaves it to that. */
static int open_target(fuse_req_t request, fuse_ino_t id, int flags, struct target *target, struct handle **handle,
                       struct saving **saving) {
    struct zone *zone = zone_of(request);
    bool truncating = flags & O_TRUNC, changing = truncating || is_writable(flags);
    struct author author;
    if (changing)
        author = author_of(request);
    HOLD_UNTIL_RETURN(zone, truncating ? ACCESS_RENAME : changing ? ACCESS_CHANGE : ACCESS_LOOK);
    if (truncating)
        writing_end_lingering(zone, id);
    TRY(zone_reach(zone, id, target));
    if (!changing)
        return open_for_reading(request, target, handle);
    int swapped = truncating ? swap_out(zone, target, saving) : 0;
    TRY(swapped);
    return writing_open(request, &author, target, is_writable(flags) ? flags : O_WRONLY, swapped, handle);
}

static void announce_reader(fuse_req_t request, const struct target *target, const struct handle *handle) {
    struct zone *zone = zone_of(request);
    if (zone->keeper && target->at.standing == NODE_NAMED)
        keeper_file_read(zone->keeper, target->at.path, handle->fd,
                         process_describe(zone->processes, fuse_req_ctx(request)->pid, 0, NULL));
}

/* What may be slow, and needs no hold. */
static int finish_opening(fuse_req_t request, const struct target *target, int flags, struct handle **handle,
                          struct opened *opened) {
    struct zone *zone = zone_of(request);
    if (flags & O_TRUNC)
        TRY(writing_truncate(request, *handle, 0));
    else if ((flags & O_ACCMODE) != O_WRONLY)
        announce_reader(request, target, *handle);
    if (flags & O_TRUNC && !is_writable(flags)) {
        struct handle *writer = *handle;
        TRY(open_for_reading(request, target, handle));
        handle_release(zone, writer);
    }
    if (!(flags & O_TRUNC) && !same_stamp(stamp_of(&target->st), stamp_of(&target->at.st)))
        zone_expire(zone, target->at.id); /* the kernel may not have seen that change */
    return passthrough_choose(zone, *handle, target->st.st_mode, opened);
}

static void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info) {
    DECLARE_TARGET(target);
    target.at.st.st_dev = 0;
    struct handle *handle = NULL;
    struct opened opened;
    int rc = handles_admit(request);
    if (rc == 0) {
        /* It ends before the file is cut, so that no link to it is left in the spool. */
        AUTO_SAVING saving = NULL;
        rc = SAVING_FIRST(saving, open_target(request, id, info->flags, &target, &handle, &saving));
    }
    if (rc == -EROFS && location_is_state(&target.at)) {
        rc = state_node_open(request, &target.at, info);
        opened = (struct opened){.handle = info->fh, .comes_through = true, .needs_no_flush = true};
    } else if (rc == 0 && (rc = finish_opening(request, &target, info->flags, &handle, &opened)) < 0) {
        handle_release(zone_of(request), handle);
    }
    if (rc < 0)
        reply_status(request, rc);
    else
        kernel_reply_open(request, NULL, opened);
}

/* `name` is NULL for O_TMPFILE. */
static int create_as_caller(fuse_req_t request, int directory, const char *name, int flags, mode_t mode) {
    TRY(request_begin_creating(request));
    int fd = openat(directory, name ? name : ".", flags | O_CLOEXEC | (name ? O_CREAT | O_EXCL : O_TMPFILE),
                    mode & ALLPERMS);
    fd = fd < 0 ? -errno : fd;
    request_end_creating();
    if (fd != -EEXIST || !name || !request_has_made(request, directory, name, S_IFREG))
        return fd;
    return io_open_beneath(directory, name, flags | O_NONBLOCK, 0);
}

static int create(fuse_req_t request, fuse_ino_t id, const char *name, mode_t mode, int flags,
                  struct fuse_entry_param *entry, struct handle **handle) {
    struct zone *zone = zone_of(request);
    TRY(handles_admit(request));
    struct author author = author_of(request);
    HOLD_UNTIL_RETURN(zone, ACCESS_CHANGE);
    DECLARE_TARGET(parent);
    TRY(name ? zone_reach_parent(zone, id, name, &parent) : zone_reach(zone, id, &parent));
    bool fd_writes = is_writable(flags) && (!name || !zone->passes_through);
    int fd = create_as_caller(request, parent.fd, name, fd_writes ? O_RDWR : O_RDONLY, mode);
    /* It appeared underneath since the lookup, so the kernel has not checked its permissions: have it start again. */
    if (fd == -EEXIST && !(flags & O_EXCL))
        return -ESTALE;
    TRY(fd);
    DECLARE_TARGET(file);
    int rc = fstat(fd, &file.st) < 0 ? -errno : 0;
    if (rc == 0) {
        *entry = zone_enter(zone, id, name, &file.st, true);
        rc = nodes_locate(zone->nodes, entry->ino, &file.at);
    }
    if (rc < 0) {
        io_close(&fd);
        if (name)
            unlinkat(parent.fd, name, 0);
        return rc;
    }
    if (!is_writable(flags)) {
        zone_announce_name(zone, &parent, name);
        return handle_new(request, entry->ino, fd, O_RDONLY, handle);
    }
    TRY(writing_adopt(request, &author, &file, fd, flags & ~O_TMPFILE, true, handle));
    (*handle)->fd_writes = fd_writes;
    return 0;
}

static void on_create(fuse_req_t request, fuse_ino_t id, const char *name, mode_t mode, struct fuse_file_info *info) {
    struct fuse_entry_param entry;
    struct handle *handle;
    struct opened opened;
    int rc =
        create(request, id, (info->flags & O_TMPFILE) == O_TMPFILE ? NULL : name, mode, info->flags, &entry, &handle);
    if (rc == 0 && (rc = passthrough_choose(zone_of(request), handle, entry.attr.st_mode, &opened)) < 0)
        handle_release(zone_of(request), handle);
    if (rc < 0)
        reply_status(request, rc);
    else
        kernel_reply_open(request, &entry, opened);
}

static void on_flush(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info) {
    (void)id;
    struct handle *handle = handle_of(request, info);
    if (!handle->file) {
        reply_status(request, 0);
        return;
    }
    writing_judge_close(request, handle);
    closes_add(request, handle);
}

static void on_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info) {
    (void)id;
    struct handle *handle = handle_of(request, info);
    if (handle) {
        large_file_keep(handle->fd);
        handle_release(zone_of(request), handle);
    }
    reply_status(request, 0);
}

void add_open_handlers(struct fuse_lowlevel_ops *handlers) {
    handlers->open = on_open;
    handlers->create = on_create;
    handlers->flush = on_flush;
    handlers->release = on_release;
    handlers->releasedir = on_release;
}
