/* The jobs of `landfs run`. A writer belongs to the job of its nearest ancestor that began one. A job is known by the
 * open directory through which it began. */
#pragma once

#include "fs/zone.h"

struct jobs;

/* Tells the keeper of the jobs that the last one left. */
struct jobs *jobs_new(struct shared *shared, struct keeper *keeper);
void jobs_free(struct jobs *jobs);

/* The keeper's number for the job of a thread, or 0. */
int64_t jobs_find(struct jobs *jobs, pid_t thread);
/* -EBUSY if that handle has a job already. */
MUST_CHECK int jobs_begin(struct zone *zone, uint64_t handle, pid_t thread, const char *command);
/* `failure` is NULL if it succeeded. False if that handle has no job. */
bool jobs_end(struct zone *zone, uint64_t handle, const char *failure);
