/* One Delta table as a landfs source sees it. A worker keeps it open between jobs, so that a commit reads only the
 * log entries that are new. One thread's, except for its store. */
#pragma once

#include "base/job.h"
#include "base/options.h"
#include "ingest/column/field.h"
#include "ingest/parquet/writer.h"
#include "ingest/store/store.h"

struct delta_table;

/* The table need not exist. Reads nothing yet. */
MUST_CHECK int delta_open(const char *location, const struct options *options, struct delta_table **table,
                          struct error *err);
void delta_close(struct delta_table *table);
struct store *delta_store(struct delta_table *table);

/* Catches up with the log. A table that vanished or was replaced is simply seen as it now is. */
MUST_CHECK int delta_refresh(struct delta_table *table, struct error *err);
/* Reads the log afresh if another writer has overwritten one of its recent commits. */
MUST_CHECK int delta_confirm(struct delta_table *table, struct error *err);
/* As of the last refresh or commit, and valid until the next. NULL while there is no table, or only one that no
 * rows have given a schema yet. */
const struct field *delta_schema(const struct delta_table *table);
/* NULL-terminated. NULL when the schema is. */
const char *const *delta_partition_columns(const struct delta_table *table);
/* Refuses, by name and with -EOPNOTSUPP, a feature that landfs cannot honour. */
MUST_CHECK int delta_check_writable(const struct delta_table *table, struct error *err);
/* ERR_SETTING for table options that cannot work. */
MUST_CHECK int delta_check_options(const struct options *options, struct error *err);
/* -ESTALE unless it is the table, at the batch, that the job expects. See also peer_shards_check_overlap. */
MUST_CHECK int delta_check_expected(struct delta_table *table, const struct job *job, struct error *err);
/* Strings are put in `arena`. It may have to read more of the log, but never after this source has committed. */
MUST_CHECK int delta_describe(struct delta_table *table, const char *source_id, struct table_state *state,
                              struct arena *arena, struct error *err);

/* With column mapping, gives each new field of a load's schemas its physical name and id. A field gets the same ones in
 * every schema, since data files that were written under an earlier plan are kept. */
struct column_namer;
struct column_namer *column_namer_new(const struct delta_table *table);
void column_namer_apply(struct column_namer *namer, struct field *schema);
void column_namer_free(struct column_namer *namer);
/* A column, and a list of columns, as data files name them (physical.h). The caller frees the result. */
struct field *delta_physical_field(const struct delta_table *table, const struct field *field);
char **delta_physical_names(const struct delta_table *table, const struct field *schema, const char *const *names);

/* A finished data file that no commit names yet. */
struct data_file {
    char *key;
    char **partition_values; /* one per partition column, each as Delta spells it or NULL; NULL with no such columns */
    char **partition_columns;
    size_t partition_count;
    int64_t size, rows;
    char *statistics;
};
void data_file_free(struct data_file *file);

/* Any thread may call these four. */
/* Appends one row of a partition column as Delta spells it; false for null. */
bool delta_partition_value(const struct column *column, struct type type, size_t row, struct buf *out);
/* ERR_BAD_DATA if the value, as Delta spells it or NULL, is too long for the name of a folder. */
MUST_CHECK int delta_check_partition_value(const char *column, const char *value, struct error *err);
/* With a new, unique key in its partition's folder. Copies the values. */
struct data_file *data_file_new(const char *const *partition_columns, const char *const *partition_values);
/* Fills in the size, rows and statistics. `schema` is the one that it was written with. */
void data_file_describe(struct data_file *file, const struct delta_table *table, const struct field *schema,
                        const struct parquet_summary *summary);

/* Long work reports how far it is. `report` may be NULL; returning false stops the work with -ECANCELED. */
struct delta_progress {
    bool (*report)(void *context, int64_t bytes_done, int64_t bytes_total);
    void *context;
};

struct delta_batch {
    const struct job *job; /* the JOB_COMMIT: source, expected table and batches */
    const struct options *options;
    const struct field *schema;           /* the table's with this batch's changes; NULL if there are no data files */
    const char *const *partition_columns; /* for a new table */
    size_t file_count;
    struct data_file *const *files;
    size_t entry_count; /* for the manifest: loaded, appended, duplicate, adopted, and removed, whose rows go */
    const struct outcome *entries;
    bool replaces_all;         /* every row that the table has goes */
    const struct draft *draft; /* or NULL: it takes the place of the rows and the schema */
    int64_t *refused_removal;  /* with ERR_DELETED_ROWS, is set to the place of the job's removal to blame */
    struct delta_progress progress;
};

/* Makes the data files and the manifest durable, then commits, again if it loses a race. -ESTALE: nothing was
 * committed, and the batch must be planned anew. After any other error the outcome is unknown. */
MUST_CHECK int delta_commit(struct delta_table *table, const struct delta_batch *batch, struct error *err);

/* Records in the table's folder that some of its corrupt records are logged at `location`, for `landfs erase`. */
MUST_CHECK int delta_note_bad_records(struct delta_table *table, const char *location, struct error *err);

/* Whether a commit that ended so is certain to name no file. */
static inline bool delta_commit_was_refused(int result) {
    return result == -ESTALE || result == -EOPNOTSUPP || result == ERR_DELETED_ROWS;
}

/* Returns 1 or 0. It may refresh the table. */
MUST_CHECK int delta_has_rows(struct delta_table *table, struct error *err);
/* After delta_has_rows: sets `*name`, which is NULL and which the caller frees, if another source has added rows since
 * this one's last snapshot. The shards of a source count as one. */
MUST_CHECK int delta_find_other_source(struct delta_table *table, const char *source_id, char **name,
                                       struct error *err);
/* After delta_has_rows: `*result` is positive if the batch's greatest value of sequenceBy is above the table's, and 0
 * if they are equal or either has no rows. */
MUST_CHECK int delta_compare_sequences(struct delta_table *table, const struct delta_batch *batch, int *result,
                                       struct error *err);

/* Gives the entries of this source's batches after `after_batch`, oldest first, some at a time. */
typedef int manifest_visitor(void *context, const struct outcome *entries, size_t count, struct error *err);
MUST_CHECK int delta_replay(struct delta_table *table, const char *source_id, int64_t after_batch,
                            manifest_visitor *visit, void *context, struct error *err);

/* For a JOB_SYNC that audits, whose `reply->table` is filled in: gives the entries of this source's overwritten batches
 * as the reply's outcomes, and takes out again the rows that those batches took out. */
MUST_CHECK int delta_find_overwritten(struct delta_table *table, const struct job *job, struct reply *reply,
                                      struct arena *arena, struct error *err);

/* Whatever is due of checkpoint, log clean-up, folding, compaction and vacuum. Safe beside any other writer. */
MUST_CHECK int delta_maintain(struct delta_table *table, const char *source_id, const struct options *options,
                              struct error *err);
