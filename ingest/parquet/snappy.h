/* A Snappy compressor that knows what pages hold. The library's takes as long as all the rest of a load. */
#pragma once

#include "base/buf.h"

enum texture {
    TEXTURE_BYTES,
    TEXTURE_DOUBLES, /* 8-byte values, alike in their top bytes and often in their lowest */
};

/* BUF_PADDING bytes after `bytes` must be readable. */
struct piece {
    struct span bytes;
    enum texture texture;
};

/* Appends one raw block that holds the pieces end to end: less than 4 GiB. */
void snappy_pack(const struct piece *pieces, size_t count, struct buf *out);
