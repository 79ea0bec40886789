/* Files that rotation, or a compressor, makes of files whose lines are in the table already. */
#pragma once

#include "state/delivery.h"

/* For a new file. One that is being made through the mount from a log that is tailed will be ignored, since the mount
 * sees to every line of the log itself. */
void rotation_note_copy(struct keeper *keeper, struct delivery *copy);
/* Whether the ledger knows a file that this one is named as a copy of. */
bool rotation_may_be_copy(struct keeper *keeper, const char *path);
/* The loads of its table that a file may be a copy of, by its name, since their bytes are no longer where they were.
 * They go into `input`, with their strings in `arena`. False if one is still owed, and has to go first. */
bool rotation_find_originals(struct keeper *keeper, const struct delivery *copy, struct job_input *input,
                             struct arena *arena);
