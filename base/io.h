/* File I/O that completes or fails, and the one way to make a small file durable. `name` only labels messages. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

void io_close(int *fd);
/* `AUTO_FD fd = open(...);` is closed when it goes out of scope, unless negative. */
#define AUTO_FD __attribute__((cleanup(io_close))) int

/* Takes the descriptor out of such a variable. */
static inline int io_steal(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}

MUST_CHECK int io_write_all(int fd, struct span data, const char *name, struct error *err);
/* Fills all of `out`, or fails with -ESTALE because the file is shorter than that. */
MUST_CHECK int io_read_at(int fd, int64_t offset, void *out, size_t len, const char *name, struct error *err);
/* Appends the rest of the file to `out`; -EFBIG past `limit` bytes. */
MUST_CHECK int io_read_all(int fd, size_t limit, struct buf *out, const char *name, struct error *err);
MUST_CHECK int io_sync(int fd, const char *name, struct error *err);
/* Gives `to` the extended attributes and the ACL of `from`, as far as its filesystem and our rights allow. Returns 0 or
 * -errno. */
MUST_CHECK int io_copy_attributes(int from, int to);

/* Whether some process has the file open for writing, as far as a read lease can tell: only its owner or root may take
 * one. `fd` must be read-only, and SIGIO ignored. */
bool io_has_writer(int fd);
/* Whether another machine or a daemon can write to its filesystem behind the kernel's back. */
bool io_is_shared(int fd);
/* Whether a lease can tell: one can be taken, and the filesystem is not shared. */
bool io_sees_writers(int fd);

/* A path to an open file, for calls that take no descriptor or no O_PATH one. */
struct fd_link {
    char path[32];
};
struct fd_link io_link_to(int fd);
/* Points the descriptor at /dev/null. */
void io_silence(int fd);
/* sendmsg(2), with a descriptor unless it is negative. */
ssize_t io_send_with_fd(int socket, struct span data, int fd);
/* recvmsg(2), and the descriptor that came with the bytes, or -1. */
ssize_t io_receive_with_fd(int socket, void *out, size_t len, int *fd);

static inline bool is_url(const char *location) {
    return strstr(location, "://") != NULL;
}

/* Opens a relative path beneath `dir` without following any link. Returns the descriptor or -errno. */
MUST_CHECK int io_open_beneath(int dir, const char *path, int flags, mode_t mode);
/* Opens a directory, first making whatever is missing of its path, durably. Returns the descriptor. */
MUST_CHECK int io_make_directories(int dir, const char *path, mode_t mode, struct error *err);

enum publish_mode {
    PUBLISH_IF_ABSENT,
    PUBLISH_REPLACING,
    PUBLISH_UNSYNCED, /* if absent; the caller syncs the file and `dir` later */
};
/* Durably gives `name` in `dir` all of `data`, or nothing. -EEXIST: another writer was first. After any other error
 * the name may exist. A crash can leave a file named `.*.tmp`. */
MUST_CHECK int io_publish(int dir, const char *name, struct span data, mode_t mode, enum publish_mode how,
                          struct error *err);
