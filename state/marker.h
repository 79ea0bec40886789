/* Files that say that another file is finished. */
#pragma once

#include "state/delivery.h"

/* What the delivery is still waiting for, or NULL: it then holds what its marker says. */
const char *marker_lacking(struct keeper *keeper, const struct route *route, struct delivery *delivery);
/* Looks again at the deliveries that this marker may serve. */
void marker_arrived(struct keeper *keeper, const char *path);
/* The marker that served this delivery alone and has not been written since, or NULL. */
const char *marker_spent_by(struct keeper *keeper, const struct route *route, const struct delivery *delivery,
                            struct facts *file);
