/* One source's manifests in the table's store. Each names the one before it, and only those that can be reached from
 * the table's txn count. */
#pragma once

#include "ingest/delta/log/log.h"
#include "ingest/delta/manifest/manifest.h"

/* Durable with the next commit. -ESTALE if the batch number has been used. */
MUST_CHECK int manifest_log_stage(struct delta_table *table, const char *source_id, const struct manifest *manifest,
                                  const struct outcome *entries, size_t count, struct error *err);

struct manifest_log;
struct manifest_log *manifest_log_open(struct delta_table *table, const char *source_id);
void manifest_log_close(struct manifest_log *chain);
typedef struct manifest_log Chain;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chain, manifest_log_close)

/* `*manifest` is valid until the next call. */
MUST_CHECK int manifest_log_find(struct manifest_log *chain, int64_t batch, const struct manifest **manifest,
                                 struct error *err);
/* The last batch that counts, or 0: the txn's, unless a RESTORE has undone it. Call history_trace first. */
MUST_CHECK int manifest_log_last_batch(struct manifest_log *chain, int64_t *batch, struct error *err);
/* Joins the manifests into fewer files, if there are enough of them. */
MUST_CHECK int manifest_log_compact(struct manifest_log *chain, struct error *err);
