/* The `protocol` and `metaData` that a batch needs, against the table as it is at that moment. */
#pragma once

#include "ingest/delta/log/log.h"

/* Whether the table has only the stand-in schema that it gets when its first batch has no rows. */
bool schema_is_placeholder(const struct snapshot *snapshot);

/* The member `schemaString` of such a table's `metaData`. */
void evolve_append_placeholder(struct buf *actions);
/* Gives the table another one's schema and partition columns, whatever its own were. */
void evolve_append_replacement(const struct snapshot *snapshot, const struct delta_batch *batch,
                               const struct snapshot *other, struct buf *actions);

/* Appends nothing if the table already has all of the batch's schema. -ESTALE if the batch's files do not fit it.
 * `as_planned`: the table's schema is still the one that the batch was planned from. */
MUST_CHECK int evolve_append_actions(const struct snapshot *snapshot, const struct delta_batch *batch, bool as_planned,
                                     struct buf *actions, struct error *err);
