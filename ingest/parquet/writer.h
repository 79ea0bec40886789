/* Writes one Parquet file from column batches, on the calling thread, in bounded memory. */
#pragma once

#include "base/options.h"
#include "ingest/column/column.h"
#include "ingest/store/store.h"

/* Of one leaf that is under no array or map. Bounds are slots of the leaf's type; those of a string may be cut, but are
 * still bounds, and valid UTF-8. */
struct leaf_statistics {
    const struct field *field; /* within the writer's schema */
    int64_t null_count;
    bool has_bounds; /* false if all null, binary, or holding a NaN */
    union bound {
        uint8_t boolean;
        int32_t int32;
        int64_t int64;
        int128_t wide;
        float float32;
        double float64;
        struct span span;
    } min, max;
};

struct parquet_summary {
    int64_t rows, size;
    size_t leaf_count; /* in schema order */
    struct leaf_statistics *leaves;
};

struct parquet_settings {
    const struct field *schema; /* must outlive the writer */
    enum compression compression;
    enum parquet_encodings encodings;
    /* A LONG leaf, or NULL. Threads that load parts of one file learn how many rows came before only at the end, so
     * its pages are held back, as deltas, and parquet_writer_finish shifts all its values. */
    const struct field *late_leaf;
};

struct parquet_writer;

/* Writes to `upload`, which stays the caller's to finish or abort. */
struct parquet_writer *parquet_writer_new(const struct parquet_settings *settings, struct upload *upload);
void parquet_writer_free(struct parquet_writer *writer);

/* `rows` is a struct whose children are, by position, the schema's. Nothing of it is kept. Row groups end unasked. */
MUST_CHECK int parquet_writer_append(struct parquet_writer *writer, const struct column *rows, struct error *err);
/* Memory in use, for a caller that keeps many writers open. */
size_t parquet_writer_memory(const struct parquet_writer *writer);
/* Ends the row group and gives back the buffers: all is then written but the late leaf and the footer. */
MUST_CHECK int parquet_writer_flush(struct parquet_writer *writer, struct error *err);
/* `*summary` lasts until the writer is freed. */
MUST_CHECK int parquet_writer_finish(struct parquet_writer *writer, int64_t late_shift,
                                     const struct parquet_summary **summary, struct error *err);
