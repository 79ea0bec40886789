/* Statistics that a checkpoint holds only as the struct `stats_parsed`, as Databricks' checkpoints do. */
#pragma once

#include "ingest/delta/log/snapshot.h"
#include "ingest/parquet/reader.h"

/* Applies again, now with `stats`, each add of this part of a checkpoint that has only the struct. */
MUST_CHECK int parsed_stats_apply(struct parquet_reader *reader, const struct blob *part, struct snapshot *snapshot,
                                  struct error *err);
