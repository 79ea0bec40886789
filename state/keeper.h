/* The keeper: decides what becomes of every file of one source, and is the ledger's only writer.
 * It runs threads of its own, which block all signals. Any thread may call any function here, but not while it holds
 * keeper_lock. The filesystem reports through state/files.h; operators act through state/actions.h. */
#pragma once

#include "base/config.h"
#include "state/model/lifecycle.h"

/* Hidden at the top of the source, and not to be reached through the mount. */
#define PRIVATE_DIRECTORY ".landfs"

struct keeper;

enum keeper_role {
    KEEPER_MOUNT, /* `destination` is BRONZE; the filesystem reports what happens */
    KEEPER_LOAD,  /* `destination` is the one TABLE; lists once, and keeper_wait says when it is done */
    KEEPER_WATCH, /* as KEEPER_LOAD, but keeps listing */
};

enum keeper_event_kind { KEEPER_COMMIT, KEEPER_PROBLEM };

struct keeper_event {
    enum keeper_event_kind kind;
    int64_t time;
    const struct options *options; /* of the section that it concerns, or the common ones */
    const char *table, *location;  /* the table's name and place; NULL for a problem that concerns none */
    int64_t version, files, bytes, rows, rescued_rows, corrupt_rows, duration; /* of a commit */
    const char *message;                                                       /* of a problem */
    const char *id, *path; /* of a file that became `state`, failed or incomplete; else NULL */
    enum delivery_state state;
    bool is_drift; /* the problem is only that a table's columns have changed */
};

struct keeper_setup {
    enum keeper_role role;
    const char *source;      /* the directory; for a mount, before it is covered */
    const char *destination; /* a path or a URL */
    struct config *config;   /* checkpointLocation is --state. Reader and schema options are the caller's to check */
    bool on_request;         /* for a verb on a stopped source: lists, loads and cleans only what an action asks for */
    bool dry_run; /* with `on_request`, for keeper_rehearse: works on copies of the ledger and the private folder */

    /* For each commit and each new problem, which the keeper has logged already. It is called with the keeper locked:
     * copy what is needed and return. */
    void (*on_event)(void *context, const struct keeper_event *event);
    void *event_context;

    /* The mount is there already, and its last keeper has ended. Nobody serves it until keeper_open has returned, so
     * that must be quick and must not use a path within the source. `source_fd` is the directory underneath. */
    bool takes_over;
    int source_fd;
};

/* Checks the settings, takes the locks (-EBUSY: another process serves this source) and opens the ledger. Starts no
 * thread or process, and reads no table. SQLite's locks do not survive a fork: become a daemon first. */
MUST_CHECK int keeper_open(const struct keeper_setup *setup, struct keeper **keeper, struct error *err);
/* Starts listing, loading and cleaning up in the background. */
void keeper_start(struct keeper *keeper);
/* Finishes a commit in flight, abandons other work and ends the threads; waits and actions return -ECANCELED.
 * File events are still recorded afterwards. */
void keeper_stop(struct keeper *keeper);
/* Stops it if need be. No other thread may still be using it. */
void keeper_close(struct keeper *keeper);

/* A feed that the ledger has. */
struct known_feed {
    const char *path; /* of its latest delivery, or NULL */
    const char *location, *options;
    bool was_reset; /* an operator has accepted its table as it is */
};

struct settings_trial {
    size_t feed_count;
    const struct known_feed *feeds;
    bool only_changes;               /* leaves out a feed that keeps its table and its options */
    int64_t patience;                /* with each table */
    void (*progress)(void *context); /* called before each table; may be NULL */
    void *context;
};

/* ERR_SETTING if the setup's configuration is bad, or would pause a table. Otherwise returns how many tables could not
 * be tried, with the first reason in `err`. The setup's `source` may be NULL. Another keeper may be serving it. */
MUST_CHECK int keeper_try_settings(const struct keeper_setup *setup, const struct settings_trial *trial,
                                   struct error *err);
/* For `status`: why the settings on disk are not in force. NULL once they are. */
void keeper_note_rejection(struct keeper *keeper, const char *why);

/* For SIGHUP. After ERR_SETTING the old configuration stays in force. */
MUST_CHECK int keeper_reconfigure(struct keeper *keeper, struct config *config, struct error *err);
/* The configuration in force. The caller unrefs it. */
struct config *keeper_config(struct keeper *keeper);

/* Constant while it is open. Paths are absolute. */
const char *keeper_source(const struct keeper *keeper);
const char *keeper_state_directory(const struct keeper *keeper);
int keeper_source_fd(const struct keeper *keeper); /* the directory underneath the mount */

struct keeper_status {
    bool listing;
    int64_t listed_files;                         /* by the current or the last listing */
    int64_t open_files;                           /* for writing, through the mount */
    int64_t outstanding_files, outstanding_bytes; /* waiting, ready or loading */
    int64_t loading_files, loading_bytes;
    int64_t read_bytes;    /* of `loading_bytes` */
    int64_t rebuild_bytes; /* that rebuilds have yet to read */
    /* Since the keeper was opened. `done` files have come to rest, in whatever state. */
    int64_t done_files, done_bytes, commits, loaded_files, duplicate_files, rows, rescued_rows, corrupt_rows;
    int64_t dropped_rows, cleaned_files, worker_restarts;
    char ledger_problem[256]; /* why the ledger cannot be written, or empty */
};

void keeper_status(struct keeper *keeper, struct keeper_status *status);
/* How long the backlog of that table has not moved, if that is longer than its `trigger` explains; else 0. */
int64_t keeper_stalled_for(struct keeper *keeper, int64_t number);
/* How long the next of its ready files has waited, if that is longer than its `trigger` explains; else 0. */
int64_t keeper_behind_by(struct keeper *keeper, int64_t number);
/* As ledger_take_changes. No change comes between that and `meanwhile`, in which a report can take its snapshot. */
GArray *keeper_take_changes(struct keeper *keeper, void (*meanwhile)(void *context), void *context);
bool keeper_is_marker(struct keeper *keeper, const char *path);
/* If space is low, drops withdrawn versions from the spool, the oldest first. False if the spool is empty. */
bool keeper_relieve_spool(struct keeper *keeper);
/* A file that was opened a moment ago is known only in memory. This records each as `writing`: call it before a report.
 */
void keeper_record_open_files(struct keeper *keeper);

/* Called about ten times a second during a long call, without the lock. False ends the call with -ECANCELED. */
typedef bool keeper_progress(void *context, const struct keeper_status *status);

/* Returns once the first listing has ended, each file closed before the call is at rest or lacks its marker, and the
 * clean-up that is due has been tried. `timeout` is -1 for none. -ETIMEDOUT; or the problem of a table that is paused,
 * or under KEEPER_LOAD keeps failing. */
MUST_CHECK int keeper_wait(struct keeper *keeper, int64_t timeout, keeper_progress *progress, void *context,
                           struct error *err);

/* The state directory that last served `source`, without opening it: `stated` (--state) unless that is NULL.
 * -ENOENT if there is none. The ledger is LEDGER_FILE in it (state/ledger/schema.h). The caller frees it. */
MUST_CHECK int keeper_find_state(const char *source, const char *stated, char **directory, struct error *err);
