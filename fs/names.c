/* The handlers that find, make, move and remove names. */
#include "fs/names.h"

#include "base/io.h"
#include "fs/large_files.h"
#include "fs/request.h"
#include "fs/state_nodes.h"
#include "fs/writing.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int enter_child(struct zone *zone, const struct target *parent, const char *name, bool created,
                       struct fuse_entry_param *entry) {
    struct stat st;
    if (fstatat(parent->fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    *entry = zone_enter(zone, parent->at.id, name, &st, created);
    return 0;
}

/* Returns -EROFS for a name that the code for `.state` must answer. */
static int look_up(struct zone *zone, fuse_ino_t id, const char *name, struct target *parent,
                   struct fuse_entry_param *entry) {
    if (strlen(name) > LONGEST_NAME)
        return -ENAMETOOLONG;
    HOLD_UNTIL_RETURN(zone, ACCESS_LOOK);
    TRY(zone_reach_directory(zone, id, parent));
    if (zone_reserves(id, name))
        return g_str_equal(name, STATE_DIRECTORY) ? -EROFS : -ENOENT;
    return enter_child(zone, parent, name, false, entry);
}

/* A missing name is never cached: a file may appear underneath. */
static void on_lookup(fuse_req_t request, fuse_ino_t id, const char *name) {
    DECLARE_TARGET(parent);
    struct fuse_entry_param entry;
    int rc = look_up(zone_of(request), id, name, &parent, &entry);
    if (rc == -EROFS)
        rc = state_node_look_up(request, &parent.at, name, &entry);
    reply_entry(request, rc, &entry);
}

static void on_forget(fuse_req_t request, fuse_ino_t id, uint64_t lookups) {
    nodes_forget(zone_of(request)->nodes, id, lookups);
    fuse_reply_none(request);
}

/* `content` is that of a symbolic link. */
static int make(fuse_req_t request, fuse_ino_t id, const char *name, mode_t mode, dev_t device, const char *content,
                struct fuse_entry_param *entry) {
    struct zone *zone = zone_of(request);
    HOLD_UNTIL_RETURN(zone, ACCESS_CHANGE);
    DECLARE_TARGET(parent);
    TRY(zone_reach_parent(zone, id, name, &parent));
    TRY(request_begin_creating(request));
    int made = content         ? symlinkat(content, parent.fd, name)
               : S_ISDIR(mode) ? mkdirat(parent.fd, name, mode & ALLPERMS)
                               : mknodat(parent.fd, name, mode, device);
    int rc = made < 0 ? -errno : 0;
    request_end_creating();
    if (rc != -EEXIST || !request_has_made(request, parent.fd, name, mode))
        TRY(rc);
    if (S_ISREG(mode))
        zone_announce_name(zone, &parent, name);
    return enter_child(zone, &parent, name, true, entry);
}

static void on_mknod(fuse_req_t request, fuse_ino_t id, const char *name, mode_t mode, dev_t device) {
    struct fuse_entry_param entry;
    reply_entry(request, make(request, id, name, mode, device, NULL, &entry), &entry);
}

static void on_mkdir(fuse_req_t request, fuse_ino_t id, const char *name, mode_t mode) {
    on_mknod(request, id, name, S_IFDIR | mode, 0);
}

static void on_symlink(fuse_req_t request, const char *content, fuse_ino_t id, const char *name) {
    struct fuse_entry_param entry;
    reply_entry(request, make(request, id, name, S_IFLNK, 0, content, &entry), &entry);
}

static int read_link(struct zone *zone, fuse_ino_t id, char content[static PATH_MAX]) {
    HOLD_UNTIL_RETURN(zone, ACCESS_LOOK);
    DECLARE_TARGET(link);
    TRY(zone_reach(zone, id, &link));
    ssize_t len = readlinkat(link.fd, "", content, PATH_MAX - 1);
    if (len < 0)
        return -errno;
    content[len] = 0;
    return 0;
}

static void on_readlink(fuse_req_t request, fuse_ino_t id) {
    char content[PATH_MAX];
    int rc = read_link(zone_of(request), id, content);
    if (rc < 0)
        reply_status(request, rc);
    else
        fuse_reply_readlink(request, content);
}

static bool leads_to(int directory, const char *name, uint64_t device, uint64_t inode) {
    struct stat st;
    return fstatat(directory, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && st.st_dev == device && st.st_ino == inode;
}

static int make_link(struct zone *zone, fuse_ino_t file_id, fuse_ino_t id, const char *name,
                     struct fuse_entry_param *entry) {
    HOLD_UNTIL_RETURN(zone, ACCESS_CHANGE);
    DECLARE_TARGET(file);
    DECLARE_TARGET(parent);
    TRY(zone_reach(zone, file_id, &file));
    TRY(zone_reach_parent(zone, id, name, &parent));
    if (zone->keeper && file.at.standing == NODE_NAMED)
        keeper_file_review(zone->keeper, file.at.path);
    int rc = linkat(AT_FDCWD, io_link_to(file.fd).path, parent.fd, name, AT_SYMLINK_FOLLOW) < 0 ? -errno : 0;
    if (rc != -EEXIST || !request_is_resent() || !leads_to(parent.fd, name, file.st.st_dev, file.st.st_ino))
        TRY(rc);
    if (S_ISREG(file.st.st_mode))
        zone_announce_name(zone, &parent, name);
    return enter_child(zone, &parent, name, false, entry);
}

static void on_link(fuse_req_t request, fuse_ino_t file_id, fuse_ino_t id, const char *name) {
    struct fuse_entry_param entry;
    reply_entry(request, make_link(zone_of(request), file_id, id, name, &entry), &entry);
}

/* A name is about to go. Returns whether it is its file's last. */
static bool prepare_to_remove(struct zone *zone, const struct target *parent, const char *name) {
    AUTO_FD fd = openat(parent->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    large_file_keep(fd);
    struct stat st;
    bool is_last = fd < 0 || fstat(fd, &st) < 0 || S_ISDIR(st.st_mode) || st.st_nlink <= 1;
    fuse_ino_t node = nodes_child(zone->nodes, parent->at.id, name);
    if (is_last)
        writing_end_lingering(zone, node);
    handles_deposit(zone, node);
    return is_last;
}

static int remove_name(struct zone *zone, fuse_ino_t id, const char *name, bool directory, struct saving **saving) {
    HOLD_UNTIL_RETURN(zone, ACCESS_RENAME);
    DECLARE_TARGET(parent);
    TRY(zone_reach_parent(zone, id, name, &parent));
    bool last = prepare_to_remove(zone, &parent, name);
    g_autofree char *path = location_child(&parent.at, name);
    int rc = zone->keeper && !directory ? keeper_unlink(zone->keeper, (struct place){parent.fd, name, path}, saving)
             : unlinkat(parent.fd, name, directory ? AT_REMOVEDIR : 0) < 0 ? -errno
                                                                           : 0;
    if (rc != -ENOENT || !request_is_resent())
        TRY(rc);
    nodes_unlinked(zone->nodes, id, name, last);
    return 0;
}

static void on_unlink(fuse_req_t request, fuse_ino_t id, const char *name) {
    AUTO_SAVING saving = NULL;
    reply_status(request, SAVING_FIRST(saving, remove_name(zone_of(request), id, name, false, &saving)));
}

static void on_rmdir(fuse_req_t request, fuse_ino_t id, const char *name) {
    reply_status(request, remove_name(zone_of(request), id, name, true, NULL));
}

static void finish_rename(struct zone *zone, struct intent_record *rename) {
    nodes_renamed(zone->nodes, rename);
    shared_barrier();
    rename->done = true;
}

static void write_out(struct zone *zone, fuse_ino_t id) {
    DECLARE_TARGET(file);
    if (zone_inspect(zone, id, &file) == 0)
        large_file_write_out(file.fd);
}

static int move_name(struct zone *zone, fuse_ino_t id, const char *name, fuse_ino_t new_id, const char *new_name,
                     unsigned flags, struct saving **saving) {
    if (flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return -EINVAL;
    if (request_earlier_intent() && request_earlier_intent()->done)
        return 0;
    if (nodes_child(zone->nodes, new_id, new_name))
        write_out(zone, nodes_child(zone->nodes, id, name));
    HOLD_UNTIL_RETURN(zone, ACCESS_RENAME);
    DECLARE_TARGET(from);
    DECLARE_TARGET(to);
    TRY(zone_reach_parent(zone, id, name, &from));
    TRY(zone_reach_parent(zone, new_id, new_name, &to));
    struct stat moved;
    if (fstatat(from.fd, name, &moved, AT_SYMLINK_NOFOLLOW) < 0)
        return -errno;
    struct intent_record *rename = shared_allocate(zone->shared, RECORD_INTENT);
    rename->parent = id;
    rename->new_parent = new_id;
    rename->node = nodes_child(zone->nodes, id, name);
    rename->other_node = nodes_child(zone->nodes, new_id, new_name);
    rename->device = moved.st_dev;
    rename->inode = moved.st_ino;
    rename->exchange = flags & RENAME_EXCHANGE;
    rename->replaces_last = !rename->exchange && prepare_to_remove(zone, &to, new_name);
    g_strlcpy(rename->name, name, sizeof rename->name);
    g_strlcpy(rename->new_name, new_name, sizeof rename->new_name);
    request_intend(zone, rename);
    g_autofree char *path = location_child(&from.at, name), *new_path = location_child(&to.at, new_name);
    if (zone->keeper)
        TRY(keeper_rename(zone->keeper, (struct place){from.fd, name, path}, (struct place){to.fd, new_name, new_path},
                          flags, saving));
    else if (renameat2(from.fd, name, to.fd, new_name, flags) < 0)
        return -errno;
    finish_rename(zone, rename);
    return 0;
}

bool names_finish_rename(struct zone *zone, struct intent_record *intent) {
    DECLARE_TARGET(to);
    if (intent->done)
        return true; /* but the ledger may not have it */
    if (!intent->new_parent || zone_reach(zone, intent->new_parent, &to) < 0 ||
        !leads_to(to.fd, intent->new_name, intent->device, intent->inode))
        return false;
    finish_rename(zone, intent);
    return true;
}

void names_announce_rename(struct zone *zone, const struct intent_record *rename) {
    DECLARE_TARGET(parent);
    if (zone_reach(zone, rename->new_parent, &parent) == 0)
        zone_announce_name(zone, &parent, rename->new_name);
    if (rename->exchange && zone_reach(zone, rename->parent, &parent) == 0)
        zone_announce_name(zone, &parent, rename->name);
}

static void on_rename(fuse_req_t request, fuse_ino_t id, const char *name, fuse_ino_t new_id, const char *new_name,
                      unsigned flags) {
    AUTO_SAVING saving = NULL;
    reply_status(request,
                 SAVING_FIRST(saving, move_name(zone_of(request), id, name, new_id, new_name, flags, &saving)));
}

void add_name_handlers(struct fuse_lowlevel_ops *handlers) {
    handlers->lookup = on_lookup;
    handlers->forget = on_forget;
    handlers->mknod = on_mknod;
    handlers->mkdir = on_mkdir;
    handlers->symlink = on_symlink;
    handlers->readlink = on_readlink;
    handlers->link = on_link;
    handlers->unlink = on_unlink;
    handlers->rmdir = on_rmdir;
    handlers->rename = on_rename;
}
