/* A data file as a manifest describes it: its path, its partition and the bounds of its columns. */
#pragma once

#include "ingest/iceberg/schema.h"

/* Avro's schema of a manifest's records. The caller frees it. */
char *entry_avro_schema(const struct iceberg_schema *schema);
/* Appends the `data_file` of a record. */
MUST_CHECK int entry_put_file(struct buf *out, const struct iceberg_schema *schema, const struct live_file *file,
                              const char *url, int64_t rows, struct error *err);
/* Reads the start of one. False if it is damaged. */
bool entry_read_file(struct span data_file, const struct iceberg_schema *schema, struct span *url, int64_t *rows);
