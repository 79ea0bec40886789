/* Writes Snappy blocks. Only what a trial shows to be worth it is packed. Numbers are packed here a value at a time,
 * and long pieces of text in lanes; the library takes the rest. */
#pragma once

#include "base/buf.h"

enum data_hint {
    DATA_HINT_BYTES,
    DATA_HINT_DOUBLES,  /* 8-byte values, alike in their top bytes and often in their lowest */
    DATA_HINT_INTEGERS, /* 8-byte values, alike in their top four bytes or more */
};

/* BUF_PADDING bytes after `bytes` must be readable. */
struct snappy_input {
    struct span bytes;
    enum data_hint data_hint;
};

/* Appends one raw block that holds the pieces end to end: less than 4 GiB. */
void snappy_compress_inputs(const struct snappy_input *pieces, size_t count, struct buf *out);
