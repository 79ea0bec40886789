/* The table properties that landfs follows. One that cannot be read counts as unset. */
#pragma once

#include "ingest/delta/log/snapshot.h"

#define ROW_TRACKING_PROPERTY "delta.enableRowTracking"

/* NULL if it is unset, or there is no table. */
const char *property_text(const struct snapshot *snapshot, const char *name);
bool property_is_true(const struct snapshot *snapshot, const char *name);
int64_t property_integer(const struct snapshot *snapshot, const char *name, int64_t least, int64_t fallback);

int64_t property_checkpoint_interval(const struct snapshot *snapshot);
/* How many leaves get statistics. */
int64_t property_indexed_columns(const struct snapshot *snapshot);
int64_t property_target_file_size(const struct snapshot *snapshot);
/* These two are for ever if they cannot be read: a guess could delete what was to be kept. */
int64_t property_file_retention(const struct snapshot *snapshot);
int64_t property_log_retention(const struct snapshot *snapshot);
