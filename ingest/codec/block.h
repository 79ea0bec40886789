/* Compression of whole blocks in memory, as Parquet, ORC and Avro use it. */
#pragma once

#include "base/buf.h"

enum codec {
    CODEC_NONE,
    CODEC_SNAPPY,  /* a raw block */
    CODEC_GZIP,    /* one or more members */
    CODEC_ZSTD,    /* one or more frames */
    CODEC_LZ4,     /* a raw block */
    CODEC_DEFLATE, /* raw; this one and those below are never written */
    CODEC_BROTLI,
    CODEC_BZIP2,
    CODEC_XZ,
    CODEC_LZO,        /* a raw LZO1X block */
    CODEC_HADOOP_LZO, /* blocks in Hadoop's framing */
    CODEC_HADOOP_LZ4, /* the same, or what other writers meant by Parquet's LZ4: a raw block or a frame */
};

/* Both append to `out`, and keep the libraries' working memory per thread. */

/* BUF_PADDING bytes after `plain` must be readable. */
void codec_compress(enum codec codec, struct span plain, struct buf *out);
/* ERR_BAD_DATA if `packed` is damaged or holds more than `limit` bytes. The limit may come from the file: memory grows
 * only with what `packed` can really yield. */
MUST_CHECK int codec_decompress(enum codec codec, struct span packed, size_t limit, struct buf *out, struct error *err);
