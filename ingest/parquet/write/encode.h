/* Turns what waits in a leaf into a page, and counts it into the chunk's bounds. */
#pragma once

#include "ingest/parquet/write/leaf.h"

/* These leave the values and the dictionary for the caller to forget. */
void encode_data_page(struct leaf *leaf, struct leaf_context *context);
/* Adds no page if none refers to the dictionary. */
void encode_dictionary_page(struct leaf *leaf, struct leaf_context *context);
/* Makes real pages of a chunk of the late leaf. */
void encode_late_pages(const struct leaf *leaf, struct column_chunk *chunk, struct leaf_context *context,
                       int64_t shift);

/* The waiting words, or spans of the waiting text in `scratch`. */
const void *leaf_held_values(const struct leaf *leaf, struct buf *scratch);
/* Writes a wide decimal in the leaf's `plain_size` bytes, and may overwrite 16. */
void encode_wide(const struct leaf *leaf, int128_t value, uint8_t *out);
/* The result is in `encoded`. */
struct span encode_deltas(struct span words, bool narrow, struct buf *encoded);
