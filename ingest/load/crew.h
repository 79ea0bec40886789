/* The threads of a load. */
#pragma once

#include "ingest/load/work.h"

/* Runs every task that is still to do, under the current layout, and reports progress meanwhile. */
MUST_CHECK int crew_run_round(struct load *load, struct error *err);

/* Makes the inputs durable while they are being read. */
struct source_syncer {
    struct load *load;
    pthread_t thread;
    int rc;
    struct error err;
};
MUST_CHECK int syncer_start(struct source_syncer *syncer, struct load *load, struct error *err);
/* Returns `rc` if that is an error already. */
MUST_CHECK int syncer_join(struct source_syncer *syncer, int rc, struct error *err);
