/* Numbers of up to 16 bytes, four rows at a time with AVX2, and with no branch on a length, a sign or a point. */
#pragma once

#include "ingest/column/column.h"

/* Fills the slots of `to`, by its type, from the text column `from`, and lists in `left` the rows that are not null and
 * that it could not read. False, with nothing done, if it has no code for this type or processor. */
bool numbers_read_avx2(const struct column *from, struct column *to, uint8_t cell_point, uint32_t *left,
                       size_t *left_count);
