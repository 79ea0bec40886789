/* What pandas keeps in a Parquet footer and in no column. */
#pragma once

#include "ingest/column/column.h"

/* A zeroed one is ready. */
struct pandas {
    struct column *index; /* a named index of evenly spaced integers, or NULL */
    int64_t start, step;
    struct buf remark; /* if some columns mean nothing without their units */
    struct column_batch batch;
    struct column root;
    uint64_t inner_layout;
};

void pandas_read_note(struct pandas *pandas, struct span note, int64_t rows, bool units_are_known);
/* The batch with the index as its last column, valid for as long as `batch` is. */
const struct column_batch *pandas_add_index(struct pandas *pandas, const struct column_batch *batch);
void pandas_free(struct pandas *pandas);
