/* What a worker gives up before it parses files from strangers. Neither step can be undone, so a job that needs more
 * than a worker has left goes to a new one. Only the calling thread, and those that it starts later, are confined. */
#pragma once

#include "base/job.h"

struct confinement {
    char *const *folders; /* absolute, NULL-terminated: where jobs may write. NULL leaves the worker as it is */
    bool has_begun;
    bool passes_permissions; /* it has kept CAP_DAC_OVERRIDE */
    GArray *granted;         /* descriptors of the folders that Landlock allows; NULL until that applies */
};

/* Call before each job. ERR_OTHER_WORKER if this process can no longer do it. */
MUST_CHECK int confinement_admit(struct confinement *confinement, const struct job *job, const char *bad_records_path,
                                 struct error *err);
void confinement_free(struct confinement *confinement);
