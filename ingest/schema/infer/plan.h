/* The internals of a schema plan, which row converters read. */
#pragma once

#include "ingest/schema/infer/node.h"

/* The children of the metadata column. */
enum origin_field {
    ORIGIN_DELIVERY_ID,
    ORIGIN_FILE_PATH,
    ORIGIN_FILE_NAME,
    ORIGIN_FILE_SIZE,
    ORIGIN_MODIFICATION_TIME,
    ORIGIN_ROW_INDEX,
    ORIGIN_PREAMBLE,
    ORIGIN_SOURCE,
    ORIGIN_INGEST_TIME,
    ORIGIN_FIELD_COUNT,
};

struct full_plan {
    struct schema_plan plan;
    struct node *root;
    size_t node_count;
    size_t rescued_place, corrupt_place, metadata_place, quarantine_place; /* in the schema, where it has them */
    bool has_required;
    /* A formula names a column that only a sample has been searched for: every batch outgrows the plan, once. */
    bool awaits_column;
    struct program *program; /* NULL with no computed column and no expectation */
};

static inline const struct full_plan *full_plan_of(const struct schema_plan *plan) {
    return (const struct full_plan *)plan;
}
