/* Streaming decompression of a whole file: gzip, zstd, bzip2, xz and lz4, each with any number of members. */
#pragma once

#include "ingest/store/blob.h"

enum { CODEC_MAGIC_SIZE = 10 };

struct stream_codec;
/* The codec of a file that starts with these bytes, or NULL. */
const struct stream_codec *codec_of_content(struct span start);
/* The codec of an extension, given without its dot, or NULL. */
const struct stream_codec *codec_of_extension(const char *extension);
const char *codec_name(const struct stream_codec *codec);

struct decompressor;
struct decompressor *decompressor_new(void);
void decompressor_free(struct decompressor *decompressor);
/* What turns out to be compressed again is unpacked too. Each layer in between is set aside, and may have no more than
 * `allowance` bytes. */
void decompressor_start(struct decompressor *decompressor, const struct stream_codec *codec, const struct blob *blob,
                        int64_t allowance);
/* For the bare deflate stream at `offset`, which has no checksum. Whatever follows its end is left alone. */
void decompressor_start_deflate(struct decompressor *decompressor, const struct blob *blob, int64_t offset);
/* Fills `out`, unless the file ends first; only then have all the checksums been verified. `*got` holds on failure. */
MUST_CHECK int decompressor_read(struct decompressor *decompressor, uint8_t *out, size_t len, size_t *got,
                                 struct error *err);
