#include "state/facts.h"

#include "base/filesystem_tag.h"
#include "base/io.h"
#include "base/units.h"
#include "state/landing.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

static int64_t microseconds(struct statx_timestamp time) {
    return time_of_timespec((struct timespec){time.tv_sec, time.tv_nsec});
}

/* Without a birth time, the handle by which NFS would know the file tells it from others that had its inode. */
static int64_t handle_stamp(int directory, const char *name) {
    enum { HANDLE_OF_FUSE = 0x81 }; /* which lasts only as long as the kernel remembers the file */
    union {
        struct file_handle handle;
        uint8_t room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    } found = {.handle.handle_bytes = MAX_HANDLE_SZ};
    if (name_to_handle_at(directory, name, &found.handle, &(int){0}, AT_EMPTY_PATH) < 0 ||
        found.handle.handle_type == HANDLE_OF_FUSE)
        return 0;
    return (int64_t)(XXH3_64bits(found.handle.f_handle, found.handle.handle_bytes) | UINT64_C(1) << 63);
}

int facts_in(const struct landing *source, int directory, const char *name, struct facts *facts) {
    struct statx status;
    if (statx(directory, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
              STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, &status) < 0)
        return -errno;
    uint64_t tag = 0;
    if (device_of(&status) != source->device)
        TRY(filesystem_tag(source->fd, directory, name, &status, &tag));
    *facts = (struct facts){
        .inode = (int64_t)(status.stx_ino ^ tag),
        .born = status.stx_mask & STATX_BTIME ? microseconds(status.stx_btime) : handle_stamp(directory, name),
        .size = (int64_t)status.stx_size,
        .modified = microseconds(status.stx_mtime),
        .changed = microseconds(status.stx_ctime),
        .links = status.stx_nlink,
        .mode = status.stx_mode,
    };
    return 0;
}

int facts_of(const struct landing *source, int fd, struct facts *facts) {
    return facts_in(source, fd, "", facts);
}

int facts_beneath(const struct landing *source, const char *path, struct facts *facts) {
    AUTO_FD fd = io_open_beneath(source->fd, path, O_PATH | O_NOFOLLOW, 0);
    return fd < 0 ? fd : facts_of(source, fd, facts);
}

int64_t file_key(const struct facts *file) {
    int64_t parts[] = {file->inode, file->born};
    return file->inode && file->born ? (int64_t)(XXH3_64bits(parts, sizeof parts) | UINT64_C(1) << 63) : 0;
}

bool file_has_left(const struct landing *source, const char *path, const struct facts *file, struct facts *now) {
    *now = (struct facts){0};
    int rc = facts_beneath(source, path, now);
    return rc == 0 ? !same_file(now, file) : rc == -ENOENT || rc == -ENOTDIR || rc == -ELOOP;
}

bool file_has_writer(int root, const char *path) {
    AUTO_FD fd = io_open_beneath(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    return fd >= 0 && io_has_writer(fd);
}
