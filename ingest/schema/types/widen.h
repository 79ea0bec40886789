/* Delta's type widening: the changes of type under which a table's old files stay readable. */
#pragma once

#include "ingest/column/column.h"

/* Whether a column of one flat type may become the other. False for equal types. */
bool type_widens(struct type from, struct type to);
/* The narrowest type that each of the two is or widens to. False if there is none. */
bool type_join(struct type a, struct type b, struct type *joined);

/* The digits before the point that widening counts for an integer or a decimal. */
int type_whole_digits(struct type type);

/* For a flat column whose type widens to `type`. The result lives in `arena`, and borrows the tags. */
const struct column *widen_flat(const struct column *column, size_t rows, struct type type, struct arena *arena);
/* Shows a typed column of an old file as `field`: at every depth the children of a struct are found by name and put in
 * the field's order, a missing one is NULL, and narrower types are widened. `*widened` lives in `arena` and borrows
 * from `column`; do not free it. ERR_BAD_DATA: a type is neither the field's nor widens to it. */
MUST_CHECK int column_widen(const struct column *column, const struct field *field, struct arena *arena,
                            const struct column **widened, struct error *err);
