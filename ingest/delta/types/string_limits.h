/* VARCHAR(n) and CHAR(n). Delta stores both as strings, and notes the column's declared type in its metadata. */
#pragma once

#include "ingest/column/column.h"

/* The lengths that a column allows, in the shape of its field. */
struct string_limit {
    int64_t length; /* 0 for any */
    struct string_limit *children;
};

bool string_limits_apply(const struct field *field);
/* Whether it has a CHAR, which Spark pads with spaces as it reads. */
bool string_limits_pad(const struct field *field);
/* False if the declared type does not fit the field. */
bool string_limits_read(const struct field *field, struct arena *arena, struct string_limit *limit);
/* The limit that a row exceeds, or 0. */
int64_t string_limits_exceeded(const struct string_limit *limit, const struct field *field, const struct column *column,
                               size_t row);
