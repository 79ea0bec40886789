/* The table is the truth, and the ledger follows it: a sync replays the manifests that the ledger lacks.
 *
 * R1. The entries of another table never get into the ledger: its id is checked first.
 * R2. The worker commits only while the other shards' commits are as the last sync saw them. So two shards that own one
 *     path never both load the same bytes of it, even if they run at once. */
#pragma once

#include "state/core/tables.h"
#include "state/core/task.h"

/* Makes the ledger agree with the table, or pauses the table. */
struct task *sync_task(struct core *core, struct table *table);
