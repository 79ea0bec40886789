/* The other sources that feed a table, whose rows a snapshot must not take away. */
#pragma once

#include "ingest/delta/log/log.h"

/* Changes whenever any source commits. */
uint64_t sources_stamp(const struct snapshot *snapshot);
