/* Expressions, compiled against only the columns that they use. */
#pragma once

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

/* The name as an expression spells it. */
void append_quoted_name(struct buf *out, const char *name);
