/* The task that acts when a time has come. */
#pragma once

#include "state/core/task.h"

/* Settled files become ready, and open ones are shown and tailed. */
struct task *timers_task(struct core *core, const struct task_type *type);
