/* Deletes the rows that a condition picks, and every copy of them in the table's folder. The steps go in this order.
 * After a crash at any point the table is as it was or lacks all of those rows, and a new erasure finishes the work. */
#pragma once

#include "ingest/delta/inspect.h"

/* A delivery that brought some of the rows. Any part may be empty. */
struct erased_delivery {
    char *id, *path, *source;
};

struct erasure_report {
    int64_t rows, files_rewritten;
    GPtrArray *copies;      /* char *: the keys of files that hold such rows and are no longer the table's data */
    GPtrArray *strangers;   /* char *: those of other files in its folder that may hold them, which stay */
    GPtrArray *deliveries;  /* struct erased_delivery, by source and path */
    GPtrArray *bad_records; /* char *: the places under badRecordsPath that may hold such rows, which stay */
};

struct erasure;

/* With `dry_run` the steps fill in the same report and change nothing. The condition must outlive the erasure.
 * ERR_SETTING: it is a bad one. */
MUST_CHECK int erasure_new(struct delta_table *table, const char *condition, bool dry_run,
                           const struct delta_progress *progress, struct erasure **erasure, struct error *err);
void erasure_free(struct erasure *erasure);
typedef struct erasure Erasure;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Erasure, erasure_free)
const struct erasure_report *erasure_report(const struct erasure *erasure);

/* Takes the rows out in one commit, and finds their copies. */
MUST_CHECK int erasure_remove_rows(struct erasure *erasure, struct error *err);
/* Deletes the copies, and what the log tells of their values. */
MUST_CHECK int erasure_delete_copies(struct erasure *erasure, struct error *err);
