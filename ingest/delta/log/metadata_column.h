/* The column that says where each row came from: `_ingest`, unless an option renames it. */
#pragma once

#include "ingest/delta/inspect.h"
#include "ingest/delta/log/log.h"

/* The expression for a field of the column that says where a row came from; "NULL" if there is none. In `arena`. */
const char *origin_expression(const struct delta_table *table, const struct field *schema, const char *name,
                              struct arena *arena);
