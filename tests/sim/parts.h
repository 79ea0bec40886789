/* Under `has_parts`, the records of every .jsonl file are of two types, by their values, and each type is a part. */
#pragma once

#include "base/job.h"
#include "tests/sim/disk.h"

/* The sections of the settings. */
const char *parts_sections(void);
/* Of decompressed bytes; all of them if `part` is NULL. */
struct bytes bytes_of_part(const struct bytes *content, const char *part);
/* Adds the outcome of the job's next input, and its parts, to the reply. `file` is NULL if it is gone. */
void worker_split(const struct job *job, const struct inode *file, struct reply *reply, struct arena *arena);
