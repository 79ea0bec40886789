/* Loading all of a table's deliveries again, in place of its rows and schema.
 *
 * U1. The deliveries keep their ids, so their order and their history stay. The manifest states their rows anew.
 * U2. Nothing is written to the ledger before the one commit, and a replay completes what follows it.
 * U3. A file counts only if its content has the hash that was loaded. */
#pragma once

#include "state/actions.h"
#include "state/core/tables.h"
#include "state/core/task.h"

/* An operator's request. It must last until it is done, or the table has let go of it. */
struct rebuild {
    const struct request *request;
    const struct config *config; /* today's settings */
    bool is_cancelled, has_begun, is_done;
    int obstacles; /* files that stood in the way, each of which was reported */
    int code;
    struct error error;
};

/* For the table's `rebuild`. */
struct task *rebuild_task(struct core *core, struct table *table);
