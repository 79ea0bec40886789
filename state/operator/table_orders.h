/* What operators ask for of whole tables. With no name, any table is meant. */
#pragma once

#include "state/loading/rebuild.h"
#include "state/operator/waits.h"

/* See keeper_rebuild and keeper_reset. */
MUST_CHECK int core_rebuild(struct core *core, const char *name, struct rebuild *rebuild, struct wait *wait,
                            struct error *err);
MUST_CHECK int core_reset(struct core *core, const char *name, const struct request *request, struct wait *wait,
                          struct error *err);
