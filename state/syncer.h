/* The syncs that producers must not wait for: the ledger's checkpoints, and closed files that stay unloaded. */
#pragma once

#include "state/core.h"

bool syncer_should_checkpoint(const struct keeper *keeper);
void syncer_note_closed(struct keeper *keeper, int64_t number);
/* Puts on disk the closed files that are not in a table yet. Lets go of the lock meanwhile. */
bool syncer_sync_files(struct keeper *keeper);
