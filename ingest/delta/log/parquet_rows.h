/* Reads the rows of one of the table's Parquet files: a data file or a checkpoint. */
#pragma once

#include "ingest/delta/inspect.h"
#include "ingest/parquet/reader.h"

/* Gives the rows in the shape of `wanted`. Returns 1 if `visit` ended that early; ERR_DAMAGED if they cannot be read.
 */
MUST_CHECK int read_parquet(struct parquet_reader *reader, const struct blob *blob, const struct field *wanted,
                            row_visitor *visit, void *context, struct error *err);
/* read_parquet makes null, or rounds, a value that its column cannot hold. With `exactly`, this gives -EOPNOTSUPP. */
MUST_CHECK int read_parquet_rows(struct parquet_reader *reader, const struct blob *blob, const struct field *wanted,
                                 bool exactly, row_visitor *visit, void *context, struct error *err);
