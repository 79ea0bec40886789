/* Holds the nameless files in which workers have left the parts of containers (ingest/load/containers.h), for as long
 * as one of those parts is ready. Losing one costs only time. All of these need the lock. */
#pragma once

#include "state/daemon/shell.h"

/* Takes the descriptor, which is of this JOB_SPLIT. */
void unpacked_files_add(struct keeper *keeper, const struct job *job, int fd);
/* A descriptor for the caller to close, or -errno. */
int unpacked_files_open(const struct keeper *keeper, int64_t container);
/* Closes those that are of no more use. */
void unpacked_files_review(struct keeper *keeper);
void unpacked_files_clear(struct keeper *keeper);
