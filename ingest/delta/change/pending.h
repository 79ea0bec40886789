/* Reading the data files of a batch that is not committed yet, in the way that a table's own are read. */
#pragma once

#include "ingest/delta/log/log.h"

/* The table with the columns that the batch gives it. It borrows from both, until the table's next refresh. */
struct delta_table table_as_planned(const struct delta_table *table, const struct delta_batch *batch);

struct pending_files {
    struct snapshot owner;
    GPtrArray *files; /* struct live_file, in the batch's order */
};

/* Clear it even after a failure. */
MUST_CHECK int pending_files_init(struct pending_files *pending, const struct delta_batch *batch, struct error *err);
/* A zeroed one is valid. */
void pending_files_clear(struct pending_files *pending);
#define AUTO_PENDING_FILES __attribute__((cleanup(pending_files_clear))) struct pending_files
