/* Asks a worker for the parts of the containers that are ready, and makes a delivery of each part.
 *
 * P3. Containers are split in order of number, so the parts of a path's versions are numbered in that order too. */
#pragma once

#include "state/core/deliveries.h"
#include "state/core/task.h"

/* NULL if none is due. */
struct task *split_next_task(struct core *core);
/* Why a single run should stop waiting for containers; or 0. */
MUST_CHECK int split_problem(const struct core *core, struct error *err);
