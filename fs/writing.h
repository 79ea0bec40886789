/* Writable handles: what the keeper is told of them, and the evidence about their writers.
 *
 * A mapping of a handle that bypasses us holds the file underneath, not the handle, so the RELEASE may come while it
 * can still be written. The file's last writable handle then *lingers*, until a lease shows that no writer is left. */
#pragma once

#include "fs/handle.h"
#include "fs/process.h"

struct author {
    char name[WRITER_NAME_SIZE];
    pid_t process;
};

/* It may be slow, so ask before taking a hold. */
struct author author_of(fuse_req_t request);

/* Under ACCESS_CHANGE. `created` says that the file is new and empty. The caller releases the handle. */
MUST_CHECK int writing_open(fuse_req_t request, const struct author *author, const struct target *target, int flags,
                            bool created, struct handle **handle);
/* Like writing_open, for a descriptor that is open already, which it takes. */
MUST_CHECK int writing_adopt(fuse_req_t request, const struct author *author, const struct target *target, int fd,
                             int flags, bool created, struct handle **handle);
/* For a node's first writer. */
void writing_begin(struct open_node *node, const struct handle_record *first);
/* Tells a new keeper of a handle that outlived the last. `path` is NULL if the file has none. */
void writing_resume(struct zone *zone, struct handle *handle, const char *path);

/* Before a change through the handle, of all from `offset` on unless there is `data`. With no hold. */
MUST_CHECK int writing_will_change(struct zone *zone, struct handle *handle, int64_t offset, const struct span *data);
MUST_CHECK int writing_truncate(fuse_req_t request, struct handle *handle, int64_t size);
/* A descriptor to change the file by, or -errno. `*own` is for the caller to close. */
MUST_CHECK int writing_descriptor(const struct handle *handle, int *own);
/* Evidence that the file is not whole. */
void writing_accuse(struct zone *zone, struct handle *handle, const char *evidence);

/* For each close() by a holder, if the keeper knows the handle. */
void writing_judge_close(fuse_req_t request, struct handle *handle);
/* Frees the handle, now or when it has ceased to linger. */
void writing_release(struct zone *zone, struct handle *handle);
/* Releases the handles whose mappings have ended. With no hold. */
void writing_review_mappings(struct zone *zone);
/* Under ACCESS_CHANGE, before a file is emptied or loses its last name. A lease also shows a descriptor of ours that a
 * new worker has yet to close, and a version that was taken for open would be lost. */
void writing_end_lingering(struct zone *zone, fuse_ino_t node);
/* Accuses the files that have been written unseen since the last call, if their disk is full. Returns whether any file
 * is open to such writes. */
bool writing_review_space(struct zone *zone);
/* The job has failed, and so have the files that it still has open. */
void writing_accuse_job(struct zone *zone, int64_t job, const char *failure);
/* The keeper is about to close. If `unmounted`, the kernel had let go of every file, but may not have told us. */
void writing_leave_keeper(struct zone *zone, struct handle *handle, bool unmounted);
