/* What the kernel knows of the directory: for each node id, which file it is and by which names it was reached.
 *
 * N1. A node holds no descriptor. A file is reached by its path, and then checked to be the same inode.
 * N2. One inode has one node, whatever its names, because the kernel caches size, pages and locks by node.
 * N3. An id is never used twice, and a request for an unknown one gets ESTALE, upon which the kernel looks the name up
 *     again. So a node that nobody has open can be dropped at any time, which also bounds the table.
 * N4. With the writeback cache the kernel trusts its own size and time of a regular file over ours. A node whose file
 *     no longer agrees with them is *retired*: it serves its open handles, and nothing else.
 *
 * Any thread may call these. None blocks or does I/O. */
#pragma once

#include "base/buf.h"

#include <limits.h>
#include <sys/stat.h>

enum { ROOT_NODE = 1 };

struct nodes;

struct nodes *nodes_new(const struct stat *root, size_t most_idle_files);
void nodes_free(struct nodes *nodes);
/* Brings N4 into force. Before any request. */
void nodes_expect_writeback(struct nodes *nodes);

/* Counts one lookup of `name` in `parent`, and returns the id. A `created` file may have a dead one's number. */
uint64_t nodes_enter(struct nodes *nodes, uint64_t parent, const char *name, const struct stat *st, bool created);
void nodes_forget(struct nodes *nodes, uint64_t id, uint64_t lookups);

enum standing {
    NODE_NAMED,
    NODE_UNLINKED, /* its last known name was removed through the mount */
    NODE_RETIRED,
};

struct location {
    uint64_t id;
    enum standing standing;
    struct stat st; /* identity, mode, owner, and the kernel's size and modification time; the rest is 0 */
    bool open, open_for_writing;
    bool deleted;        /* no name in the directory leads to it, known or not */
    bool wrote_through;  /* the kernel's modification time is behind, as it does not keep one for direct writes */
    char path[PATH_MAX]; /* of a named node; "" is the root */
};

/* -ESTALE or -ENAMETOOLONG. */
MUST_CHECK int nodes_locate(struct nodes *nodes, uint64_t id, struct location *at);

enum use {
    USE_REFER,   /* it must be the same inode */
    USE_MEASURE, /* and have the kernel's size, unless it is open */
    USE_INSPECT, /* and the kernel's modification time as well */
    USE_OPEN,    /* the same inode with the kernel's size, unless it is being written */
};
/* Compares a node with what its path leads to now (NULL: nothing). -ESTALE if they differ, having retired it. */
MUST_CHECK int nodes_confirm(struct nodes *nodes, uint64_t id, const struct stat *st, enum use use);
/* The id of a path and of its directory, each 0 if the kernel does not know it. */
uint64_t nodes_find(struct nodes *nodes, const char *path, uint64_t *parent);
/* The node's name now belongs to `st`, an empty file that takes the place of the old one. */
void nodes_rebind(struct nodes *nodes, uint64_t id, const struct stat *st);

/* `last` says that the inode has no other name, so that its number may be given to a new file. */
void nodes_unlinked(struct nodes *nodes, uint64_t parent, const char *name, bool last);
/* Swaps what two names lead to, either of which may be nothing. */
void nodes_exchange(struct nodes *nodes, uint64_t parent, const char *name, uint64_t other_parent,
                    const char *other_name);

/* The caller keeps `fd` open until after nodes_closed. */
MUST_CHECK int nodes_opened(struct nodes *nodes, uint64_t id, int fd, bool writable);
/* Returns whether the file is still open for writing. */
bool nodes_closed(struct nodes *nodes, uint64_t id, int fd, bool writable);
/* A copy of some open handle's descriptor, or -errno: the way to a file without a name. */
MUST_CHECK int nodes_duplicate_descriptor(struct nodes *nodes, uint64_t id);

/* These follow the kernel's idea of a file. */
void nodes_wrote(struct nodes *nodes, uint64_t id, int64_t end, bool through);
void nodes_resized(struct nodes *nodes, uint64_t id, int64_t size);
void nodes_timed(struct nodes *nodes, uint64_t id, struct timespec modified);
/* At a close(). Returns whether bytes have arrived, by any handle, since the previous one. */
bool nodes_flushed(struct nodes *nodes, uint64_t id);

static inline bool same_time(struct timespec a, struct timespec b) {
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}
