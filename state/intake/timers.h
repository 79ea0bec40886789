/* The task that acts when a time has come. */
#pragma once

#include "state/core/task.h"

/* Settled files become ready, and open ones are shown and tailed. */
int timers_run(struct core *core, struct task *task);
