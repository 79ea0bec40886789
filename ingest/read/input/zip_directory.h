/* What libarchive does not tell of a zip's members: where their data is, and its checksum. */
#pragma once

#include "ingest/store/blob.h"

struct deflated_member {
    int64_t data_offset;
    uint32_t checksum;
};

/* Appends the deflated members of more than `least_size` bytes that start in the first 4 GiB. `offset` and `size` are
 * the directory's, as the end record has them. */
MUST_CHECK int zip_directory_list(const struct blob *blob, int64_t offset, int64_t size, uint32_t least_size,
                                  GArray *members, struct error *err);
