/* Columnar files store only the values that are present; a column has a slot for every row. */
#pragma once

#include "base/buf.h"

/* Copies the `present` values to the slots whose padded tag is not 0. `size` is 1, 4, 8 or 16. */
void expand_values(void *slots, const void *values, size_t size, const uint8_t *tags, size_t rows, size_t present);
/* How many of the padded tags are not 0. */
size_t count_tags(const uint8_t *tags, size_t rows);
