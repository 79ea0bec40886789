/* A choice among the rows of one data file, and copying the rows on either side of it. Any thread may use these. */
#pragma once

#include "ingest/delta/data/rewrite.h"

/* Rows count from 0 as read_live_file gives them. A zeroed one is valid. */
struct row_marks {
    struct buf bits;
    int64_t rows, marked; /* `rows` is set by whoever reads the file */
};

void marks_set(struct row_marks *marks, int64_t row);

static inline bool marks_have(const struct row_marks *marks, int64_t row) {
    return (size_t)row / 8 < marks->bits.len && marks->bits.data[row / 8] >> row % 8 & 1;
}

/* Writes the rows that are not marked to a new data file. */
MUST_CHECK int marks_write_rest(const struct row_marks *marks, struct delta_table *table, const struct live_file *file,
                                struct data_file **rest, struct error *err);
/* Writes those that are to a new file of the change data feed. */
MUST_CHECK int marks_write_deletes(const struct row_marks *marks, struct delta_table *table,
                                   const struct live_file *file, struct data_file **deletes, struct error *err);
