/* What writeMode=snapshot and merge ask of the keeper. The rows that stay are the worker's affair; these decide them.
 *
 * Order: a file that was written wholly after a load was committed outranks that load.
 * A snapshot loads whole and alone, is a duplicate only of the current one, and never loads twice as the same file. */
#pragma once

#include "tests/sim/tables.h"

/* As the worker does, for an entry that it has accepted. */
void write_mode_decide(const struct job_input *input, struct entry *entry);
void write_mode_will_commit(const struct sim_table *table, const struct job *job, size_t count,
                            const struct entry *entry);
