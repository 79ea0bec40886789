/* Reads Snappy blocks. The library, as Debian builds it, calls memmove for every element, and takes three times as long
 * over pages of numbers and short texts. */
#pragma once

#include "base/buf.h"

/* Returns the plain size, or -1 if the block is damaged or holds more than `room`. It needs no padding. */
ssize_t snappy_unpack(struct span packed, uint8_t *out, size_t room);
