/* A report may have several sections, each under the same header. The totals that close one and the title of the next
 * are corrupt records, as the closing rows of a file are. */
#pragma once

#include "ingest/read/csv/preamble.h"

/* The rows that were read, and the text that they came from, which goes on past them. */
struct csv_rows {
    struct csv_head *head;
    struct row_builder *builder;
    struct span window;
    int64_t position; /* of the window */
};

/* Flags those of them that are right above the row `end`, which may be one past the last. Only a row and the text after
 * it count, so it does not matter where batches divide a file. */
void csv_close_section(struct csv_rows rows, size_t end);
