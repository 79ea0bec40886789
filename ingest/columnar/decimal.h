/* Decimals as the columnar formats store them: two's complement, most significant byte first, of any length. */
#pragma once

#include "ingest/column/powers.h"

enum { MAX_DECIMAL_BYTES = 512, MAX_DECIMAL_SCALE = 300 };

/* Of at most MAX_DECIMAL_BYTES. A negative scale becomes an exponent. */
void decimal_append_text(struct buf *out, struct span big_endian, int scale);
