/* What a worker makes of one file. It measures as ingest/load/compare.c does, and the real rule decides. */
#pragma once

#include "tests/sim/tables.h"

/* Adds the entry of `job->inputs[entries->len]`, whose bytes are those of `file`. That is NULL if it is gone. */
void worker_read(const struct job *job, const struct inode *file, GArray *entries);
/* Gets at the bytes of a file that is no part. If it cannot, `outcome` says why. */
bool worker_take_bytes(const struct job_input *input, const struct inode *file, struct bytes *stored,
                       struct bytes *content, struct outcome *outcome);
