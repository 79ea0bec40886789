/* A plan, and how its rows are laid out in data files. Immutable but for `is_filled`; any number of threads may share
 * one. */
#pragma once

#include "ingest/delta/table.h"
#include "ingest/schema/shape.h"

#include <stdatomic.h>

/* Where a load writes. */
struct load_destination {
    const struct options *options;
    struct delta_table *table;  /* NULL: nothing is written */
    struct store *bad_records;  /* or NULL */
    char **partition_columns;   /* NULL-terminated */
    struct column_namer *namer; /* NULL with no table */
    int64_t opened;             /* the time that the table's defaults name */
};

struct output_layout {
    const struct load_destination *destination;
    struct schema_plan *plan;
    const char *missing_partition; /* a partition column that the plan lacks, so that no row can be written; or NULL */
    char **partition_columns;      /* as the schema spells them */
    char **physical_partition_columns; /* as data files do; NULL with no table */
    size_t partition_count;
    size_t *partition_places; /* positions in the plan's schema */
    size_t *stored_places;    /* the same, for each child of `stored` */
    struct field *stored;     /* the schema of a data file */
    size_t metadata_place;    /* among the children of `stored` */
    const struct field *row_index;
    atomic_bool *is_filled;                /* by position in the plan's schema: some file has had that column */
    struct table_constraints *constraints; /* or NULL */
};

MUST_CHECK int destination_open(struct load_destination *destination, const struct options *options,
                                struct delta_table *table, struct error *err);
void destination_close(struct load_destination *destination);

/* Takes `plan`, even when it fails. */
MUST_CHECK int layout_new(const struct load_destination *destination, struct schema_plan *plan,
                          struct output_layout **layout, struct error *err);
void layout_free(struct output_layout *layout);
