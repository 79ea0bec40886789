#include "base/io.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { READ_STEP = 16384, LONGEST_PATH = 16 * PATH_MAX };

void io_close(int *fd) {
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int io_write_all(int fd, struct span data, const char *name, struct error *err) {
    for (size_t done = 0; done < data.len;) {
        ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, data.data + done, data.len - done));
        if (wrote < 0)
            return error_errno(err, "cannot write %s", name);
        done += wrote;
    }
    return 0;
}

int io_read_at(int fd, int64_t offset, void *out, size_t len, const char *name, struct error *err) {
    for (size_t done = 0; done < len;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, (uint8_t *)out + done, len - done, offset + done));
        if (got < 0)
            return error_errno(err, "cannot read %s", name);
        if (got == 0)
            return error_set(err, -ESTALE, "%s became shorter while it was read", name);
        done += got;
    }
    return 0;
}

int io_read_all(int fd, size_t limit, struct buf *out, const char *name, struct error *err) {
    for (size_t total = 0; total <= limit;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buf_reserve(out, READ_STEP), READ_STEP));
        if (got < 0)
            return error_errno(err, "cannot read %s", name);
        if (got == 0)
            return 0;
        out->len += got;
        total += got;
    }
    return error_set(err, -EFBIG, "%s is larger than %zu bytes", name, limit);
}

int io_sync(int fd, const char *name, struct error *err) {
    return fsync(fd) < 0 ? error_errno(err, "cannot sync %s", name) : 0;
}

int io_copy_attributes(int from, int to) {
    fremovexattr(to, "system.posix_acl_access"); /* which its folder may have given it */
    g_autofree char *names = g_malloc(XATTR_LIST_MAX), *value = g_malloc(XATTR_SIZE_MAX);
    ssize_t len = flistxattr(from, names, XATTR_LIST_MAX);
    for (const char *name = names; name < names + len; name += strlen(name) + 1) {
        ssize_t size = fgetxattr(from, name, value, XATTR_SIZE_MAX);
        if (size >= 0 && fsetxattr(to, name, value, size, 0) < 0 && errno != EOPNOTSUPP && errno != EPERM &&
            errno != EACCES)
            return -errno;
    }
    return len < 0 && errno != EOPNOTSUPP ? -errno : 0;
}

bool io_has_writer(int fd) {
    if (fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

bool io_is_shared(int fd) {
    enum { GFS2 = 0x01161970, GPFS = 0x47504653, LUSTRE = 0x0BD00BD0, VIRTUALBOX = 0x786F4256 };
    static const uint32_t shared[] = {NFS_SUPER_MAGIC,
                                      CIFS_SUPER_MAGIC,
                                      SMB2_SUPER_MAGIC,
                                      CEPH_SUPER_MAGIC,
                                      V9FS_MAGIC,
                                      FUSE_SUPER_MAGIC,
                                      OCFS2_SUPER_MAGIC,
                                      AFS_FS_MAGIC,
                                      AFS_SUPER_MAGIC,
                                      GFS2,
                                      GPFS,
                                      LUSTRE,
                                      VIRTUALBOX};
    struct statfs filesystem;
    bool is_shared = fstatfs(fd, &filesystem) < 0;
    for (size_t i = 0; i < G_N_ELEMENTS(shared) && !is_shared; i++)
        is_shared = (uint32_t)filesystem.f_type == shared[i];
    return is_shared;
}

bool io_sees_writers(int fd) {
    if (io_is_shared(fd))
        return false;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return true;
}

/* The kernel takes less than PATH_MAX at a time, but anyone can make a deeper file from a working directory. */
static int open_in_steps(int dir, const char *path, int flags, mode_t mode) {
    const char *slash = memrchr(path, '/', PATH_MAX - 1);
    if (!slash || strlen(path) > LONGEST_PATH)
        return -ENAMETOOLONG;
    g_autofree char *start = g_strndup(path, slash - path);
    AUTO_FD folder = io_open_beneath(dir, start, O_PATH | O_DIRECTORY, 0);
    return folder < 0 ? folder : io_open_beneath(folder, slash + 1, flags, mode);
}

int io_open_beneath(int dir, const char *path, int flags, mode_t mode) {
    if (strlen(path) >= PATH_MAX)
        return open_in_steps(dir, path, flags, mode);
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC),
        .mode = flags & O_CREAT ? mode & 07777 : 0,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };
    long fd = TEMP_FAILURE_RETRY(syscall(SYS_openat2, dir, *path ? path : ".", &how, sizeof how));
    return fd < 0 ? -errno : (int)fd;
}

int io_make_directories(int dir, const char *path, mode_t mode, struct error *err) {
    int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        return fd;
    g_autofree char *tidy = g_strdup(path);
    for (size_t len = strlen(tidy); len > 1 && tidy[len - 1] == '/';)
        tidy[--len] = 0;
    g_autofree char *parent_path = g_path_get_dirname(tidy);
    if (errno != ENOENT || g_str_equal(parent_path, tidy))
        return error_errno(err, "cannot open the directory %s", path);
    AUTO_FD parent = io_make_directories(dir, parent_path, mode, err);
    TRY(parent);
    if (mkdirat(dir, tidy, mode) < 0 && errno != EEXIST)
        return error_errno(err, "cannot make the directory %s", path);
    TRY(io_sync(parent, parent_path, err));
    fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "cannot open the directory %s", path) : fd;
}

int io_publish(int dir, const char *name, struct span data, mode_t mode, enum publish_mode how, struct error *err) {
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *temporary = g_strconcat(".", unique, ".tmp", NULL);
    AUTO_FD fd = openat(dir, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return error_errno(err, "cannot create %s", name);
    int rc = io_write_all(fd, data, name, err);
    if (rc == 0 && how != PUBLISH_UNSYNCED)
        rc = io_sync(fd, name, err);
    bool replacing = how == PUBLISH_REPLACING;
    if (rc == 0 && (replacing ? renameat(dir, temporary, dir, name) : linkat(dir, temporary, dir, name, 0)) < 0)
        rc = error_errno(err, "cannot create %s", name);
    if (rc < 0 || !replacing)
        unlinkat(dir, temporary, 0);
    return rc < 0 || how == PUBLISH_UNSYNCED ? rc : io_sync(dir, name, err);
}

struct fd_link io_link_to(int fd) {
    struct fd_link link;
    g_snprintf(link.path, sizeof link.path, "/proc/self/fd/%d", fd);
    return link;
}

void io_silence(int fd) {
    AUTO_FD nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, fd);
}

ssize_t io_send_with_fd(int socket, struct span data, int fd) {
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof fd)];
    } control = {.header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data.data, data.len}, .msg_iovlen = 1};
    if (fd >= 0) {
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

ssize_t io_receive_with_fd(int socket, void *out, size_t len, int *fd) {
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *fd)];
    struct msghdr message = {.msg_iov = &(struct iovec){out, len},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC));
    const struct cmsghdr *header = received > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    *fd = -1;
    if (header)
        memcpy(fd, CMSG_DATA(header), sizeof *fd);
    return received;
}
