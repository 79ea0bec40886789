/* A JSON file that is an array of arrays holds a table as CSV does, with its titles and header among the items. */
#pragma once

#include "ingest/read/json/frame.h"
#include "ingest/read/tabular/header.h"

/* A zeroed one is valid. */
struct array_rows {
    bool is_table;
    int64_t first_record;       /* the items before this position are titles or the header */
    struct row_builder columns; /* only their names are used */
    struct table_head head;
    struct buf preamble, object;
    struct arena arena;
};

/* `items` is the window of `stream` from the first item of an array file. Sets `is_table` if that item is an array. */
MUST_CHECK int array_rows_open(struct array_rows *rows, struct frame *frame, const struct read_request *request,
                               const struct stream *stream, const uint8_t *items, struct error *err);
/* Writes a record, which is strict JSON, to `object` with the columns' names as keys. False if its length is wrong. */
bool array_rows_name(struct array_rows *rows, struct span array);
void array_rows_free(struct array_rows *rows);
