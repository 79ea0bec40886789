/* All that the core can ask of the outside. The daemon answers from the machine, and the simulator from memory. Only a
 * task may wait for an answer (task.h). */
#pragma once

#include "base/buf.h"
#include "base/shard.h"
#include "state/keeper.h"
#include "state/model/file_stat.h"

/* Both in microseconds. The wall clock may step either way. */
struct moment {
    int64_t wall, monotonic;
};

struct task;

enum writers { WRITERS_NONE, WRITERS_SOME, WRITERS_UNKNOWN };

/* A path is relative to the source, or absolute for an archived file. A bucket answers -ENOSYS. */
struct world {
    /* Follows no link. Returns 0 or -errno. */
    int (*look)(void *context, const char *path, struct file_stat *file);
    /* Appends up to `size` bytes. Returns 0 or -errno. */
    int (*read)(void *context, const char *path, int64_t offset, size_t size, struct buf *bytes);
    /* Whether any process has it open for writing. */
    enum writers (*writers)(void *context, const char *path);
    /* The journal's blocks are allotted, so this works on a full disk. Returns 0 or -errno. */
    int (*write_journal)(void *context, size_t offset, struct span bytes);
    /* False if another claimant came first, even before the ledger was lost. */
    bool (*claim)(void *context, const char *thing, const char *claimant);
    /* Keeps the path of one of a table's files where it outlasts the ledger. */
    void (*note_table)(void *context, const char *table, const char *path);
    /* Those paths. The caller frees them. */
    char **(*noted_paths)(void *context);
    /* The id that this host took for a table on parting from a clone, or NULL. The caller frees it. */
    char *(*source_id_for)(void *context, const char *table);
    void (*announce)(void *context, const struct keeper_event *event);
    /* Performs the task's step, fills in its `result`, and begins an event. */
    void (*perform)(void *context, struct task *task);
    void *context;
};

/* What the core is told at its start. The strings outlive it. */
struct core_setup {
    enum keeper_role role;
    bool on_request, dry_run;
    bool is_bucket;
    bool has_caches;              /* a mount must be told of files that change behind its back */
    bool is_watched;              /* every change to the directory is heard of, with no mount */
    bool worker_lacks_leases;     /* it runs as another user, so it cannot tell whether a file is open */
    bool worker_is_confined_root; /* it can tell that only of root's files */
    const char *source, *label, *source_id, *destination, *state_directory;
    struct shard shard;
    int64_t first_start;
    int64_t source_born; /* the directory is no older; if it was copied, that is when. 0 if unknown */
    int slice;           /* see core_slice; 0 for the usual */
    uint32_t seed;       /* tells this run from others */
};
