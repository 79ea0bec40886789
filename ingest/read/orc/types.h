/* An ORC file's columns, each with its type in the table and the readers of its streams. */
#pragma once

#include "ingest/columnar/rescued_values.h"
#include "ingest/read/orc/runs.h"

enum orc_kind {
    ORC_BOOLEAN,
    ORC_BYTE,
    ORC_SHORT,
    ORC_INT,
    ORC_LONG,
    ORC_FLOAT,
    ORC_DOUBLE,
    ORC_STRING,
    ORC_BINARY,
    ORC_TIMESTAMP,
    ORC_LIST,
    ORC_MAP,
    ORC_STRUCT,
    ORC_UNION,
    ORC_DECIMAL,
    ORC_DATE,
    ORC_VARCHAR,
    ORC_CHAR,
    ORC_INSTANT,
    ORC_GEOMETRY,
    ORC_GEOGRAPHY,
};

/* By their numbers in the file; 4 is never read. */
enum orc_stream_kind { ORC_PRESENT, ORC_DATA, ORC_LENGTH, ORC_DICTIONARY, ORC_SECONDARY = 5, ORC_STREAM_KINDS };

struct orc_column {
    enum orc_kind kind;
    struct column_place place;
    size_t child_count;
    struct orc_column **children;
    /* Of the stripe that is being read: */
    bool has_nulls, has_dictionary;
    bool dictionary_suspect; /* it may hold text that is not UTF-8 */
    uint64_t dictionary_size;
    struct buf dictionary; /* struct span */
    struct run_reader streams[ORC_STREAM_KINDS];
    struct buf branches; /* of a union: for each row, then whether it is in one branch */
};

/* A zeroed one is empty. */
struct orc_types {
    GPtrArray *columns;       /* struct orc_column *, by their ids */
    struct column_place root; /* the first column's, or if that is no struct, a struct around it */
    bool has_local_times;
};

/* `messages` is tail.types. `types` must be empty, and is to be cleared even on failure. */
MUST_CHECK int orc_types_parse(struct span messages, const struct limits *limits, struct orc_types *types,
                               struct error *err);
void orc_types_clear(struct orc_types *types);
