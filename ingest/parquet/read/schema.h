/* A file's schema in the table's types, with the legacy shapes of lists and maps resolved. */
#pragma once

#include "ingest/column/column.h"
#include "ingest/columnar/limits.h"
#include "ingest/parquet/format.h"

/* What turns a physical value into a slot. */
enum physical_conversion {
    CONVERT_NONE,
    CONVERT_SMALL_INTEGER, /* checks the range */
    CONVERT_UNSIGNED,
    CONVERT_DECIMAL,
    CONVERT_HUGE_DECIMAL, /* to text */
    CONVERT_TIMESTAMP,
    CONVERT_INT96,
    CONVERT_TIME,
    CONVERT_UUID,
    CONVERT_INTERVAL,
    CONVERT_DURATION_TEXT,
    CONVERT_DURATION_COUNT,
    CONVERT_FLOAT16,
    CONVERT_NULL,
};

struct levels {
    uint32_t definition; /* an entry of at least this level is not null here */
    uint32_t repetition; /* an entry of at most this level starts a row of the column... */
    uint32_t row;        /* ...if its definition level is at least this */
};

struct stored_field {
    const char *name;
    int64_t id; /* 0 for none */
    struct type type;
    struct levels levels;
    size_t child_count;
    struct stored_field **children;
    /* Of a leaf: */
    size_t chunk; /* its place among a row group's chunks */
    enum physical physical;
    size_t value_size; /* in PLAIN; 0 for booleans and byte arrays */
    enum physical_conversion conversion;
    enum time_unit unit;
    int scale;        /* of a decimal; of a duration, the places of its unit in a second */
    int wanted_scale; /* of CONVERT_DURATION_COUNT */
};

struct stored_schema {
    const struct stored_field *root;
    size_t chunk_count;
};

/* `elements` is the footer's list. The result lives in `arena`. Groups without leaves are left out. */
MUST_CHECK int stored_schema_parse(struct span elements, const struct limits *limits, struct arena *arena,
                                   struct stored_schema *schema, struct error *err);
