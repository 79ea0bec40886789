/* The worker process: jobs in, replies out (base/job.h). */
#pragma once

#include "base/options.h"

/* Serves jobs until the keeper closes the channel. */
/* `folders` is as in struct confinement. */
MUST_CHECK int worker_serve(char *const *folders, struct error *err);
/* ERR_SETTING for reader or schema options that cannot work. */
MUST_CHECK int worker_check_options(const struct options *options, struct error *err);
