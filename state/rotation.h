/* Files that rotation, or a compressor, makes of files whose lines are in the table already. */
#pragma once

#include "state/delivery.h"

/* For a new file. One that is being made through the mount from a log that is tailed will be ignored, since the mount
 * sees to every line of the log itself. */
void rotation_note_copy(struct keeper *keeper, struct delivery *copy);
/* Whether a file is named as a copy of one that has since been removed or changed. */
bool rotation_find_original(struct keeper *keeper, const struct delivery *copy, struct delivery *original);
/* Before a batch: has such a copy compared with that file, so that only lines that it alone has are loaded. */
void rotation_match(struct keeper *keeper, struct delivery *copy);
