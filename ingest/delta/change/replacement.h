/* The files that a batch's commit adds and removes, when it does more than append. */
#pragma once

#include "ingest/delta/log/log.h"

/* NULL for a batch that only appends. The batch must outlive it. */
struct replacement *replacement_new(struct delta_table *table, const struct delta_batch *batch);
/* `result` is that of the commit. It deletes the files that are certain to be in none. */
void replacement_finish(struct replacement *replacement, int result);

void replacement_begin_commit(const struct replacement *replacement, struct buf *actions);
/* For the table as it now is, which must track its files. It may be called again after a lost race. */
MUST_CHECK int replacement_append_actions(struct replacement *replacement, struct buf *actions, struct error *err);
