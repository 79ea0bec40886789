/* A batch as SQLite's table `batch`, with a program's inputs for columns. */
#pragma once

#include "base/memory_table.h"
#include "ingest/schema/sql/expression.h"
#include "ingest/schema/value/parse.h"

struct spelled_day {
    int32_t day;
    uint8_t len; /* 0 while unused */
    char text[16];
};

struct batch_table {
    struct memory_table base;
    const struct formula_input *inputs;
    size_t input_count;
    const struct column **columns; /* one per input; NULL for all null */
    struct value_parser *parser;
    struct buf *texts; /* one per input, for a value that is not text in its column */
    struct spelled_day days[1024];
};

/* `table` must outlive the database. */
MUST_CHECK int batch_table_attach(sqlite3 *database, struct batch_table *table, struct error *err);
