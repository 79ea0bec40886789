/* The threads of a load. */
#pragma once

#include "ingest/load/work.h"

typedef int load_step(struct load *load, struct error *err);

/* Runs `read` on a thread of its own. Meanwhile it reports progress and, for a table, makes the inputs and the
 * finished data files durable. */
MUST_CHECK int thread_pool_oversee(struct load *load, load_step *read, struct error *err);
/* Runs every task that is still to do, under the current layout. */
MUST_CHECK int thread_pool_run_round(struct load *load, struct error *err);
/* Runs the step on this thread, while another unpacks what it will read next. */
MUST_CHECK int thread_pool_run_helped(struct load *load, load_step *step, struct error *err);
