/* Chooses the rows of the deliveries that a batch takes out. */
#pragma once

#include "ingest/delta/change/removal.h"

/* For the batch's OUTCOME_REMOVED entries; NULL if it has none. The batch must outlive it. */
struct row_retraction *retraction_new(struct delta_table *table, const struct delta_batch *batch);
void retraction_free(struct row_retraction *retraction);
struct chooser retraction_chooser(struct row_retraction *retraction);

/* Takes the chooser's notes. ERR_DELETED_ROWS if the batch would undo a deletion or an update. */
MUST_CHECK int retraction_check_deleted(const struct row_retraction *retraction, const GArray *notes,
                                        struct error *err);
