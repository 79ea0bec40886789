/* Bytes with random access: a local file, an object or memory. Any number of threads may read one at once. */
#pragma once

#include "base/buf.h"

struct blob {
    int64_t size;
    const char *name; /* for messages */
    /* Set when all of it is in memory, with BUF_PADDING after it: then nobody needs to copy it. */
    const uint8_t *memory;
    int fd; /* of a local file, or -1 */
    /* Used when there is neither `memory` nor `fd`. */
    int (*read)(void *context, int64_t offset, void *out, size_t len, struct error *err);
    void *context;
    /* If set, it is shown what each read brings, unless that was in memory. Only one thread may then read. */
    void (*show)(void *witness, int64_t offset, struct span bytes);
    void *witness;
};

/* Neither takes ownership. */
struct blob blob_of_file(int fd, int64_t size, const char *name);
struct blob blob_of_memory(struct span bytes, const char *name);

/* Fills all of `out`. A range that leaves the blob is ERR_BAD_DATA, since ranges come from the files themselves. */
MUST_CHECK int blob_read(const struct blob *blob, int64_t offset, void *out, size_t len, struct error *err);
/* Like blob_read, without a copy where the blob is in memory; otherwise `bytes` points into `scratch`, which is
 * overwritten. The range is checked before anything is allocated. */
MUST_CHECK int blob_view(const struct blob *blob, int64_t offset, size_t len, struct buf *scratch, struct span *bytes,
                         struct error *err);
