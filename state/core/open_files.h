/* What producers are doing through the mount at this moment: the files that they have open for writing, those that they
 * have lately read, and the commands of `landfs run`. None of it is in the ledger. */
#pragma once

#include "state/core/context.h"

#include <stdatomic.h>

/* One for each inode, shared by its writable handles. */
struct open_file {
    /* Read without the lock. */
    atomic_bool changed;   /* since its first handle was opened */
    _Atomic int64_t known; /* the bytes below this belong to an earlier version */

    struct file_stat identity; /* as it was opened */
    int handles;
    char *path;     /* NULL once it has no name */
    char *location; /* of a deleted log, in the spool; else NULL */
    char *writer;
    int64_t process, job, opened_at;
    bool is_new; /* created by this opening */
    bool is_tailed;
    bool is_copy;     /* of a tailed log, and so to be read only once it is whole */
    bool is_appended; /* some handle has O_APPEND */
    bool is_bypassed; /* some handle's writes go unseen */
    bool is_journaled;
    bool is_losing; /* its owed bytes are being copied to the spool */
    bool has_lost;  /* bytes that it had when it was opened */
    bool handed_over, synced;

    /* What its next version will say. */
    enum change change;
    enum doubt doubt;
    char *evidence;
    int64_t extends, source;

    int64_t number;            /* of the unfinished delivery that its changes belong to, or 0 */
    int64_t snapshot;          /* the delivery that `tail` made last, or 0 */
    struct file_stat recorded; /* as the ledger has it */
    int64_t recorded_at, recorded_faults;
    int64_t due;       /* if the ledger has it as closed already: when it will have settled, or NEVER. Else 0 */
    int64_t review_at; /* when it is next to be shown as `writing`, or tailed */
};

struct open_files *open_files_new(void);
void open_files_free(struct open_files *files);

struct open_file *open_file_find(const struct core *core, const struct file_stat *file);
struct open_file *open_file_add(struct core *core, const struct file_stat *file);
/* The file is no longer found, and the caller frees it. */
void open_file_remove(struct core *core, struct open_file *file);
void open_file_free(void *file);
/* All of them, in the order of their opening. The caller unrefs the array. */
GPtrArray *open_files_list(const struct core *core);
size_t open_files_count(const struct core *core);
/* When a file that may be a copy of this one was last open for writing, or 0. */
int64_t open_files_last_copied(const struct core *core, const struct file_stat *file);

/* The path of the latest hard link that was made, or NULL. */
const char *open_files_last_link(const struct core *core);
void open_files_note_link(struct core *core, const char *path);

void readers_note(struct core *core, int64_t process, const struct file_stat *file);
/* When a process last opened a file for reading, or 0. */
int64_t readers_when(const struct core *core, int64_t process, const struct file_stat *file);
/* The last file that a writer opened for reading, other than the one that it writes; or NULL. */
const struct file_stat *readers_last(const struct core *core, const struct open_file *written);

void run_job_add(struct core *core, int64_t job, const char *command);
void run_job_remove(struct core *core, int64_t job, bool has_succeeded);
/* Known of the last few, in case the ledger has missed their end. */
bool run_job_has_succeeded(const struct core *core, int64_t job);
/* The command of a job that is still running, or NULL. */
const char *run_job_command(const struct core *core, int64_t job);
