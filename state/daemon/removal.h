/* Taking a file out of the source, for clean-up.
 *
 * M1. It is taken by a rename, under the lock that producers' opens take, and only if it is exactly as it was loaded.
 * M2. It is looked at again under its new name, and put back if it changed, since not every writer uses the mount.
 * M3. Across filesystems, the copy is durable before the original goes. */
#pragma once

#include "state/daemon/shell.h"

bool removal_needs_worker(const struct keeper *keeper, const struct removal *removal);
/* STEP_TAKE. It lets go of the lock while it copies. */
int removal_perform(struct keeper *keeper, struct task *task, struct worker_link *worker);
/* Deals with a doomed file that a crash left in the spool. */
void removal_resume(struct keeper *keeper, const char *name);
