/* Performing the steps of the core's tasks (core/task.h). These let go of the lock while they wait. */
#pragma once

#include "state/daemon/shell.h"
#include "state/source/walk.h"

bool step_needs_worker(const struct keeper *keeper, const struct task *task);
/* Returns the code for the task's `result`. */
int step_perform(struct keeper *keeper, struct task *task, struct worker_link *worker);

/* Gives `take` the files of the source that are this shard's, a slice at a time and with the lock held. */
MUST_CHECK int list_source(struct keeper *keeper, file_taker *take, void *context, struct error *err);
/* The same for one folder of a directory, whose path is as in walk.h. */
MUST_CHECK int list_folder(struct keeper *keeper, const char *folder, file_taker *take, void *context,
                           struct error *err);
/* Runs a job outside any task, on a worker of its own. The listener is called without the lock. */
MUST_CHECK int run_job_aside(struct keeper *keeper, const struct job *job, job_listener *listen, void *context,
                             struct error *err);
