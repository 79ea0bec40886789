/* Files that are open for writing through the mount. */
#pragma once

#include "state/core.h"

struct open_file {
    /* Read without the lock. */
    atomic_bool changed;   /* since its first handle was opened; `slot` is constant from then on */
    _Atomic int64_t known; /* the bytes below this belong to an earlier version */
    atomic_bool tailed;
    struct journal_slot *slot;

    struct facts identity;
    int handles;
    char *path;      /* NULL once it has no name */
    char *last_path; /* of a tailed log that was deleted, which `last_fd` then reads; else NULL */
    int last_fd;
    char *writer, *evidence;
    int64_t job;
    int64_t number; /* the delivery that its changes belong to; 0 until there is one */
    bool is_new;    /* created by this opening, and unknown to the ledger */
    bool continues; /* nothing but appends since it was opened */
    bool was_whole; /* when it was opened, as far as the journal knew */
    bool edited;    /* bytes that it had were overwritten or cut off */
    bool handed_over, synced;
    bool bypassed;    /* it may change with no word from the filesystem */
    int64_t renew_at; /* when its lease in the journal is next to be renewed */
    bool is_recorded; /* the ledger has it as closed, with `recorded` */
    struct facts recorded;
    int64_t recorded_at, due;
    int64_t review_at; /* when it is next to be recorded as `writing`, or tailed */
    int64_t snapshot;  /* the delivery that `tail` made last */
};

static inline struct open_file *open_file_find(const struct keeper *keeper, const struct facts *file) {
    return g_hash_table_lookup(keeper->open_files, file);
}

/* Its lines load while it is open. */
static inline bool open_file_is_tailed(const struct open_file *file) {
    return atomic_load(&file->tailed);
}

/* Before a file loses its last name, or takes one that `tail` does not follow (`to`, else NULL). If it is an open log,
 * its lines so far become owed; those that are written after a deletion follow them. Returns 0 or -errno. */
MUST_CHECK int open_file_leave_name(struct keeper *keeper, struct place place, const struct facts *facts,
                                    const char *to);
/* Shows long-open files as `writing`, and tails those that ask for it. Returns when it is next needed. */
int64_t open_files_review(struct keeper *keeper, int64_t now);
/* Records them as `writing`, but for those closed so lately that the release may be on its way. */
void open_files_show(struct keeper *keeper, int64_t flushed_before);
/* By `identity`. */
GHashTable *open_files_new(void);

/* The command of a job that is still running, or NULL. */
const char *job_command(const struct keeper *keeper, int64_t job);
void job_hold(struct keeper *keeper, int64_t job, int64_t delivery);
/* At the start: what was waiting for a job that no longer runs is incomplete. */
void jobs_abandon(struct keeper *keeper);
/* A job's closed file keeps its slot in the journal until the job ends, so that after a crash it is incomplete to any
 * ledger. False if the caller is to give the slot up. */
bool job_keep_slot(struct keeper *keeper, const struct open_file *file);
void job_free(void *pointer);
