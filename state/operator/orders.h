/* What operators ask for: the events behind state/actions.h. */
#pragma once

#include "state/actions.h"
#include "state/loading/batch.h"
#include "state/loading/rebuild.h"
#include "state/operator/waits.h"

/* Checks all the files first, and then acts. Adds to `awaited` the numbers of the deliveries that are to be loaded or,
 * for a retraction, of the loads whose rows are to go. */
MUST_CHECK int core_order(struct core *core, enum action_kind kind, const char *const *files, size_t count,
                          const struct request *request, GArray *awaited, struct error *err);
/* Before a reload. A file that was moved to another table's folder first loses its rows in the old table: this adds the
 * numbers of those loads. Its mark stays until the reload is ordered, so a crash in between remains a problem. */
MUST_CHECK int core_plan_moves(struct core *core, const char *const *files, size_t count, const struct request *request,
                               GArray *loads, struct error *err);
/* As the functions of waits.h: until one of those has come to rest. */
MUST_CHECK int wait_for_delivery(struct core *core, int64_t number, const struct wait *wait, struct error *err);

/* Moves those of `awaited` that are in this table to the retraction. False if there are none. */
bool core_plan_retraction(struct core *core, const struct table *table, const GArray *awaited,
                          struct retraction *retraction);
/* Hands it to the table when that is free, and waits until it is done. */
MUST_CHECK int wait_for_retraction(struct core *core, struct table *table, struct retraction *retraction,
                                   const struct wait *wait, struct error *err);
/* False while a task is using it. */
bool core_cancel_retraction(struct table *table, const struct retraction *retraction);

/* Accepts a paused table as it now is, once no task has it. */
int wait_to_reset(struct core *core, struct table *table);
/* Finds the latest delivery of a file, or else of its path. */
bool core_knows_file(struct core *core, const struct found_file *file, struct delivery *last);
/* Marks a file as loaded by another tool, if it has not loaded. Returns whether it would. */
bool core_adopt(struct core *core, const struct found_file *file, const struct request *request);

/* Hands the rebuild to the table, and waits for its end. */
MUST_CHECK int wait_for_rebuild(struct core *core, struct table *table, struct rebuild *rebuild,
                                const struct wait *wait, struct error *err);
/* False while the table is still working on it. */
bool core_cancel_rebuild(struct table *table, struct rebuild *rebuild);
