/* Evaluating expressions over the rows of data files, reading only the columns that they use. */
#pragma once

#include "ingest/delta/rewrite.h"
#include "ingest/delta/sql/sql.h"

/* A zeroed one is valid. */
struct scan_plan {
    struct field *columns; /* the part of the schema that the expressions use */
    const struct sql_node **nodes;
    struct arena arena;
};

/* `texts` is NULL-terminated. Each node has its expression's own type. */
MUST_CHECK int scan_plan_compile(struct scan_plan *plan, const struct field *schema, const char *const *texts,
                                 struct error *err);
void scan_plan_clear(struct scan_plan *plan);

/* The expression for a field of the column that says where a row came from; "NULL" if there is none. In `arena`. */
const char *origin_expression(const struct delta_table *table, const struct field *schema, const char *name,
                              struct arena *arena);
/* The name as an expression spells it. */
void append_quoted_name(struct buf *out, const char *name);

/* read_live_file for `columns`, which is the table's schema or a part of it, with the partition values filled in. */
MUST_CHECK int scan_live_file(struct delta_table *table, struct parquet_reader *reader, const struct live_file *file,
                              const struct field *columns, row_visitor *visit, void *context, struct error *err);
bool is_partition_column(const struct delta_table *table, const char *name);

/* What the log tells of the one field that `columns` leads to; false if nothing certain. An upper bound of text stands
 * for anything that starts with it. */
bool live_file_bounds(const struct delta_table *table, const struct live_file *file, const struct field *columns,
                      struct arena *arena, struct sql_value *low, struct sql_value *high);
