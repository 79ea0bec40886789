/* Rows in our own memory, as a read-only table of SQLite. A statement may name it once and must run alone, so the
 * position lives in the table. */
#pragma once

#include <sqlite3.h>
#include <stddef.h>

/* The first member of its owner's struct. */
struct memory_table {
    size_t rows, row; /* `row` is the one that SQLite is at */
    /* A result that is not set is null. */
    void (*give)(struct memory_table *table, int column, sqlite3_context *result);
};

/* `columns` is as in CREATE TABLE. `table` must outlive the database. Returns SQLite's code. */
int memory_table_attach(sqlite3 *database, const char *name, const char *columns, struct memory_table *table);
