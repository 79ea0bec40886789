/* Tells operators when a feed's columns change. */
#pragma once

#include "state/core/tables.h"

/* For a commit that the ledger has yet to count. `drift` is the worker's. */
void drift_announce(struct core *core, const struct table *table, const char *const drift[static DRIFT_KIND_COUNT],
                    int64_t time);
