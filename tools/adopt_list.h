/* Which files an export of Auto Loader's cloud_files_state says are in the table. */
#pragma once

#include "base/buf.h"

/* A set of paths relative to `source`. Left out, and counted, are those that were read but have no commit_time. */
MUST_CHECK int adopt_list_read(const char *csv, const char *source, GHashTable **paths, int64_t *uncommitted,
                               struct error *err);
