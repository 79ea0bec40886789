/* Takes out of the log what it tells of the values in data files that no longer exist. */
#pragma once

#include "ingest/delta/log/log.h"

/* For a table that tracks its files. Returns 1 if it hid any partition's values. */
MUST_CHECK int redact_log(struct delta_table *table, const struct delta_progress *progress, struct error *err);
