/* writeMode=merge: of all rows with one key, in the batch and in the table, only the last stays. */
#pragma once

#include "ingest/delta/change/removal.h"

/* The batch must have data files, and outlive it. */
struct merge *merge_new(struct delta_table *table, const struct delta_batch *batch);
/* `discard` is as in removal_free. */
void merge_free(struct merge *merge, bool discard);

/* Reads the batch's keys, the first time. */
MUST_CHECK int merge_prepare(struct merge *merge, struct error *err);
/* Chooses the table's rows that the batch displaces. */
struct chooser merge_chooser(struct merge *merge);
/* Takes the chooser's notes, and adds to `files` the data files that hold the batch's rows which stay. */
MUST_CHECK int merge_surviving_files(struct merge *merge, const GArray *notes, GPtrArray *files, struct error *err);
/* After the commit: deletes the batch's data files that it does not name. */
void merge_delete_unused(const struct merge *merge);

/* Appends the actions that leave one row for each key that any file written since `since` has. It writes data files
 * for them, which it leaves to vacuum if they are not committed. */
MUST_CHECK int merge_append_repair(struct delta_table *table, int64_t since, struct buf *actions, struct error *err);
