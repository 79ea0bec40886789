/* The thread for what no request prompts: it shows the holder that the keeper works, deposits handles that stay open,
 * and looks for mappings that have ended and disks that have filled. */
#pragma once

#include "fs/zone.h"

struct tender;

struct tender *tender_start(struct zone *zone);
/* Stops the thread, and frees `tender`. */
void tender_stop(struct tender *tender);
