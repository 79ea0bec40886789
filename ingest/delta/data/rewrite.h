/* Reading the table's data files, and copying their rows to new ones. */
#pragma once

#include "ingest/delta/inspect.h"
#include "ingest/delta/log/log.h"
#include "ingest/delta/log/parquet_rows.h"
#include "ingest/parquet/reader.h"

/* The table's schema as a data file holds it: with physical names (physical.h), and without partition columns. */
struct field *stored_schema(const struct delta_table *table);
/* Like stored_schema, for rows that are copied to another file, with the hidden columns of row tracking after the
 * others. */
struct field *copied_schema(const struct delta_table *table);

/* Positions: of a metadata column in the stored schema, and of the delivery id within it. */
struct id_place {
    size_t holder, id;
};
/* All of them, since sources may name theirs differently, and one may change its name. The caller unrefs the array. */
GArray *find_delivery_ids(const struct delta_table *table);
/* NULL if the rows have none. */
const struct column *delivery_ids(const struct column *rows, struct id_place place);

/* Where a file of the log is in the table's store; NULL if it is somewhere else. */
const char *key_in_store(const struct delta_table *table, const char *key);
/* The caller frees the list. */
char **physical_partition_columns(const struct delta_table *table);
/* One for each partition column, NULL for null. They live in `arena`. */
const char **partition_values_of(const struct delta_table *table, const struct live_file *file, struct arena *arena);

/* read_parquet, less the rows that a deletion vector takes away. Also ERR_DAMAGED if the file is missing or is not as
 * the log says. */
MUST_CHECK int read_live_file(struct delta_table *table, struct parquet_reader *reader, const struct live_file *file,
                              const struct field *wanted, row_visitor *visit, void *context, struct error *err);

/* Makes `kept`, which came from column_for_field, hold just the chosen ones of `rows`. */
void take_rows(struct column *kept, const struct column *rows, const uint32_t *chosen, size_t count);

/* Whether another engine wrote it, or a file whose rows were copied to it. If not, its rows are as they were loaded. */
bool has_foreign_rows(const struct live_file *file);
/* With a new key in the partition of `file`, for which has_foreign_rows says the same. */
struct data_file *data_file_beside(const struct delta_table *table, const struct live_file *file);

/* A new data file in the making. */
struct file_rewrite {
    struct delta_table *table;
    const struct field *schema;
    struct data_file *file;
    struct upload *upload;
    struct parquet_writer *writer;
};

/* Starts a data file in the same partition as `like`. */
MUST_CHECK int rewrite_begin(struct file_rewrite *rewrite, struct delta_table *table, const struct field *schema,
                             const struct live_file *like, struct error *err);
/* In the place of `file`, which it takes. */
MUST_CHECK int rewrite_begin_at(struct file_rewrite *rewrite, struct delta_table *table, const struct field *schema,
                                struct data_file *file, struct error *err);
/* read_live_file for rows that are to be copied: also -EOPNOTSUPP if that would change a value. */
MUST_CHECK int rewrite_read(const struct file_rewrite *rewrite, struct parquet_reader *reader,
                            const struct live_file *file, row_visitor *visit, void *context, struct error *err);
/* A row_visitor. */
MUST_CHECK int rewrite_append(void *rewrite, const struct column *rows, struct error *err);
MUST_CHECK int rewrite_finish(struct file_rewrite *rewrite, struct data_file **file, struct error *err);
/* Removes the file unless it was finished. A zeroed rewrite is valid. */
void rewrite_clear(struct file_rewrite *rewrite);
#define AUTO_REWRITE __attribute__((cleanup(rewrite_clear))) struct file_rewrite

/* Deletes a finished file that no commit names, and frees it. A failure leaves it to vacuum. */
void discard_data_file(struct delta_table *table, struct data_file *file);
