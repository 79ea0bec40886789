/* A batch as SQLite's table `batch`, with a program's inputs for columns. */
#pragma once

#include "ingest/schema/sql/expression.h"
#include "ingest/schema/value/parse.h"

struct batch_table {
    const struct input *inputs;
    size_t input_count;
    const struct column **columns; /* one per input; NULL for all null */
    size_t rows, row;              /* `row` is the one that SQLite is at */
    struct parser *parser;
    struct buf text;
};

/* `table` must outlive the database. */
MUST_CHECK int batch_table_attach(sqlite3 *database, struct batch_table *table, struct error *err);
