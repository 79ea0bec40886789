/* Packs text for Snappy in six lanes at once. The library spends most of its time on branches that it cannot predict.
 * A search with no branches waits for its loads instead, and six of those overlap. It is up to twice as fast on
 * text, and 4% larger, since a lane finds matches only in itself. */
#pragma once

#include "base/buf.h"

/* Whether it beats the library on so many bytes, of which the library would save the share `gain`. */
bool lanes_pay(size_t size, double gain);
/* Writes the elements, which may be a sixth longer than the bytes, and returns their end. BUF_PADDING bytes after
 * `bytes` must be readable. */
uint8_t *lanes_compress(struct span bytes, uint8_t *out);
