/* The handlers for extended attributes, POSIX ACLs among them. The kernel enforces the ACLs, and checks who may read or
 * change an attribute. */
#include "base/io.h"
#include "fs/credentials.h"
#include "fs/request.h"
#include "fs/state_nodes.h"

#include <linux/xattr.h>
#include <sys/xattr.h>

static bool is_acl(const char *name) {
    return g_str_equal(name, XATTR_NAME_POSIX_ACL_ACCESS) || g_str_equal(name, XATTR_NAME_POSIX_ACL_DEFAULT);
}

/* The kernel leaves any other name, such as system.nfs4_acl, for the filesystem to check, which would see only root. */
static bool is_checked(const char *name) {
    return is_acl(name) || g_str_has_prefix(name, XATTR_USER_PREFIX) || g_str_has_prefix(name, XATTR_TRUSTED_PREFIX) ||
           g_str_has_prefix(name, XATTR_SECURITY_PREFIX);
}

static ssize_t read_attribute(int fd, const char *name, void *out, size_t size) {
    ssize_t len = fgetxattr(fd, name, out, size);
    if (len < 0 && errno == EBADF) /* which an O_PATH descriptor gets */
        len = getxattr(io_link_to(fd).path, name, out, size);
    return len < 0 ? -errno : len;
}

static ssize_t get(struct zone *zone, fuse_ino_t id, const char *name, void *out, size_t size) {
    if (!is_checked(name))
        return -EOPNOTSUPP;
    DECLARE_TARGET(target);
    /* The kernel asks for this before each file's first write. A new file has none, and for any other the writer's
     * descriptor is the shortest way. */
    if (g_str_equal(name, XATTR_NAME_CAPS) && size == 0 && nodes_take_fresh(zone->nodes, id))
        return -ENODATA;
    if (g_str_equal(name, XATTR_NAME_CAPS))
        target.fd = nodes_duplicate_descriptor(zone->nodes, id);
    int rc = target.fd >= 0 ? 0 : zone_inspect(zone, id, &target);
    if (rc < 0 && rc != -EROFS)
        return rc;
    ssize_t len = target.fd < 0 ? -ENODATA : read_attribute(target.fd, name, out, size);
    /* Any other answer about an ACL would make the kernel deny access. */
    return len == -EOPNOTSUPP && is_acl(name) ? -ENODATA : len;
}

/* A caller with no room asks for the size. */
static void reply_bytes(fuse_req_t request, const char *bytes, ssize_t len, size_t room) {
    if (len < 0)
        reply_status(request, (int)len);
    else if (room == 0)
        fuse_reply_xattr(request, len);
    else if ((size_t)len > room)
        reply_status(request, -ERANGE);
    else
        fuse_reply_buf(request, bytes, len);
}

static void on_getxattr(fuse_req_t request, fuse_ino_t id, const char *name, size_t size) {
    g_autofree char *value = g_malloc(size);
    reply_bytes(request, value, get(zone_of(request), id, name, value, size), size);
}

static ssize_t list(fuse_req_t request, fuse_ino_t id, char names[static XATTR_LIST_MAX]) {
    DECLARE_TARGET(target);
    int rc = zone_inspect(zone_of(request), id, &target);
    if (rc < 0 || target.fd < 0)
        return rc == -EROFS ? 0 : rc;
    ssize_t len = listxattr(io_link_to(target.fd).path, names, XATTR_LIST_MAX), kept = 0;
    if (len < 0)
        return -errno;
    for (ssize_t at = 0, size; at < len; at += size) {
        const char *name = names + at;
        size = (ssize_t)strlen(name) + 1;
        if (is_checked(name) && (fuse_req_ctx(request)->uid == 0 || !g_str_has_prefix(name, XATTR_TRUSTED_PREFIX))) {
            memmove(names + kept, name, size);
            kept += size;
        }
    }
    return kept;
}

static void on_listxattr(fuse_req_t request, fuse_ino_t id, size_t size) {
    g_autofree char *names = g_malloc(XATTR_LIST_MAX);
    reply_bytes(request, names, list(request, id, names), size);
}

static bool is_in_group(fuse_req_t request, gid_t group) {
    g_autofree gid_t *groups = g_new(gid_t, NGROUPS_MAX);
    for (int i = 0, count = fuse_req_getgroups(request, NGROUPS_MAX, groups); i < MIN(count, NGROUPS_MAX); i++)
        if (groups[i] == group)
            return true;
    return false;
}

/* `value` is NULL to remove it. */
static int apply(fuse_req_t request, const struct target *target, const char *name, const char *value, size_t size,
                 int flags) {
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    /* A new ACL clears the set-group-ID bit unless its author is in that group. */
    bool keeps_bit = is_acl(name) && target->st.st_mode & S_ISGID && is_in_group(request, target->st.st_gid);
    TRY(credentials_borrow(caller->uid, keeps_bit ? target->st.st_gid : caller->gid));
    struct fd_link link = io_link_to(target->fd);
    int rc = (value ? setxattr(link.path, name, value, size, flags) : removexattr(link.path, name)) < 0 ? -errno : 0;
    credentials_return();
    return rc;
}

static int change(fuse_req_t request, fuse_ino_t id, const char *name, const char *value, size_t size, int flags) {
    if (!is_checked(name))
        return -EOPNOTSUPP;
    struct zone *zone = zone_of(request);
    HOLD_UNTIL_RETURN(zone, ACCESS_CHANGE);
    DECLARE_TARGET(target);
    TRY(zone_reach(zone, id, &target));
    /* Removing it, or making it anew, would fail the second time. */
    if ((!value || flags & XATTR_CREATE) && (read_attribute(target.fd, name, NULL, 0) >= 0) == !value)
        request_intend(zone, shared_allocate(zone->shared, RECORD_INTENT));
    nodes_take_fresh(zone->nodes, id);
    zone_will_touch(zone, &target);
    int rc = apply(request, &target, name, value, size, flags);
    zone_touched(zone, &target);
    return request_earlier_intent() && rc == (value ? -EEXIST : -ENODATA) ? 0 : rc;
}

static void on_setxattr(fuse_req_t request, fuse_ino_t id, const char *name, const char *value, size_t size,
                        int flags) {
    reply_status(request, change(request, id, name, value, size, flags));
}

static void on_removexattr(fuse_req_t request, fuse_ino_t id, const char *name) {
    reply_status(request, change(request, id, name, NULL, 0, 0));
}

void add_extended_attribute_handlers(struct fuse_lowlevel_ops *handlers) {
    handlers->getxattr = on_getxattr;
    handlers->listxattr = on_listxattr;
    handlers->setxattr = on_setxattr;
    handlers->removexattr = on_removexattr;
}
