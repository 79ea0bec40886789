/* What the filesystem tells the keeper. Paths are relative to the source, with no leading slash. Only regular files
 * are deliveries. A fault of the ledger is never the producer's: errors here are those of the source directory, as
 * -errno.
 *
 * One recursive lock orders these events and clean-up. Every function takes it itself. Hold it as well from working out
 * a path until the keeper has been told, so that no rename or clean-up comes between: around open(2) for writing and
 * keeper_file_open above all. Take it before any lock of the filesystem's own. */
#pragma once

#include "state/keeper.h"

#include <sys/types.h>

void keeper_lock(struct keeper *keeper);
void keeper_unlock(struct keeper *keeper);

struct keeper_filesystem {
    /* Clean-up took this file away, or a listing found it changed underneath. Called from a thread of the keeper's,
     * without the lock, so it may invalidate the kernel's caches. */
    void (*invalidate)(void *context, const char *path);
    /* Returns once the release of every close() that has returned is reported. Called without the lock, by keeper_wait.
     */
    void (*drain)(void *context);
    void *context;
};

/* For `status`: why the verdict at close cannot see how writers end. */
void keeper_note_blind(struct keeper *keeper, const char *why);

/* Before keeper_start. Call keeper_stop while the filesystem still answers requests, or after it is unmounted. */
void keeper_attach(struct keeper *keeper, const struct keeper_filesystem *filesystem);

struct writer {
    const char *name; /* user and program, such as "alice (rsync)" */
    int64_t job;      /* from keeper_job_begin, or 0 */
    bool appends;     /* O_APPEND */
    int64_t process;  /* or 0 if it is unknown */
};

/* One per inode that is open for writing, shared by its handles. It follows renames. */
struct open_file;

/* For each writable handle, before any truncation: open the backing file without O_TRUNC, then call
 * keeper_file_change and ftruncate. A truncate by name, or O_TRUNC on a read-only open, is an open, a change and a
 * release. `path` is NULL if the file has no name. The keeper does not keep `fd`. */
struct open_file *keeper_file_open(struct keeper *keeper, const char *path, int fd, bool created,
                                   const struct writer *writer);
/* A named regular file was opened to be read, by that process or by an unknown one (0). */
void keeper_file_read(struct keeper *keeper, const char *path, int fd, int64_t process);

/* What became of a file between its first writable handle and the end of the last keeper. */
struct file_past {
    bool created; /* or emptied */
    bool changed;
    int64_t size; /* at first */
};

/* In place of keeper_file_open, for each writable handle that outlived the last keeper, before keeper_start. That one
 * may have been told of the release already. Tell this one again of any bypass and any evidence. */
struct open_file *keeper_file_reopen(struct keeper *keeper, const char *path, int fd, const struct writer *writer,
                                     const struct file_past *past);

enum bypass {
    BYPASS_APPENDS,     /* the handle can only add bytes */
    BYPASS_IF_HARMLESS, /* if no byte in the file is owed, or could become so while it is open */
    BYPASS_REGARDLESS,  /* what is owed goes to the spool now */
};

/* After keeper_file_open and any truncation. Returns 1 if the handle's writes may go unreported: until the last release
 * the keeper then tells a change by size and time. Returns 0 if each must be reported, or the spool's error. */
MUST_CHECK int keeper_file_bypass(struct keeper *keeper, struct open_file *file, int fd, enum bypass how);

/* A call that takes an owed file's name may first have to copy or sync it, which must not happen under the lock. It
 * then changes nothing, sets `*saving`, and returns ERR_SAVE_FIRST. SAVING_FIRST, which needs every lock let go, does
 * that work and makes the call once more. */
struct saving;
enum { ERR_SAVE_FIRST = -EINPROGRESS };
MUST_CHECK int saving_carry_out(struct saving *saving);
void saving_end(struct saving **pointer);
#define AUTO_SAVING __attribute__((cleanup(saving_end))) struct saving *
#define SAVING_FIRST(saving, call)                                                                       \
    ({                                                                                                   \
        int code_ = (call);                                                                              \
        code_ == ERR_SAVE_FIRST && (saving) && (code_ = saving_carry_out(saving)) == 0 ? (call) : code_; \
    })

/* Optional, before opening with O_TRUNC a file that has no other handle: if a large version is still owed, moves it to
 * the spool and puts an empty file of the same owner and mode in its place, to save a copy. Returns 1 if it did: the
 * path then has another inode, which counts as `created`. */
MUST_CHECK int keeper_file_swap(struct keeper *keeper, const char *path, struct saving **saving);

/* Before each write, truncation or fallocate that changes bytes or size. Takes the lock only on a file's first change
 * and when owed bytes must first be copied to the spool; if that fails, refuse the change. `fd` must be readable.
 * Bytes that are written again unchanged, as a mapping does with a last page, are no rewrite. */
MUST_CHECK int keeper_file_write(struct keeper *keeper, struct open_file *file, int fd, int64_t offset,
                                 struct span data);
/* As above, when all from `offset` on may change: a truncation to that size, a punched hole. */
MUST_CHECK int keeper_file_change(struct keeper *keeper, struct open_file *file, int fd, int64_t offset);

/* Evidence that the writer did not finish, such as "python3 was killed by SIGKILL". The first one stands until the file
 * is truncated to nothing, or is resumed after its last release. Without any change to the file it has no effect. */
void keeper_file_suspect(struct keeper *keeper, struct open_file *file, const char *evidence);
/* After a producer's fsync, through any handle, or a write that was synchronous. */
void keeper_file_synced(struct keeper *keeper, int fd);
/* At FLUSH: puts the file in the ledger, if it changed since the last one. */
void keeper_file_flush(struct keeper *keeper, struct open_file *file, int fd);
/* At RELEASE, once per keeper_file_open. The last one finishes the file, and frees `file`. Until then it counts as
 * open: a rewrite or unlink that overtakes the release replaces this version. */
void keeper_file_release(struct keeper *keeper, struct open_file *file, int fd);

/* Before a chmod, chown, utimens, link or change of attributes of a regular file: afterwards, a change that was made
 * underneath could not be told from that. */
void keeper_file_review(struct keeper *keeper, const char *path);
/* After a chmod, chown or utimens of a regular file that is not open for writing. */
void keeper_file_touched(struct keeper *keeper, const char *path);

/* An entry of a backing directory. */
struct place {
    int directory;
    const char *name;
    const char *path;
};

/* These make the system call themselves, because an owed file goes to the spool first. Any kind of entry may be
 * renamed, with renameat2's flags; directories are removed without the keeper. */
MUST_CHECK int keeper_unlink(struct keeper *keeper, struct place place, struct saving **saving);
MUST_CHECK int keeper_rename(struct keeper *keeper, struct place from, struct place to, unsigned flags,
                             struct saving **saving);
/* After link(2), which may give an O_TMPFILE its first name, or a mknod of a regular file. Before keeper_start, also
 * for the destination of a rename that the last keeper may not have recorded. */
void keeper_linked(struct keeper *keeper, const char *path);

/* `landfs run`: what a job's writers close is held until it ends. `failure` is NULL if it succeeded; otherwise its
 * files are incomplete, with that evidence. Report the releases that are on their way first. */
int64_t keeper_job_begin(struct keeper *keeper, const char *command);
/* For a job that outlived the last keeper, before any keeper_file_reopen. That one may have been told of its end. */
void keeper_job_resume(struct keeper *keeper, int64_t job, const char *command);
void keeper_job_end(struct keeper *keeper, int64_t job, const char *failure);
