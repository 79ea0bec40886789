/* One of an ORC file's streams, decompressed a chunk at a time. */
#pragma once

#include "ingest/codec/block.h"
#include "ingest/columnar/limits.h"

/* What all the streams of a file share. */
struct orc_input {
    struct blob blob;
    struct limits limits;
    enum codec codec;
    size_t chunk_size, read_ahead;
    struct buf packed; /* scratch */
};

/* A zeroed one is empty. */
struct orc_stream {
    struct orc_input *input;
    int64_t offset, end; /* what is still to be read of the file */
    struct span rest;    /* what is ready, padded; its reader takes from the front */
    struct buf bytes;
};

/* The range must be within the file. */
void orc_stream_begin(struct orc_stream *stream, struct orc_input *input, int64_t offset, int64_t len);
MUST_CHECK int orc_stream_fill(struct orc_stream *stream, size_t len, struct error *err);

/* Makes `rest` at least `len` bytes long, or all that is left. What was taken before is then gone. */
MUST_CHECK static inline int orc_stream_want(struct orc_stream *stream, size_t len, struct error *err) {
    return stream->rest.len >= len || stream->offset == stream->end ? 0 : orc_stream_fill(stream, len, err);
}

/* Exactly `len` bytes, valid until the stream is used again. */
MUST_CHECK int orc_stream_take(struct orc_stream *stream, uint64_t len, struct span *bytes, struct error *err);
/* For a stream that ends early or makes no sense. */
MUST_CHECK int orc_stream_damaged(const struct orc_stream *stream, struct error *err);
