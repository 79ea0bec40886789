/* Writing down what a table's commit, or its manifest, says of deliveries. */
#pragma once

#include "state/delivery.h"

/* Whether this outcome shows that the delivery was only its earlier version, seen again. */
bool outcome_is_void(const struct delivery *delivery, const struct outcome *outcome);
/* Forgets it, and gives the file back to the earlier version. */
void outcome_void(struct keeper *keeper, struct delivery *delivery);

/* Its rows are in the table: `outcome` has the version and the time. Adds it to `figures`. */
void outcome_commit(struct keeper *keeper, struct delivery *delivery, const struct outcome *outcome,
                    struct commit_figures *figures);
/* The worker added no rows, and says why. `path` is the name that it was given. */
void outcome_refuse(struct keeper *keeper, struct delivery *delivery, const struct outcome *outcome, const char *path);
/* Its rows were taken out. */
void outcome_remove(struct keeper *keeper, int64_t number, const char *reason);

/* The ledger has all that the table's manifests say, up to this state. False if it could not be written. */
bool outcome_settle_table(struct keeper *keeper, struct target *target, const struct table_state *table,
                          bool by_commit);
/* Of the ledger's note that a table's files need no final line end. */
const char *outcome_waiver_key(struct keeper *keeper, int64_t target);
