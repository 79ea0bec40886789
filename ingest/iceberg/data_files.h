/* What only a data file itself can tell. */
#pragma once

#include "ingest/delta/log/log.h"
#include "ingest/iceberg/schema.h"

/* The caller frees it. */
char *data_file_url(const struct delta_table *table, const char *key);
/* Counts its rows. Returns 1 if it stores a column in a type that Iceberg's readers cannot widen to the schema's, and
 * otherwise 0. It opens the file only where the log leaves either in doubt. */
MUST_CHECK int data_file_examine(struct delta_table *table, const struct iceberg_schema *schema,
                                 const struct live_file *file, int64_t *rows, struct error *err);
