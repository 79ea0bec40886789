/* Which files an export of Auto Loader's cloud_files_state says are in the table. */
#pragma once

#include "base/buf.h"

/* A set of paths relative to `source`. */
MUST_CHECK int adopt_list_read(const char *csv, const char *source, GHashTable **paths, struct error *err);
