/* DELTA_BINARY_PACKED. The header is apart from the blocks, which stay right when all values shift alike. */
#pragma once

#include "base/buf.h"

void deltas_put_header(struct buf *out, size_t count, int64_t first);
/* With `narrow` the values are 32-bit, and differences wrap at that size. */
void deltas_put_blocks(struct buf *out, const int64_t *values, size_t count, bool narrow);
