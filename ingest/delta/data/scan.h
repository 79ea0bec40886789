/* Evaluating expressions over the rows of data files, reading only the columns that they use. */
#pragma once

#include "ingest/delta/data/rewrite.h"
#include "ingest/delta/log/metadata_column.h"
#include "ingest/delta/sql/scan_plan.h"

/* read_live_file for `columns`, which is the table's schema or a part of it, with the partition values filled in. */
MUST_CHECK int scan_live_file(struct delta_table *table, struct parquet_reader *reader, const struct live_file *file,
                              const struct field *columns, row_visitor *visit, void *context, struct error *err);
bool is_partition_column(const struct delta_table *table, const char *name);

/* What the log tells of the one field that `columns` leads to; false if nothing certain. An upper bound of text stands
 * for anything that starts with it. */
bool live_file_bounds(const struct delta_table *table, const struct live_file *file, const struct field *columns,
                      struct arena *arena, struct sql_value *low, struct sql_value *high);
