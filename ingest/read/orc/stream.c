#include "ingest/read/orc/stream.h"

#include "ingest/codec/bits.h"

#include <inttypes.h>

enum { CHUNK_HEADER_SIZE = 3 };

void orc_stream_begin(struct orc_stream *stream, struct orc_input *input, int64_t offset, int64_t len) {
    stream->input = input;
    stream->offset = offset;
    stream->end = offset + len;
    stream->rest = (struct span){buf_scratch(&stream->bytes, 0), 0};
}

int orc_stream_damaged(const struct orc_stream *stream, struct error *err) {
    return error_set(err, ERR_BAD_DATA, "it is damaged before byte %" PRId64, stream->offset);
}

static int append_plain(struct orc_stream *stream, size_t wanted, struct error *err) {
    size_t len = MIN(MAX(wanted, stream->input->read_ahead), (size_t)(stream->end - stream->offset));
    TRY(blob_read(&stream->input->blob, stream->offset, buf_reserve(&stream->bytes, len), len, err));
    stream->bytes.len += len;
    stream->offset += (int64_t)len;
    return 0;
}

static int view(struct orc_stream *stream, size_t len, struct span *bytes, struct error *err) {
    len = MIN(len, (size_t)(stream->end - stream->offset));
    return blob_view(&stream->input->blob, stream->offset, len, &stream->input->packed, bytes, err);
}

static int append_chunk(struct orc_stream *stream, struct error *err) {
    struct orc_input *input = stream->input;
    struct span bytes;
    TRY(view(stream, input->read_ahead, &bytes, err));
    size_t header = load32(bytes.data) & 0xffffff, len = CHUNK_HEADER_SIZE + header / 2;
    if (bytes.len < len)
        TRY(view(stream, len, &bytes, err));
    int64_t start = stream->offset;
    stream->offset += (int64_t)MIN(len, bytes.len);
    if (bytes.len < len)
        return orc_stream_damaged(stream, err);
    struct span packed = {bytes.data + CHUNK_HEADER_SIZE, header / 2};
    int rc = codec_decompress(header & 1 ? CODEC_NONE : input->codec, packed, input->chunk_size, &stream->bytes, err);
    return error_prefix(err, rc, "byte %" PRId64, start);
}

int orc_stream_fill(struct orc_stream *stream, size_t len, struct error *err) {
    memmove(stream->bytes.data, stream->rest.data, stream->rest.len);
    stream->bytes.len = stream->rest.len;
    int rc = 0;
    while (rc == 0 && stream->bytes.len < len && stream->offset < stream->end)
        rc = stream->input->codec == CODEC_NONE ? append_plain(stream, len - stream->bytes.len, err)
                                                : append_chunk(stream, err);
    stream->rest = buf_span(&stream->bytes);
    return rc;
}

int orc_stream_take(struct orc_stream *stream, uint64_t len, struct span *bytes, struct error *err) {
    TRY(limits_check_block(&stream->input->limits, len, err));
    TRY(orc_stream_want(stream, len, err));
    return span_take(&stream->rest, len, bytes) ? 0 : orc_stream_damaged(stream, err);
}
