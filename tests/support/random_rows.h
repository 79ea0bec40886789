/* Seeded schemas and columns of every type, and their comparison. */
#pragma once

#include "ingest/column/column.h"

/* A struct of `width` fields, nested at most `depth` deep. */
struct field *random_schema(GRand *random, size_t width, int depth);
/* Rows for a schema. Each column draws its own share of nulls and its own kind of values, with extremes among them;
 * some are constant, and some NULL. The same `style` gives the same kinds again. Text goes to `arena`. */
struct column *random_rows(GRand *random, guint32 style, const struct field *schema, size_t rows, struct arena *arena);
/* Whether two rows hold the same bits, at every depth. Either column may be NULL. */
bool rows_equal(const struct field *field, const struct column *a, size_t a_row, const struct column *b, size_t b_row);
