/* The jobs of `landfs run`. A writer belongs to the job of its nearest ancestor that began one. */
#pragma once

#include "fs/zone.h"

struct jobs;
struct job;

struct jobs *jobs_new(void);
void jobs_free(struct jobs *jobs);

/* The keeper's number for the job of a thread, or 0. */
int64_t jobs_find(struct jobs *jobs, pid_t thread);
/* `failure` is NULL if it succeeded. Frees the job. */
void jobs_end(struct zone *zone, struct job *job, const char *failure);
