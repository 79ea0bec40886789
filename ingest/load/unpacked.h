/* The nameless file in which splitting leaves parts for other workers: their bytes, an index, and its length. It never
 * outlives the keeper, so its format is free to change. */
#pragma once

#include "base/job.h"
#include "ingest/read/output/parts.h"

/* How many bytes one may take. Each leaves most of the free space, however many there are. */
int64_t unpacked_room(void);
GVariantBuilder *unpacked_index_new(void);
/* False, and it is left out, unless all its parts were kept. */
bool unpacked_index_add(GVariantBuilder *index, const struct job_input *container, const struct parts *parts);
/* Returns a descriptor, which stays the buffer's. */
MUST_CHECK int unpacked_finish(struct temp_buffer *buffer, GVariantBuilder *index, struct error *err);
/* Adds the wanted parts, whose store is `blob`. False, and none is added, if the file lacks this container. */
bool unpacked_read(int fd, const struct job_input *container, struct blob *blob, struct parts *parts);
