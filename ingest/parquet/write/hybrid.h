/* Encodes levels and dictionary indices, as they come, in Parquet's mix of runs and bit-packed groups of eight. */
#pragma once

#include "base/buf.h"

/* Zeroed, with a width of 1 to 15, it is ready. The values so far are `out`, then the run, then those held. */
struct hybrid_writer {
    struct buf out;
    uint32_t run_length;
    uint16_t run_value;
    uint8_t width;
    uint8_t open_groups; /* under the last header of `out` */
    uint8_t held_count;
    uint16_t held[8];
};

void hybrid_put_run(struct hybrid_writer *writer, uint16_t value, size_t count);
void hybrid_put_values(struct hybrid_writer *writer, const uint16_t *values, size_t count);
/* At width 1: a 1 for each byte that is not 0. BUF_PADDING more bytes must be readable. */
void hybrid_put_flags(struct hybrid_writer *writer, const uint8_t *flags, size_t count);
/* Returns all the bytes, which last until the next value is put, and starts afresh. */
struct span hybrid_finish(struct hybrid_writer *writer);
