/* Maintenance on request. Both refresh the table first, and are safe beside any other writer. */
#pragma once

#include "ingest/delta/inspect.h"

struct delta_upkeep {
    bool dry_run; /* fill in the same figures and change nothing */
    struct delta_progress progress;
    /* Called, if set, for each file that is replaced or deleted, or would be. */
    void (*file)(void *context, const char *key, int64_t size);
    void *context;
    /* Filled in. A dry run leaves `bytes_added` 0. */
    int64_t files_removed, bytes_removed, files_added, bytes_added;
    int64_t files_moved; /* optimize: copied to a path that every engine spells alike */
    int64_t retention;   /* vacuum: how long the table keeps a replaced file (delta.deletedFileRetentionDuration) */
};

/* Moves files whose paths are not portable, merges each partition's small files, then writes a checkpoint. */
MUST_CHECK int delta_optimize(struct delta_table *table, struct delta_upkeep *upkeep, struct error *err);
/* Deletes data files that were replaced longer ago than the retention, those that a crash left uncommitted, and
 * expired log entries. */
MUST_CHECK int delta_vacuum(struct delta_table *table, struct delta_upkeep *upkeep, struct error *err);
