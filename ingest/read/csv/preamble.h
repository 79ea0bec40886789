/* The top of a CSV file: its dialect, titles and header. */
#pragma once

#include "ingest/read/csv/dialect.h"
#include "ingest/read/input/stream.h"
#include "ingest/read/tabular/header.h"

struct csv_head {
    struct csv_dialect dialect, detected; /* with late evidence, and without */
    bool has_columns;                     /* false for a file with no row at all */
    bool uses_quotes;                     /* the first rows show that quotes are not mere text */
    struct table_layout layout;
    struct table_head table;
    int64_t first_record, examined; /* positions: where the records start, and how far detection has looked */
    int64_t sampled;                /* where the rows end that it weighed in full */
    struct buf preamble;
    struct buf remembered; /* for later files of this path: the separator, a line feed and the names as a record */

    uint8_t announced_sep;
    struct arena arena;
    struct csv_record record;
    struct csv_reading reading;
};

/* Starts from `head->dialect` as the options give it, in which `sep` may be empty. Leaves the stream at the first
 * record, and the columns in `builder`. */
MUST_CHECK int csv_read_head(struct csv_head *head, const struct options *options, const struct read_request *request,
                             struct stream *stream, struct row_builder *builder, struct error *err);
/* Whether text that could be anything, such as prose or a log, is plainly a table. */
bool csv_is_table(struct csv_head *head, const struct options *options, const struct read_request *request,
                  struct span text, bool ends);
void csv_head_free(struct csv_head *head);
