/* An open file or directory: what the kernel calls a file handle. */
#pragma once

#include "fs/verdict.h"
#include "fs/zone.h"

struct handle {
    fuse_ino_t node;
    int fd;                     /* underneath; -1 in `.state`, and for a removed directory */
    struct state_handle *state; /* only in `.state` */
    struct open_file *file;     /* only if writable */
    bool unreadable;            /* `fd` could be opened only for writing */
    bool synchronous;           /* opened with O_SYNC or O_DSYNC */
    atomic_bool clears_set_id;  /* the next change takes the set-user-ID and set-group-ID bits away */
    atomic_bool changed;        /* the file was changed through this handle */
    atomic_bool flushed;        /* and not since the latest close() */
    GList link;

    pthread_mutex_t lock; /* guards the rest, and the use of `state` and of a directory's position */
    struct verdict last_close;
    bool last_holder_killed;
    struct job *job; /* that `landfs run` began through this directory */
};

static inline struct handle *handle_of(const struct fuse_file_info *info) {
    return (struct handle *)(uintptr_t)info->fh; // NOLINT(performance-no-int-to-ptr)
}

/* Takes `fd` and `file`, even if it fails. */
MUST_CHECK int handle_new(struct zone *zone, fuse_ino_t node, int fd, struct open_file *file, struct handle **handle);
/* For each close() by a holder. */
void handle_flush(fuse_req_t request, struct handle *handle);
/* Once nobody holds it. Frees it. */
void handle_release(struct zone *zone, struct handle *handle);
/* When no more requests will come. If `unmounted`, the kernel had let go of every file, but may not have told us. */
void handles_release_all(struct zone *zone, bool unmounted);

/* Tells the keeper who opens a file for writing. `path` is NULL if it has none. */
struct open_file *writer_announce(fuse_req_t request, const char *path, int fd, bool created);
/* Before any change of bytes or size. */
void handle_will_change(struct zone *zone, struct handle *handle);
MUST_CHECK int handle_truncate(struct zone *zone, struct handle *handle, int64_t size);
/* A writable handle on a regular file, for the caller to release. */
MUST_CHECK int handle_open_for_writing(fuse_req_t request, const struct target *target, bool created,
                                       struct handle **handle);
