/* The rows of a data file that another engine has deleted without rewriting it. */
#pragma once

#include "ingest/delta/log/log.h"

/* Fills `deleted` with a bit for each of the file's `rows` rows. ERR_DAMAGED if the vector is missing or wrong. */
MUST_CHECK int deletion_vector_read(struct delta_table *table, const struct live_file *file, int64_t rows,
                                    struct buf *deleted, struct error *err);
/* Like deletion_vector_read, from the vector's bytes. Returns how many rows it deletes, or -1 if they are damaged. */
int64_t deletion_vector_decode(struct span bytes, int64_t rows, struct buf *deleted);

static inline bool row_is_deleted(const struct buf *deleted, int64_t row) {
    return deleted->data[row / 8] >> row % 8 & 1;
}
