/* Snappy blocks. Only what a trial shows to be worth it is packed. Numbers are packed here a value at a time, and long
 * pieces of text in lanes; the library takes the rest. Unpacking is here too: the library's takes 1.2 to 1.6 times as
 * long, and it is the largest cost of loading Parquet or Avro. */
#pragma once

#include "base/buf.h"

/* The low two bits of an element's tag. */
enum { SNAPPY_LITERAL, SNAPPY_SHORT_COPY, SNAPPY_COPY, SNAPPY_FAR_COPY };

enum texture {
    TEXTURE_BYTES,
    TEXTURE_DOUBLES,  /* 8-byte values, alike in their top bytes and often in their lowest */
    TEXTURE_INTEGERS, /* 8-byte values, alike in their top four bytes or more */
    TEXTURE_COUNTERS, /* 8-byte values that differ from the one before in their lowest byte only */
};

/* BUF_PADDING bytes after `bytes` must be readable. */
struct piece {
    struct span bytes;
    enum texture texture;
};

/* Appends one raw block that holds the pieces end to end: less than 4 GiB. */
void snappy_pack(const struct piece *pieces, size_t count, struct buf *out);
/* Returns the plain size, or -1 if the block is damaged or needs more room. */
ssize_t snappy_unpack(struct span packed, uint8_t *out, size_t room);
