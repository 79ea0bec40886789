/* The threads that run the core's tasks, and the workers that they use.
 *
 * One idle thread at a time, the leader, asks the core for a task. When it gets one, it has another thread take its
 * place, and runs that task to its end. So a task that hangs holds up no other. */
#pragma once

#include "state/daemon/shell.h"

struct runner *runner_new(void);
void runner_free(struct runner *runner);
void runner_start(struct keeper *keeper);
/* Returns once every task, worker and thread has ended. */
void runner_stop(struct keeper *keeper);
/* After each event: wakes the leader if a task may now be due sooner. */
void runner_notice(struct keeper *keeper);

/* See `perform` in core/world.h. */
void runner_perform(void *context, struct task *task);
/* One that has no process yet. */
struct worker_link worker_link_of(const struct keeper *keeper);
