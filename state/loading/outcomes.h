/* Writing down what a worker, or a table's manifest, says of deliveries and of the table. */
#pragma once

#include "state/core/deliveries.h"

/* Its rows are in the table: `outcome` has the version and the time. Adds it to `figures`. */
void outcome_commit(struct core *core, struct delivery *delivery, const struct outcome *outcome,
                    struct commit_figures *figures);
/* Of two entries for one load, the later counts: a rebuild has read it again. Saves it. */
void outcome_restate(struct core *core, struct delivery *load, const struct outcome *entry);
/* It was only the load `seen` again, which gets its file back; or, if that is 0, it held nothing. */
void outcome_void(struct core *core, struct delivery *delivery, int64_t seen);
/* The worker added no rows, and says why. `path` is the name that it was given. */
void outcome_refuse(struct core *core, struct delivery *delivery, const struct outcome *outcome, const char *path);
/* Its rows were taken out. */
void outcome_remove(struct core *core, int64_t number, const char *reason);

/* The ledger has all that the table's manifests say, up to this state. */
void outcome_settle_table(struct core *core, struct table *table, const struct table_state *state, bool by_commit);
void outcome_announce_commit(struct core *core, const struct table *table, const struct commit_figures *figures);
/* Reports, or with NULL clears, a failure to keep a catalog current. `*failed` says whether it was failing. */
void outcome_note_catalog(struct core *core, struct table *table, bool *failed, const char *problem);
/* A task that synced or loaded the table has ended. `is_proof`: if it went well, the table is well. */
void outcome_end_task(struct core *core, struct table *table, bool is_proof, int code, const struct error *err);

/* Whether a file of this table was released without a final line end, so that its files need none. */
bool table_waives_line_end(struct core *core, const struct table *table);
/* The number of the delivery whose rows are all that the table has, or of its latest duplicate. 0 if there is none. */
int64_t table_snapshot(struct core *core, const struct table *table);
