/* The files that one task writes: a data file per partition, and its log of bad records. One thread's at a time. */
#pragma once

#include "ingest/load/layout.h"

/* Says how many rows of the file came before this task's, waiting for that if need be. */
struct row_shift {
    int64_t (*get)(void *context); /* NULL: the rows' indexes are right as they are */
    void *context;
};

struct output;

struct output *output_new(const struct output_layout *layout, struct row_shift shift);
/* `keep` leaves its finished files in the store. Takes NULL. */
void output_free(struct output *output, bool keep);

/* ERR_BAD_DATA: a value cannot name a partition, and nothing of these rows was written. */
MUST_CHECK int output_append(struct output *output, const struct shaped *shaped, struct error *err);
MUST_CHECK int output_finish(struct output *output, struct error *err);
/* The elements are `struct data_file *`. */
const GPtrArray *output_files(const struct output *output);
