/* How the values of a writer's schema reach columns: a tree of steps in the order of the bytes. */
#pragma once

#include "base/options.h"
#include "ingest/read/avro/types.h"

enum avro_action {
    READ_NULL,
    READ_BOOLEAN,
    READ_INT,
    READ_LONG,
    READ_FLOAT,
    READ_DOUBLE,
    READ_WIDENED, /* a number, into a float or double column of another kind */
    READ_STRING,
    READ_BINARY,
    READ_SYMBOL,
    READ_DATE,
    READ_TIMESTAMP,
    READ_DECIMAL,
    READ_DURATION,
    READ_SPELLED, /* a time, UUID or long decimal, as text */
    READ_JSON,    /* what columns cannot hold */
    READ_RECORD,
    READ_ENTRIES,
    READ_BRANCH,  /* a union whose branches share one column */
    READ_MEMBERS, /* a union as a struct */
    READ_UNWANTED,
    READ_DEFAULT,
};

struct avro_step {
    enum avro_action action;
    const struct avro_type *type; /* the writer's */
    struct column *column;        /* NULL for READ_UNWANTED */
    size_t count;
    struct avro_step *steps;
    size_t width;         /* of READ_ENTRIES: the columns that each entry fills */
    int128_t bound;       /* of READ_DECIMAL: the least value with too many digits */
    struct span fallback; /* of READ_DEFAULT: what its one step reads */
    const char *path;     /* "a.b", for messages and rescue */
};

struct avro_plan {
    struct column *root;
    struct avro_step step;
    size_t width;
};

/* `reader` is avroSchema, or NULL. The steps are allocated in `arena`; the caller frees `root`, on failure too. */
MUST_CHECK int avro_plan(const struct avro_type *writer, const struct avro_type *reader, const struct options *options,
                         struct arena *arena, struct avro_plan *plan, struct error *err);
