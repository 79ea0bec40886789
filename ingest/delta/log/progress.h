/* Long work tells its caller how far it is, and the caller may stop it. */
#pragma once

#include "ingest/delta/table.h"

/* -ECANCELED if the caller wants to stop. */
MUST_CHECK int progress_report(const struct delta_progress *progress, int64_t done, int64_t total, struct error *err);
