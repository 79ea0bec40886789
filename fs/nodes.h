/* What the kernel knows of the directory: for each node id, which file it is and by which names it was reached.
 *
 * N1. A node holds no descriptor. A file is reached by its path, and then checked to be the same inode.
 * N2. One inode has one node, whatever its names, because the kernel caches size, pages and locks by node.
 * N3. An id is never used twice, and a request for an unknown one gets ESTALE, upon which the kernel looks the name up
 *     again. So a node that nobody has open can be dropped at any time, which also bounds the table.
 * N4. A node whose path no longer leads to its file is *retired*: it serves its open handles, and nothing else.
 *
 * Any thread may call these. None blocks or does I/O. */
#pragma once

#include "fs/shared.h"

enum { ROOT_NODE = 1, PATH_SIZE = 64 << 10 };

struct nodes;

/* With the nodes that the last keeper left in `shared`, none of them open yet. */
struct nodes *nodes_new(struct shared *shared, const struct stat *root, size_t most_idle_files);
void nodes_free(struct nodes *nodes);

/* Counts one lookup of `name` in `parent`, and returns the id. A `created` file may have a dead one's number, and may
 * have no name yet (NULL). A name has at most LONGEST_NAME bytes. */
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
    struct stat st; /* identity, mode, owner, and the size and modification time last reported; the rest is 0 */
    bool open, open_for_writing;
    bool deleted;         /* no name in the directory leads to it, known or not */
    char path[PATH_SIZE]; /* of a named node; "" is the root */
};

/* -ESTALE or -ENAMETOOLONG. */
MUST_CHECK int nodes_locate(struct nodes *nodes, uint64_t id, struct location *at);
/* Compares a node with what its path leads to now (NULL: nothing). -ESTALE if they differ, having retired it. */
MUST_CHECK int nodes_confirm(struct nodes *nodes, uint64_t id, const struct stat *st);
/* The kernel is being given these attributes. */
void nodes_reported(struct nodes *nodes, uint64_t id, const struct stat *st);
/* The id of a path and of its directory, each 0 if the kernel does not know it. */
uint64_t nodes_find(struct nodes *nodes, const char *path, uint64_t *parent);
uint64_t nodes_child(struct nodes *nodes, uint64_t parent, const char *name);
/* The node's name now belongs to `st`, an empty file that takes the place of the old one. */
void nodes_rebind(struct nodes *nodes, uint64_t id, const struct stat *st);

/* `last` says that the inode has no other name, so that its number may be given to a new file. */
void nodes_unlinked(struct nodes *nodes, uint64_t parent, const char *name, bool last);
/* It may be repeated, from any point at which it broke off. */
void nodes_renamed(struct nodes *nodes, const struct intent_record *rename);

/* The caller keeps `fd` open until after nodes_closed. */
MUST_CHECK int nodes_opened(struct nodes *nodes, uint64_t id, int fd, bool writable);
void nodes_closed(struct nodes *nodes, uint64_t id, int fd, bool writable);
/* Whether the file was just created, and is still open for writing. True at most once. */
bool nodes_take_fresh(struct nodes *nodes, uint64_t id);
/* A copy of some open handle's descriptor, or -errno: the way to a file without a name. */
MUST_CHECK int nodes_duplicate_descriptor(struct nodes *nodes, uint64_t id);
