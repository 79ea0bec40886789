/* The handlers that list directories. Positions are those of the directory underneath, so a listing of any length keeps
 * nothing in memory. */
#include "base/io.h"
#include "base/lock.h"
#include "fs/state_nodes.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

/* The position after `.state` where it is listed, which is before everything else. */
#define AFTER_STATE (INT64_MAX - 1)

struct readdir_reply {
    fuse_req_t request;
    char *bytes;
    size_t used, size;
    struct location at; /* of a directory in `.state` */
};

static bool add_entry(struct readdir_reply *listing, const char *name, const struct stat *st, off_t next) {
    size_t room = listing->size - listing->used;
    size_t needed = fuse_add_direntry(listing->request, listing->bytes + listing->used, room, name, st, next);
    if (needed > room)
        return false;
    listing->used += needed;
    return true;
}

static bool add_state_entry(void *context, const char *name, const struct state_entry *entry, int64_t next) {
    struct readdir_reply *listing = context;
    g_autofree char *path = location_child(&listing->at, name);
    struct stat st = state_node_identity(path, entry->directory);
    return add_entry(listing, name, &st, next);
}

static int list_state(struct zone *zone, struct handle *handle, off_t position, struct readdir_reply *listing) {
    TRY(nodes_locate(zone->nodes, handle->record->node, &listing->at));
    TRY(state_node_resume(zone, handle, position));
    return state_handle_list(handle->state, position, add_state_entry, listing);
}

static int list_underneath(struct zone *zone, struct handle *handle, off_t position, struct readdir_reply *listing) {
    if (position == 0 && handle->record->node == ROOT_NODE && zone->lists_state) {
        struct stat st = state_node_identity(STATE_DIRECTORY, true);
        add_entry(listing, STATE_DIRECTORY, &st, AFTER_STATE);
    }
    if (lseek(handle->fd, position == AFTER_STATE ? 0 : position, SEEK_SET) < 0)
        return -errno;
    g_autofree char *entries = g_malloc(listing->size);
    ssize_t len;
    do { /* an empty reply would end the listing */
        len = getdents64(handle->fd, entries, listing->size);
        const struct dirent64 *entry;
        for (ssize_t at = 0; at < len; at += entry->d_reclen) {
            entry = (const struct dirent64 *)(entries + at);
            struct stat st = {.st_ino = entry->d_ino, .st_mode = DTTOIF(entry->d_type)};
            if (!zone_reserves(handle->record->node, entry->d_name) &&
                !add_entry(listing, entry->d_name, &st, entry->d_off))
                return 0;
        }
    } while (len > 0 && listing->used == 0);
    return len < 0 ? -errno : 0;
}

static int list(struct zone *zone, struct handle *handle, off_t position, struct readdir_reply *listing) {
    LOCK_UNTIL_RETURN(&handle->lock);
    return (handle->record->is_state ? list_state : list_underneath)(zone, handle, position, listing);
}

static void on_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t position, struct fuse_file_info *info) {
    (void)id;
    g_autofree char *bytes = g_malloc(size);
    struct readdir_reply listing = {.request = request, .bytes = bytes, .size = size};
    int rc = list(zone_of(request), handle_of(request, info), position, &listing);
    if (rc < 0)
        reply_status(request, rc);
    else
        fuse_reply_buf(request, bytes, listing.used);
}

static int open_directory(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info, struct target *target) {
    struct zone *zone = zone_of(request);
    TRY(handles_admit(request));
    HOLD_UNTIL_RETURN(zone, ACCESS_LOOK);
    int rc = zone_reach(zone, id, target);
    /* A removed directory can still be opened. The kernel lists it by itself. */
    bool removed = rc == -ESTALE && nodes_locate(zone->nodes, id, &target->at) == 0 && target->at.deleted;
    if (rc < 0 && !removed)
        return rc;
    int fd = removed ? -1 : open(io_link_to(target->fd).path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && !removed)
        return -errno;
    struct handle *handle;
    TRY(handle_new(request, id, fd, O_RDONLY | O_DIRECTORY, &handle));
    info->fh = handle->record->id;
    return 0;
}

static void on_opendir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info) {
    DECLARE_TARGET(target);
    int rc = open_directory(request, id, info, &target);
    if (rc == -EROFS)
        rc = state_node_open(request, &target.at, info);
    if (rc < 0)
        reply_status(request, rc);
    else
        fuse_reply_open(request, info);
}

void add_directory_handlers(struct fuse_lowlevel_ops *handlers) {
    handlers->opendir = on_opendir;
    handlers->readdir = on_readdir;
}
