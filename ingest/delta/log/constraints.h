/* What a table itself asks of its rows: defaults, generated columns, check constraints and lengths of strings.
 * Its writeMode may ask for keys and a sequence too. */
#pragma once

#include "ingest/delta/table.h"
#include "ingest/schema/shape.h"

#define CHECK_PREFIX "delta.constraints."

struct metadata;

/* For rows of `schema`, which is the table's or a plan of it, and must outlive the result. `*constraints` is NULL if
 * the table has none. `now` is the time that a default may name. -EOPNOTSUPP names one that landfs cannot evaluate. */
MUST_CHECK int constraints_compile(const struct delta_table *table, const struct field *schema, int64_t now,
                                   struct table_constraints **constraints, struct error *err);
void constraints_free(struct table_constraints *constraints);

bool constraints_exist(const struct metadata *metadata);
/* Whether one may rely on the type of this column, as Spark then does too. */
bool constraints_involve(const struct metadata *metadata, const struct field *column);
