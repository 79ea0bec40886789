/* The tasks that act when a time has come, and after a folder was renamed. */
#pragma once

#include "state/core/task.h"

/* Settled files become ready, and open ones are shown and tailed. */
struct task *timers_task(struct core *core, const struct task_type *type);
struct task *moves_task(struct core *core, const struct task_type *type);
