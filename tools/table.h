/* Opens the table that a verb names. */
#pragma once

#include "ingest/delta/inspect.h"
#include "tools/verb.h"

typedef struct delta_table DeltaTable;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DeltaTable, delta_close)

/* Up to date with its log. -ENOENT if there is none. `*table` is the caller's to close even after a failure. */
MUST_CHECK int table_open(const char *location, const struct options *options, struct delta_table **table,
                          struct error *err);
