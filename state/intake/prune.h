/* Forgets the deliveries that are older than maxFileAge, where that cannot make a file load again. */
#pragma once

#include "state/core/task.h"

/* Does nothing unless it is due. `*last` is when it last was. It must follow a whole listing, or a file may only seem
 * gone. */
MUST_CHECK int prune(struct core *core, struct task *task, int64_t *last);
