/* Keeps a delivery that is loaded again from bringing back rows that were erased, deleted or updated.
 *
 * Rows were deleted if the table has fewer of a delivery than it loaded. The count no longer tells once the rest are
 * retracted, or where later rows displace earlier ones. So an empty object in the table's folder says it too. */
#pragma once

#include "ingest/delta/change/edits.h"

/* What the table has of one delivery. */
struct held_rows {
    int64_t count;
    enum edit_verdict edit;
};

MUST_CHECK int deleted_rows_note(struct delta_table *table, const char *delivery_id, struct error *err);
/* After a commit that has given those deliveries all of their rows again. A failure only makes a later one ask. */
void deleted_rows_forget_restored(struct delta_table *table, const struct job *job);
/* There is one of `held` for each of the job's removals. With ERR_DELETED_ROWS, sets `*refused`. */
MUST_CHECK int deleted_rows_check(struct delta_table *table, const struct job *job, const struct held_rows *held,
                                  int64_t *refused, struct error *err);
