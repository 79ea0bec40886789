/* writeMode=snapshot: a file stands for the whole table. The keeper sends one at a time. */
#pragma once

#include "ingest/load/work.h"

/* Returns 1 if the job is a snapshot and the table has rows. It may refresh the table, so it comes before any plan. */
MUST_CHECK int whole_table_is_displaced(const struct job *job, const struct options *options, struct delta_table *table,
                                        struct error *err);
/* ERR_BAD_DATA if a file that has been read must not take the place of the table's rows unasked. */
MUST_CHECK int whole_table_judge(const struct options *options, const struct input *input, struct error *err);
/* Gives an accepted snapshot its effect, or drops its rows, which are the batch's, if the table's are later. */
MUST_CHECK int whole_table_decide(struct load *load, const struct delta_batch *batch, struct error *err);
