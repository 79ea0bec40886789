/* The machine's side of a mount: its table of mounts, fusermount3, and who is inside a directory. Paths are those of
 * mounts_resolve. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

/* The absolute path of a directory, without links, even if a dead mount covers it. The caller frees it. */
MUST_CHECK int mounts_resolve(const char *directory, char **path, struct error *err);

/* The device of the landfs mount that is topmost on this path, or 0. Never touches the mount. */
dev_t mounts_find(const char *path);
/* Removes landfs mounts whose daemon is dead. Returns how many there were. */
MUST_CHECK int mounts_clear_stale(const char *path, struct error *err);

struct connection {
    int device_fd;
    int helper_fd; /* when this closes, as at a crash, fusermount3 takes the mount away */
};

/* `source` is what the table of mounts shows. Nobody can use the directory until requests are served from `device_fd`.
 */
MUST_CHECK int mounts_attach(const char *path, const char *source, struct connection *connection, struct error *err);
/* With `lazily`, programs that are inside keep the mount until they leave. */
MUST_CHECK int mounts_detach(const char *path, bool lazily, struct error *err);

struct insider {
    pid_t process;
    char program[32];
};

/* Of `struct insider`: the other visible processes whose working directory, root, program or an open or mapped file is
 * beneath the path. If it is mounted, those that are underneath do not count. The caller unrefs it. */
GArray *mounts_insiders(const char *path);
/* "bash (1234), tail (99) and 3 more". The caller frees it. */
char *mounts_name_insiders(const GArray *insiders);
