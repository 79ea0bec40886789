#include "fs/state_nodes.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#define STATE_DEVICE ((dev_t)-1)

bool location_is_state(const struct location *at) {
    return at->st.st_dev == STATE_DEVICE;
}

struct stat state_node_identity(const char *path, bool directory) {
    /* The modes let everybody in, so that the kernel leaves the decision to admit(). One link tells `find` that the
     * number of subdirectories is unknown. */
    return (struct stat){.st_dev = STATE_DEVICE,
                         .st_ino = XXH3_64bits(path, strlen(path)) | UINT64_C(1) << 63,
                         .st_mode = directory ? S_IFDIR | 0555 : S_IFREG | 0444,
                         .st_nlink = 1};
}

static const char *within_tree(const char *path) {
    path += strlen(STATE_DIRECTORY);
    return path + (*path == '/');
}

static int admit(fuse_req_t request) {
    struct control *control = zone_of(request)->control;
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    if (!control)
        return -ENOENT;
    if (control_admits(control, caller->uid, caller->gid, NULL, 0))
        return 0;
    g_autofree gid_t *groups = g_new(gid_t, NGROUPS_MAX);
    int count = fuse_req_getgroups(request, NGROUPS_MAX, groups);
    return count > 0 && control_admits(control, caller->uid, caller->gid, groups, MIN(count, NGROUPS_MAX)) ? 0
                                                                                                           : -EACCES;
}

static int stat_path(fuse_req_t request, const char *path, struct stat *st) {
    if (*within_tree(path) || !zone_of(request)->control)
        TRY(admit(request));
    struct state_entry entry;
    TRY(state_tree_stat(control_tree(zone_of(request)->control), within_tree(path), &entry));
    *st = state_node_identity(path, entry.directory);
    st->st_uid = geteuid();
    st->st_gid = getegid();
    st->st_atime = st->st_mtime = st->st_ctime = entry.modified / G_USEC_PER_SEC;
    return 0;
}

static void set_size(struct stat *st, int64_t size) {
    st->st_size = size;
    st->st_blocks = (size + 511) / 512;
}

int state_node_look_up(fuse_req_t request, const struct location *parent, const char *name,
                       struct fuse_entry_param *entry) {
    if (parent->standing != NODE_NAMED)
        return -ESTALE;
    g_autofree char *path = location_child(parent, name);
    struct stat st;
    TRY(stat_path(request, path, &st));
    int64_t size = state_tree_measure(control_tree(zone_of(request)->control), within_tree(path));
    if (size < 0)
        return (int)size;
    set_size(&st, size);
    /* The kernel keeps a node's first size, so each size gets a node of its own, under the same inode number. */
    struct stat sized = st;
    sized.st_ino ^= size;
    *entry = zone_enter(zone_of(request), parent->id, name, &sized, false);
    entry->attr = st;
    entry->attr_timeout = entry->entry_timeout = 0;
    return 0;
}

int state_node_stat(fuse_req_t request, const struct location *at, struct stat *st) {
    int rc = at->standing == NODE_NAMED ? stat_path(request, at->path, st) : -ENOENT;
    if (rc == 0)
        set_size(st, at->st.st_size);
    if (rc != -ENOENT || !at->open)
        return rc;
    *st = at->st; /* the snapshot outlives its entry */
    return 0;
}

int state_node_open(fuse_req_t request, const struct location *at, struct fuse_file_info *info) {
    struct zone *zone = zone_of(request);
    TRY(admit(request));
    if ((info->flags & O_ACCMODE) != O_RDONLY || info->flags & O_TRUNC)
        return -EROFS;
    if (at->standing != NODE_NAMED)
        return -ESTALE;
    struct handle *handle;
    TRY(handle_new(request, at->id, -1, O_RDONLY, &handle));
    handle->record->is_state = true;
    int rc = state_tree_open(control_tree(zone->control), within_tree(at->path), at->st.st_size, &handle->state);
    if (rc < 0) {
        handle->state = NULL;
        handle_release(zone, handle);
        return rc;
    }
    info->fh = handle->record->id;
    info->direct_io = S_ISREG(at->st.st_mode);
    return 0;
}

int state_node_resume(struct zone *zone, struct handle *handle, int64_t position) {
    if (handle->state)
        return 0;
    /* The snapshot went with the last keeper, and another one would not continue it. */
    if (position > 0 || !zone->control)
        return -ESTALE;
    struct location at;
    TRY(nodes_locate(zone->nodes, handle->record->node, &at));
    if (at.standing != NODE_NAMED)
        return -ESTALE;
    struct state_handle *state;
    TRY(state_tree_open(control_tree(zone->control), within_tree(at.path), at.st.st_size, &state));
    handle->state = state;
    return 0;
}
