/* Reads Parquet files into column batches, a page at a time. A reader serves one thread, for file after file, and keeps
 * its buffers between them. A file that lacks its footer is ERR_CUT; a damaged or encrypted one is ERR_BAD_DATA. */
#pragma once

#include "ingest/parquet/writer.h"

struct parquet_reader;

/* `options` gives the limits and the calendars, and must outlive the reader. NULL is for a table's own files. */
struct parquet_reader *parquet_reader_new(const struct options *options);
void parquet_reader_free(struct parquet_reader *reader);
typedef struct parquet_reader ParquetReader;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParquetReader, parquet_reader_free)

/* Leaves the previous file and reads the footer. `blob` must outlive the reading.
 *
 * With `wanted` NULL, batches have all of the file's columns. Otherwise only those of `wanted` are read: at every depth
 * the children are, by position, those of `wanted`, matched by id or, with none, by name (exactly, or else in any ASCII
 * case), and NULL where the file has none. Leaves keep the file's type, for column_widen to check. `wanted` must
 * outlive the reading. */
MUST_CHECK int parquet_reader_open(struct parquet_reader *reader, const struct blob *blob, const struct field *wanted,
                                   struct error *err);

struct row_group {
    int64_t first_row, rows;
    int64_t offset; /* of its first page; always within the file */
};

/* Valid until the next open. */
const struct row_group *parquet_reader_groups(const struct parquet_reader *reader, size_t *count);
/* The JSON that pandas noted in the footer, or empty. Valid until the next open. */
struct span parquet_reader_pandas(const struct parquet_reader *reader);
/* Whether the footer has Arrow's schema, which gives durations their units. */
bool parquet_reader_has_arrow_schema(const struct parquet_reader *reader);
/* ERR_BAD_DATA, naming durationUnit, if a duration would go as text to a column of numbers. `known` may be NULL. */
MUST_CHECK int parquet_reader_check_durations(const struct parquet_reader *reader, const struct field *known,
                                              struct error *err);
/* The next batches come from the row groups [first, end), from their start. At first they come from all. */
void parquet_reader_select(struct parquet_reader *reader, size_t first, size_t end);
/* Like parquet_reader_select, for the rows [first, end). Starting within a row group takes longer. */
void parquet_reader_select_rows(struct parquet_reader *reader, int64_t first, int64_t end);

/* 1 and a batch of one row group, valid until the next call; 0 at the end. Its positions are row numbers in the file,
 * from 0. Its columns are never `constant`. */
MUST_CHECK int parquet_reader_next(struct parquet_reader *reader, const struct column_batch **batch, struct error *err);
