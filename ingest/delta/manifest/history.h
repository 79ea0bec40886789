/* Where a source's commits lie in the log, and whether a RESTORE has undone them. A RESTORE leaves the txn as it was,
 * so only the log's history tells. */
#pragma once

#include "ingest/delta/log/log.h"

/* Reads back from the checkpoint to the source's last commit, if the snapshot does not reach that far, and works out
 * where each RESTORE since then went. The two functions below rely on it. */
MUST_CHECK int history_trace(struct delta_table *table, const char *source_id, struct error *err);
bool history_rolled_back(const struct delta_table *table, const char *source_id);
/* For a source that is rolled back: the version that the table went back to, or -1 if that cannot be told. */
int64_t history_restored_version(const struct delta_table *table, const char *source_id);

/* Finds the commit of a batch that first tried `*version`, and sets that to its version, or to -1. */
MUST_CHECK int history_find_batch(struct delta_table *table, const char *source_id, int64_t batch, int64_t *version,
                                  struct error *err);
