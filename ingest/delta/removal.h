/* Takes the rows of some deliveries out of the table, by rewriting the files that hold them. */
#pragma once

#include "ingest/delta/log.h"

struct removal;

/* For the batch's OUTCOME_REMOVED entries; NULL if it has none. The batch must outlive it. */
struct removal *removal_new(struct delta_table *table, const struct delta_batch *batch);
/* `discard`: it is certain that nothing was committed, so the files that it wrote can go. */
void removal_free(struct removal *removal, bool discard);

/* Appends the removes and adds for the table as it now is, which must track its files. Called again after a lost race,
 * it reads only the files that are new: a compaction may have moved the rows there. */
MUST_CHECK int removal_append_actions(struct removal *removal, struct buf *actions, struct error *err);
