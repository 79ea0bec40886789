/* Files that say that another file is finished. */
#pragma once

#include "state/core/deliveries.h"

/* What the delivery is still waiting for, or NULL: it then holds what its marker says. */
const char *marker_lacking(struct core *core, const struct route *route, struct delivery *delivery);
/* The marker that served this delivery alone and has not been written since, or NULL. */
const char *marker_spent_by(struct core *core, const struct route *route, const struct delivery *delivery,
                            struct file_stat *file);
/* A walk through the pending deliveries that a marker may serve. Start with a zeroed delivery. */
bool marker_next_served(struct core *core, const struct route *route, const char *marker, struct delivery *delivery);
