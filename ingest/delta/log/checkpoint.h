/* Checkpoints: the actions of a snapshot as the rows of a Parquet file. Every form is read. Only the classic one is
 * written, which a table with V2 checkpoints allows too. */
#pragma once

#include "ingest/delta/log/log.h"

/* Applies its actions to an empty snapshot. -ENOENT or ERR_DAMAGED if it is not whole. */
MUST_CHECK int checkpoint_read(struct store *store, const struct log_entry *entry, struct snapshot *snapshot,
                               struct error *err);
/* Both need a snapshot that tracks its files. */
MUST_CHECK int checkpoint_encode(struct snapshot *snapshot, struct buf *out, int64_t *rows, struct error *err);
MUST_CHECK int checkpoint_write(struct delta_table *table, struct error *err);
