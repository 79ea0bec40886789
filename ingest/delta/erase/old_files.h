/* The data files in a table's folder that are not live: replaced ones, change data, and what a crash left. */
#pragma once

#include "ingest/delta/log/log.h"

/* The keys of all that may be data files, each to its struct object_info. The caller unrefs it. */
MUST_CHECK int list_data_files(struct delta_table *table, GHashTable **listed, struct error *err);

struct old_file {
    struct live_file file; /* first, so that an old file is read as a live one; `partition` is NULL if unknown */
    bool is_ours;          /* it is the table's, and no commit can come to name it */
};

/* Gives struct old_file. `earlier` was listed before the erasure's commit. A file that is
 * newer than that, and that no commit names, belongs to a later load and is left out. */
MUST_CHECK int find_old_files(struct delta_table *table, GHashTable *earlier, const struct delta_progress *progress,
                              GPtrArray **files, struct error *err);

typedef int commit_visitor(void *context, const char *key, char **lines, struct error *err);
/* Every commit that the log still has, up to the table's version, the oldest first. */
MUST_CHECK int each_commit(struct delta_table *table, commit_visitor *visit, void *context,
                           const struct delta_progress *progress, struct error *err);
/* The `add`, `remove` or `cdc` among a line's actions; NULL if there is none. */
const struct json_member *file_action_of(struct json_members actions);
