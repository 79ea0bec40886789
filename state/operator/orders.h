/* What operators ask for of single files. */
#pragma once

#include "state/actions.h"
#include "state/operator/waits.h"

/* Checks all the files first, and then acts. Adds to `awaited` the numbers of the deliveries that are to be loaded or,
 * for a retraction, of the loads whose rows are to go. */
MUST_CHECK int core_order(struct core *core, enum action_kind kind, const char *const *files, size_t count,
                          const struct request *request, GArray *awaited, struct error *err);
/* The same, and waits for what follows. See keeper_act. */
MUST_CHECK int core_act(struct core *core, enum action_kind kind, const char *const *files, size_t count,
                        const struct request *request, struct wait *wait, struct error *err);
/* Finds the latest delivery of a file, or else of its path. */
bool core_knows_file(struct core *core, const struct found_file *file, struct delivery *last);
/* Marks a file as loaded by another tool, if it has not loaded. Returns whether it would. */
bool core_adopt(struct core *core, const struct found_file *file, const struct request *request);
