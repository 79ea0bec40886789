/* The deliveries of one commit, and the job that is made of them. */
#pragma once

#include "state/lane.h"

struct member {
    struct claim claim;
    struct delivery delivery; /* as it was gathered; see claim.stale */
    bool unstored;            /* it came by express, and has no row yet */
};

struct batch {
    struct keeper *keeper;
    struct target *target;
    struct feed *feed; /* NULL if it loads no file */
    struct arena arena, express_strings;
    GPtrArray *members;
    GArray *inputs, *removals, *records; /* of the job; one input for each member */
    int64_t bytes, read_bytes;
    int64_t began, faults;
    int64_t carried; /* the table's, once this is committed */
    bool line_end_waived;
};

/* Claims the feed's next deliveries. */
void batch_gather(struct batch *batch);
void batch_gather_retraction(struct batch *batch, const struct retraction *retraction);
/* Takes the next part of the history that the manifests of a new source id lack. */
void batch_gather_history(struct batch *batch);
