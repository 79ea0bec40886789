#include "ingest/read/input/bzip2_blocks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A reader gives these only large files, which the other targets never make. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUF file = {0};
    buf_reserve(&file, size);
    buf_append(&file, data, size);
    struct blob blob = blob_of_memory(buf_span(&file), "a.bz2");
    struct bzip2_blocks *blocks = bzip2_blocks_new(&blob);
    for (struct span bytes; bzip2_blocks_next(blocks, &bytes) == BZIP2_MORE;)
        g_assert(bytes.len > 0);
    bzip2_blocks_free(blocks);
    return 0;
}
