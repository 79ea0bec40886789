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

/* Flags such rows above the row `end`, at which a section starts. */
void csv_close_section(struct csv_rows rows, size_t end);
/* Whether the header comes again from `offset` in the window on, with only such rows before it. */
bool csv_section_follows(struct csv_rows rows, size_t offset);
