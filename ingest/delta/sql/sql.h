/* The part of Spark SQL that a table's constraints, generated columns and defaults may use. It also serves
 * wherever landfs evaluates rows that are in a table already.
 *
 * S1. A value is the one that Spark 3 and Spark 4 both give, in the time zone UTC.
 * S2. An expression that could give another is refused when it is compiled. Where that depends on the row, as with an
 *     overflow or a division by zero, evaluation fails for that row. */
#pragma once

#include "ingest/column/column.h"

struct sql_value {
    bool is_null;
    union {
        int128_t exact; /* a boolean, an integer, an unscaled decimal, days or microseconds */
        double real;
        struct span text; /* padded */
    };
};

struct sql_row {
    const struct column *const *columns; /* by position in the schema */
    size_t row;
    struct arena *arena;
    const char *problem; /* why evaluation failed */
};

struct sql_node;

struct sql_scope {
    const struct field *schema;
    int64_t now; /* what current_timestamp() gives */
    /* A part of a file learns its row numbers only after its rows are written. */
    bool knows_row_indexes;
    GHashTable *used; /* gains each field that is referred to; or NULL */
};

/* Compiles `text` to a value of `type`, or of its own type for TYPE_TEXT. The result lives in `arena`. -EOPNOTSUPP
 * names what landfs cannot evaluate. */
MUST_CHECK int sql_compile(const char *text, const struct sql_scope *scope, struct type type, struct arena *arena,
                           const struct sql_node **node, struct error *err);
/* ERR_SETTING for text that no schema could make an expression of. */
MUST_CHECK int sql_check_syntax(const char *text, struct error *err);
/* TYPE_TEXT for NULL. */
struct type sql_type(const struct sql_node *node);
/* Any number of threads may evaluate one node. */
MUST_CHECK bool sql_evaluate(const struct sql_node *node, struct sql_row *row, struct sql_value *value);

struct sql_value sql_load(const struct column *column, struct type type, size_t row);
/* `column` has room for the row. */
void sql_store(struct column *column, size_t row, struct sql_value value);
/* Of two values that are not null, in Spark's order. */
int sql_compare(struct type type, struct sql_value a, struct sql_value b);
