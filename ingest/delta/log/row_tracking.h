/* Row tracking gives every row an id and the version that wrote it. Both follow from its `add`, until the row is
 * copied: then they are stored in two hidden columns. */
#pragma once

#include "ingest/column/column.h"
#include "ingest/delta/log/snapshot.h"

/* Gives fresh ids to the adds of a commit that have none, and moves the table's high water mark past them. */
MUST_CHECK int row_tracking_assign(const struct snapshot *snapshot, struct buf *actions, struct error *err);

/* Appends the hidden columns to the schema of a data file, if rows that are copied must keep their ids. */
void row_tracking_add_columns(const struct snapshot *snapshot, struct field *stored);
/* If `schema` has the hidden columns: `rows`, which start at that row of `file`, with every value of them filled in. */
const struct column *row_tracking_fill(const struct snapshot *snapshot, const struct live_file *file,
                                       const struct field *schema, const struct column *rows, int64_t first_row,
                                       struct arena *arena);
