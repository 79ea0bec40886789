/* Unpacks a bzip2 file's blocks on several threads. Each block starts with a mark of 48 bits, at any bit, and needs no
 * other. So it can be cut out, and unpacked by itself.
 *
 * It reads only a sound file with blocks of usual size. At anything else it gives up, having given only right bytes. */
#pragma once

#include "ingest/store/blob.h"

struct bzip2_blocks;

/* `blob` must outlive the reading. */
struct bzip2_blocks *bzip2_blocks_new(const struct blob *blob);
void bzip2_blocks_free(struct bzip2_blocks *blocks);

enum bzip2_outcome { BZIP2_MORE, BZIP2_ENDED, BZIP2_GAVE_UP };
/* With BZIP2_MORE, the next block's bytes, valid until the next call. */
enum bzip2_outcome bzip2_blocks_next(struct bzip2_blocks *blocks, struct span *bytes);
