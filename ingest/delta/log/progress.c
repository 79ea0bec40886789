#include "ingest/delta/log/progress.h"

int progress_report(const struct delta_progress *progress, int64_t done, int64_t total, struct error *err) {
    if (progress->report && !progress->report(progress->context, done, total))
        return error_set(err, -ECANCELED, "stopped on request");
    return 0;
}
