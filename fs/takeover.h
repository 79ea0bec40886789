/* Carrying on where the last keeper stopped or died. */
#pragma once

#include "fs/zone.h"

/* Before any other thread serves, and before the keeper starts. Takes from `kept` the descriptors of open handles. */
void takeover_run(struct zone *zone, GHashTable *kept);
