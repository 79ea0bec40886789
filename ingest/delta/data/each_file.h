/* Work on many data files at once. The table's snapshot does not change meanwhile, so every thread may read it. */
#pragma once

#include "ingest/delta/inspect.h"
#include "ingest/delta/log/log.h"

typedef int file_work(void *context, const struct live_file *file, size_t index, struct error *err);

/* `files` holds struct live_file. The calling thread reports progress. The first failure ends the work. */
MUST_CHECK int work_on_each_file(const struct delta_table *table, const GPtrArray *files, file_work *work,
                                 void *context, const struct delta_progress *progress, struct error *err);
