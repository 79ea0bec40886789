/* A window over a file's bytes, after decompression and, for text, conversion to UTF-8.
 *
 * S1. The window is read-only, and BUF_PADDING bytes of any content after it may be read.
 * S2. Only stream_fill, stream_grow and stream_seek move memory: consumed bytes stay valid until one is called.
 * S3. A position counts the bytes that the stream gives. In a plain file it is the file's own offset, so the first
 *     position after a byte-order mark is 3.
 * S4. The end is reported only once every checksum has been verified. */
#pragma once

#include "base/options.h"
#include "ingest/store/blob.h"

struct stream {
    const uint8_t *data; /* the window */
    size_t len;
    int64_t position; /* of data[0] */
    bool ends;        /* nothing follows the window */
    bool plain;       /* positions are file offsets, and seeking is cheap */
};

/* The functions below are for the readers of formats. */

/* Makes the window at least `want` bytes long, unless the stream ends first. It may be longer. */
MUST_CHECK int stream_fill(struct stream *stream, size_t want, struct error *err);
/* For a window that starts with a record and does not hold all of it: doubles it, or fails naming maxRecordSize. */
MUST_CHECK int stream_grow(struct stream *stream, struct error *err);
/* Starts the window, which may then be empty, at `position` or at the end, whichever is first. Works on any stream. */
MUST_CHECK int stream_seek(struct stream *stream, int64_t position, struct error *err);

static inline void stream_consume(struct stream *stream, size_t len) {
    stream->data += len;
    stream->len -= len;
    stream->position += (int64_t)len;
}

/* The line that holds a position, from 1. It reads the file again, and leaves the window alone. */
int64_t stream_line(struct stream *stream, int64_t position);
/* error_set with "line N: " first. */
int stream_fail(struct stream *stream, int64_t position, struct error *err, int code, const char *format, ...)
    PRINTF_LIKE(5, 6);
/* Checks the first `len` bytes of the window: ERR_BAD_DATA names the line and `encoding`; ERR_CUT if the stream ends
 * inside a character. */
MUST_CHECK int stream_check_utf8(struct stream *stream, size_t len, struct error *err);
/* Refuses a record of `len` bytes that is past maxRecordSize. */
MUST_CHECK int stream_check_record(struct stream *stream, int64_t position, size_t len, struct error *err);

/* For reader.c. A stream keeps its buffers and decoders from file to file. */

/* ERR_SETTING for an unknown `encoding`. */
MUST_CHECK int stream_new(const struct options *options, struct stream **stream, struct error *err);
void stream_free(struct stream *stream);

enum stream_mode {
    STREAM_BYTES, /* decompressed, if they start as a compressed file does */
    STREAM_TEXT,  /* and then converted */
};

/* Whatever it reads of that content's blob from now on is offered there. */
struct content;
void stream_tap(struct stream *stream, struct content *content);
/* `blob` must outlive the reading. Decompressing more than `allowance` bytes fails, naming maxExpansion. */
MUST_CHECK int stream_open(struct stream *stream, const struct blob *blob, enum stream_mode mode, int64_t allowance,
                           struct error *err);
/* The allowance of a file of this size, and the refusal of what is past it. */
int64_t expansion_allowance(const struct options *options, int64_t size);
int expansion_refuse(struct error *err);
/* Starts a compressed stream again, as if it unpacked to no more than its first `size` bytes. */
MUST_CHECK int stream_unpack_only(struct stream *stream, int64_t size, struct error *err);
/* From now on, a run of 512 NULs at or after `position` fails with `code`: the file was sized first, and is still being
 * filled. Only what is read is looked at. */
MUST_CHECK int stream_refuse_gaps(struct stream *stream, int64_t position, int code, struct error *err);
enum { STREAM_TAIL_SIZE = 32 };
/* Up to that many of its last bytes, valid until the next call. One that is not plain must have been read to its end.
 */
MUST_CHECK int stream_tail(struct stream *stream, struct span *tail, struct error *err);
/* Ends the stream early, at `position`. */
void stream_limit(struct stream *stream, int64_t position);
/* The size of a plain stream; 0 for any other. */
int64_t stream_plain_size(const struct stream *stream);
/* "gzip" or the like, or NULL. */
const char *stream_compression(const struct stream *stream);
/* The encoding that the text is converted from, or NULL for UTF-8. */
const char *stream_encoding(const struct stream *stream);
/* Whether the option or a byte-order mark names the encoding, UTF-8 included. */
bool stream_knows_encoding(const struct stream *stream);
