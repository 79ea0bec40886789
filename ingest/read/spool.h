/* Bytes that are written once and then read at random: in memory while they are few, then in a nameless file under
 * TMPDIR or /var/tmp. A zeroed spool is valid and empty. */
#pragma once

#include "ingest/store/blob.h"

struct spool {
    struct buf pending;
    bool spilled;
    int fd;
    int64_t size;
    void *map;
};

MUST_CHECK int spool_append(struct spool *spool, struct span bytes, struct error *err);
/* Each ends the writing. What they give is padded, and lasts until spool_clear. */
MUST_CHECK int spool_blob(struct spool *spool, struct blob *blob, struct error *err);
MUST_CHECK int spool_map(struct spool *spool, struct span *bytes, struct error *err);
/* The same as a file. The descriptor stays the spool's. */
MUST_CHECK int spool_descriptor(struct spool *spool, struct error *err);
void spool_clear(struct spool *spool);

/* The descriptor of such a file, empty. */
MUST_CHECK int spool_open_file(struct error *err);
