#include "state/source/stat.h"

#include "base/filesystem_tag.h"
#include "base/io.h"
#include "base/units.h"
#include "state/source/source_dir.h"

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

int stat_in(const struct source_dir *source, int directory, const char *name, struct file_stat *stat) {
    struct statx status;
    if (statx(directory, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
              STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, &status) < 0)
        return -errno;
    uint64_t tag = 0;
    if (device_of(&status) != source->device)
        TRY(filesystem_tag(source->fd, directory, name, &status, &tag));
    *stat = (struct file_stat){
        .inode = (int64_t)(status.stx_ino ^ tag),
        .born = status.stx_mask & STATX_BTIME ? microseconds(status.stx_btime) : handle_stamp(directory, name),
        .size = (int64_t)status.stx_size,
        .modified = microseconds(status.stx_mtime),
        .changed = microseconds(status.stx_ctime),
        .volume = (int64_t)tag,
        .links = status.stx_nlink,
        .mode = status.stx_mode,
        .is_roots = status.stx_uid == 0,
    };
    return 0;
}

int stat_of(const struct source_dir *source, int fd, struct file_stat *stat) {
    return stat_in(source, fd, "", stat);
}

static int open_place(const struct source_dir *source, const char *place, int flags) {
    if (source->fd < 0)
        return -ENOSYS;
    AUTO_FD top = *place == '/' ? open("/", O_PATH | O_CLOEXEC) : -1;
    return *place == '/' ? io_open_beneath(top, place + 1, flags, 0) : io_open_beneath(source->fd, place, flags, 0);
}

int open_to_read(const struct source_dir *source, const char *place) {
    return open_place(source, place, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

int stat_at(const struct source_dir *source, const char *place, struct file_stat *stat) {
    AUTO_FD fd = open_place(source, place, O_PATH | O_NOFOLLOW);
    return fd < 0 ? fd : stat_of(source, fd, stat);
}
