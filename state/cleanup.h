/* Moving or deleting the files that are in their table. */
#pragma once

#include "state/delivery.h"

/* Whether its file is to be cleaned up, now or later. */
bool cleanup_is_wanted(const struct feed *feed, const struct delivery *delivery);
/* For a delivery that has been committed: puts it on the agenda if its file is to be cleaned up, or takes it off.
 * The caller stores it. */
bool cleanup_arm(struct keeper *keeper, struct delivery *delivery);
/* Finishes, or undoes, a delete that a crash cut short. */
void cleanup_resume(struct keeper *keeper);
