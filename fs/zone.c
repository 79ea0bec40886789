#include "fs/zone.h"

#include "base/io.h"
#include "fs/state_nodes.h"

#include <fcntl.h>
#include <stdio.h>

struct hold zone_hold(struct zone *zone, enum access access) {
    if (access == ACCESS_CHANGE && !zone->keeper)
        access = ACCESS_RENAME;
    if (access == ACCESS_LOOK)
        pthread_rwlock_rdlock(&zone->names);
    else if (zone->keeper)
        keeper_lock(zone->keeper);
    if (access == ACCESS_RENAME)
        pthread_rwlock_wrlock(&zone->names);
    return (struct hold){zone, access};
}

void zone_release(struct hold *hold) {
    if (hold->access != ACCESS_CHANGE)
        pthread_rwlock_unlock(&hold->zone->names);
    if (hold->access != ACCESS_LOOK && hold->zone->keeper)
        keeper_unlock(hold->zone->keeper);
}

void target_close(struct target *target) {
    if (!target->borrowed)
        io_close(&target->fd);
    target->fd = -1;
    target->borrowed = false;
}

static int reach(struct zone *zone, fuse_ino_t id, bool needs_status, struct target *target) {
    target_close(target);
    TRY(nodes_locate(zone->nodes, id, &target->at));
    if (location_is_state(&target->at))
        return -EROFS;
    if (target->at.standing == NODE_RETIRED)
        return -ESTALE;
    bool named = target->at.standing == NODE_NAMED;
    target->borrowed = id == ROOT_NODE;
    target->fd = target->borrowed ? zone->root_fd
                 : named          ? io_open_beneath(zone->root_fd, target->at.path, O_PATH | O_NOFOLLOW, 0)
                                  : nodes_duplicate_descriptor(zone->nodes, id);
    if (target->fd == -ENOENT || target->fd == -ENOTDIR || target->fd == -ELOOP)
        return nodes_confirm(zone->nodes, id, NULL) < 0 ? -ESTALE : target->fd;
    TRY(target->fd);
    if (id == ROOT_NODE && !needs_status)
        return 0;
    if (fstat(target->fd, &target->st) < 0)
        return -errno;
    return named ? nodes_confirm(zone->nodes, id, &target->st) : 0;
}

int zone_reach(struct zone *zone, fuse_ino_t id, struct target *target) {
    return reach(zone, id, true, target);
}

int zone_reach_directory(struct zone *zone, fuse_ino_t id, struct target *directory) {
    return reach(zone, id, false, directory);
}

int zone_inspect(struct zone *zone, fuse_ino_t id, struct target *target) {
    HOLD_UNTIL_RETURN(zone, ACCESS_LOOK);
    int rc = zone_reach(zone, id, target);
    if (rc != -ESTALE)
        return rc;
    TRY(nodes_locate(zone->nodes, id, &target->at));
    target->st = target->at.st;
    target_close(target);
    target->fd = nodes_duplicate_descriptor(zone->nodes, id);
    if (target->fd == -ESTALE && (target->at.standing == NODE_UNLINKED || target->at.open))
        return 0;
    TRY(target->fd);
    return fstat(target->fd, &target->st) < 0 ? -errno : 0;
}

int zone_reach_parent(struct zone *zone, fuse_ino_t id, const char *name, struct target *parent) {
    if (strlen(name) > LONGEST_NAME)
        return -ENAMETOOLONG;
    return zone_reserves(id, name) ? -EPERM : zone_reach_directory(zone, id, parent);
}

char *location_child(const struct location *directory, const char *name) {
    return g_strconcat(directory->path, *directory->path ? "/" : "", name, NULL);
}

bool zone_reserves(fuse_ino_t parent, const char *name) {
    /* The directory underneath may ignore letter case. */
    return parent == ROOT_NODE &&
           (g_ascii_strcasecmp(name, PRIVATE_DIRECTORY) == 0 || g_str_equal(name, STATE_DIRECTORY));
}

/* Invalidating the name instead would wait for the directory's lock, which a producer holds while it waits for us. If
 * the daemon were killed at that moment, neither would ever return. Asking for attributes leads to ESTALE, and so to a
 * new lookup. */
void zone_expire(struct zone *zone, fuse_ino_t id) {
    fuse_lowlevel_notify_inval_inode(zone->session, id, -1, 0);
}

struct fuse_entry_param zone_enter(struct zone *zone, fuse_ino_t parent, const char *name, const struct stat *st,
                                   bool created) {
    return (struct fuse_entry_param){.ino = nodes_enter(zone->nodes, parent, name, st, created),
                                     .attr = *st,
                                     .attr_timeout = CACHE_TIME,
                                     .entry_timeout = CACHE_TIME};
}

void zone_announce_name(struct zone *zone, const struct target *parent, const char *name) {
    g_autofree char *path = location_child(&parent->at, name);
    if (zone->keeper)
        keeper_linked(zone->keeper, path);
}

static bool is_closed_file(const struct zone *zone, const struct target *target) {
    return zone->keeper && S_ISREG(target->st.st_mode) && target->at.standing == NODE_NAMED &&
           !target->at.open_for_writing;
}

void zone_will_touch(struct zone *zone, const struct target *target) {
    if (is_closed_file(zone, target))
        keeper_file_review(zone->keeper, target->at.path);
}

void zone_touched(struct zone *zone, const struct target *target) {
    if (is_closed_file(zone, target))
        keeper_file_touched(zone->keeper, target->at.path);
}

void reply_status(fuse_req_t request, int rc) {
    fuse_reply_err(request, rc < 0 ? -rc : 0);
}

void reply_entry(fuse_req_t request, int rc, const struct fuse_entry_param *entry) {
    if (rc < 0)
        reply_status(request, rc);
    else
        fuse_reply_entry(request, entry);
}
