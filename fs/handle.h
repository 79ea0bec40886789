/* An open file or directory: what the kernel calls a file handle.
 *
 * The next keeper opens each again by its path. Where that might fail, and for any handle that stays open for long, the
 * holder is given a copy of the descriptor: it is *deposited*. */
#pragma once

#include "fs/zone.h"

#include <fcntl.h>

struct open_node {
    struct open_node_record *record;
    GQueue handles;
    unsigned writers;
    struct stamp tended; /* when free space was last looked at */
};

struct handle {
    struct handle_record *record;
    struct open_node *node;
    GList link;                 /* among the node's */
    int fd;                     /* underneath; -1 in `.state`, and for what has been removed and lost */
    bool fd_writes;             /* a handle that bypasses us has a read-only one, so that a lease shows other writers */
    bool deposited, tended;     /* `tended`: it was open at the last round */
    bool emptied;               /* it has truncated the file to nothing */
    struct open_file *file;     /* only if writable, and while there is a keeper */
    pthread_mutex_t lock;       /* guards the use of `state` and of a directory's position */
    struct state_handle *state; /* only in `.state` */
};

struct handles {
    pthread_mutex_t lock; /* guards the rest, and each open node. Taken after the keeper's lock and the names' */
    GHashTable *by_id, *open_nodes, *counts_by_user;
    size_t most;
    GSList *lingering;
    atomic_uint writable_count, lingering_count;
};

struct handles *handles_new(void);
void handles_free(struct handles *handles);

static inline bool handle_is_writable(const struct handle *handle) {
    return (handle->record->flags & O_ACCMODE) != O_RDONLY;
}

/* Whether a file of this mode can be opened for writing again. */
bool handle_can_reopen(mode_t mode);

/* NULL only for a RELEASE that is sent again. */
struct handle *handle_of(fuse_req_t request, const struct fuse_file_info *info);
/* -EMFILE if the caller has used up their share of our descriptors. */
MUST_CHECK int handles_admit(fuse_req_t request);
/* Takes `fd`, even if it fails. */
MUST_CHECK int handle_new(fuse_req_t request, fuse_ino_t node, int fd, int flags, struct handle **handle);
/* Like handle_new, in two steps, for a caller that has more to put into the record. handle_adopt also takes a record
 * that an earlier keeper left. */
MUST_CHECK int handle_draft(fuse_req_t request, fuse_ino_t node, int fd, int flags, struct handle_record **record);
struct handle *handle_adopt(struct zone *zone, struct handle_record *record, int fd);
/* Before any handle_adopt of an earlier keeper's handles, and after the last. */
void handles_recall_nodes(struct zone *zone);
void handles_drop_unused_nodes(struct zone *zone);

/* Once the kernel has let go of it. A writable one may linger: see fs/writing.h. */
void handle_release(struct zone *zone, struct handle *handle);
/* The last step of handle_release. */
void handle_free(struct zone *zone, struct handle *handle);
/* Every handle. The caller frees the list. */
GList *handles_list(struct zone *zone);

/* Replaces the descriptor by one for O_RDONLY or O_RDWR, under the same number. */
MUST_CHECK int handle_reopen(struct zone *zone, struct handle *handle, int access);
/* The handles of a node, if it has any. */
void handles_deposit(struct zone *zone, fuse_ino_t node);
/* Those that were open at the last call too, or with `all` each one. False if some are left for another call. */
bool handles_deposit_lasting(struct zone *zone, bool all);
