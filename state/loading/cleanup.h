/* Moving or deleting the files that are in their table.
 *
 * K1. A file is taken only after its table was seen, since that file's commit, to have all that the ledger says, in
 *     commits that are still landfs's own.
 * K2. It is taken only if it is exactly as it was loaded, and open for writing nowhere: see struct removal.
 * K3. It is deleted only if every record of it is in the table. */
#pragma once

#include "state/core/deliveries.h"
#include "state/core/task.h"

/* The task of a feed whose clean-up is due; otherwise NULL, after it has said when to ask again. */
struct task *cleanup_next_task(struct core *core);
/* A crash has left a file that was about to be deleted in the spool. Returns the path that it goes back to, to be
 * cleaned up again once the table has been looked at; "" if it can go; or NULL if that cannot be told. */
const char *core_doomed_file(struct core *core, const char *id);
