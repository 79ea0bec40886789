/* Bytes that are written once and then read at random: in memory while they are few, then in a nameless file under
 * TMPDIR or /var/tmp. A zeroed buffer is valid and empty. */
#pragma once

#include "ingest/store/blob.h"

struct temp_buffer {
    struct buf pending;
    bool spilled;
    int fd;
    int64_t size;
    void *map;
};

MUST_CHECK int temp_buffer_append(struct temp_buffer *buffer, struct span bytes, struct error *err);
/* Each ends the writing. What they give is padded, and lasts until temp_buffer_clear. */
MUST_CHECK int temp_buffer_blob(struct temp_buffer *buffer, struct blob *blob, struct error *err);
MUST_CHECK int temp_buffer_map(struct temp_buffer *buffer, struct span *bytes, struct error *err);
/* Like temp_buffer_map, as a file. The descriptor stays the buffer's. */
MUST_CHECK int temp_buffer_descriptor(struct temp_buffer *buffer, struct error *err);
void temp_buffer_clear(struct temp_buffer *buffer);

/* The descriptor of such a file, empty. */
MUST_CHECK int spool_open_file(struct error *err);
