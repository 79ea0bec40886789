/* Files of the change data feed. A commit that rewrites a data file needs them, or its unchanged rows would show as
 * deleted and inserted again. Readers then take all of that commit's changes from these files alone. */
#pragma once

#include "ingest/delta/data/rewrite.h"

#define CHANGE_DATA_FOLDER "_change_data/"

bool change_feed_is_on(const struct snapshot *snapshot);

/* One file in the making, whose rows all had the same kind of change. A zeroed one is valid. */
struct change_file {
    struct file_rewrite rewrite;
    struct field *schema;
    const char *change; /* "insert" or "delete" */
};

/* For rows of the schema `stored`, in the partition of `place`, which it takes. */
MUST_CHECK int change_file_begin(struct change_file *file, struct delta_table *table, const struct field *stored,
                                 struct data_file *place, const char *change, struct error *err);
/* A row_visitor. Finish with rewrite_finish. */
MUST_CHECK int change_file_append(void *file, const struct column *rows, struct error *err);
void change_file_clear(struct change_file *file);
#define AUTO_CHANGE_FILE __attribute__((cleanup(change_file_clear))) struct change_file

/* Copies a data file that is about to be added, and that was written with the schema `stored`, as inserts. */
MUST_CHECK int change_file_of_added(struct delta_table *table, const struct field *stored,
                                    const struct data_file *added, struct data_file **inserts, struct error *err);
void log_append_change(const struct data_file *file, struct buf *actions);
