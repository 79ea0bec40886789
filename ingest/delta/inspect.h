/* Looking into a table: its rows, its sources and its soundness. All of it is as of the last delta_refresh, and fails
 * with -ENOENT where there is no table. Strings and arrays are put in `arena`. */
#pragma once

#include "ingest/delta/table.h"

/* Whether a column is the one that says where a row came from, under whatever name. Data may have a `delivery_id`
 * too, in a column that no file brought because another tool or `schema` declared it. */
bool is_metadata_column(const struct field *field);

/* -ENOENT unless there is a table with columns; -EOPNOTSUPP, naming the cause, if its schema cannot be read. */
MUST_CHECK int delta_check_schema(const struct delta_table *table, struct error *err);

struct delta_totals {
    const char *id;
    int64_t version, commit_time;
    int64_t files, bytes;
    int64_t rows; /* -1 if a file has no statistics */
};
MUST_CHECK int delta_totals(struct delta_table *table, struct delta_totals *totals, struct arena *arena,
                            struct error *err);

struct delta_source {
    const char *id;
    const char *name; /* `host:DIR` or the URL; NULL if its manifest cannot be read */
    int64_t batch, commit_time;
    int64_t version;          /* of its last commit, or -1 where the log no longer tells */
    int64_t deliveries, rows; /* in that commit */
};
/* Every landfs source that has committed, the latest first. */
MUST_CHECK int delta_sources(struct delta_table *table, struct delta_source **sources, size_t *count,
                             struct arena *arena, struct error *err);

/* `rows` is a struct whose children are, by position, delta_schema's; a child may be NULL or constant (column.h).
 * A positive result ends the scan early. */
typedef int row_visitor(void *context, const struct column *rows, struct error *err);
/* Every row, the oldest file first. Call delta_totals first to keep a delta_schema across this call. */
MUST_CHECK int delta_scan(struct delta_table *table, row_visitor *visit, void *context, struct error *err);

struct delta_audit {
    /* Called for each fault: a data file that is missing, damaged or not as the log says. */
    void (*problem)(void *context, const char *message);
    /* Called for each run of rows that one delivery brought. */
    int (*delivery_rows)(void *context, struct span id, int64_t rows, struct error *err);
    void *context;
    struct delta_progress progress;
    int64_t files, rows; /* filled in */
};
/* Reads every live data file to its end. delta_replay from batch 0 checks a source's manifests and lists them. */
MUST_CHECK int delta_audit(struct delta_table *table, struct delta_audit *audit, struct error *err);
