/* The top of a CSV file: its separator, titles and header. */
#pragma once

#include "ingest/read/csv/record.h"
#include "ingest/read/header.h"
#include "ingest/read/stream.h"

struct csv_head {
    struct csv_dialect dialect;
    bool has_columns; /* false for a file with no row at all */
    bool has_header;
    const char *remark; /* if nothing shows that the only row is a header; else NULL */
    size_t named_width; /* rows may leave out the unnamed columns at the end */
    size_t usual_width; /* more than the header's, if most records end with separators that it lacks */
    size_t title_rows;
    struct buf preamble, remembered;

    uint8_t announced_sep;
    struct arena arena;
    struct csv_record record;
};

/* Starts from `head->dialect` as the options give it, in which `sep` may be empty. Leaves the stream at the first
 * record, and the columns in `grid`. */
MUST_CHECK int csv_read_head(struct csv_head *head, const struct options *options, const struct read_request *request,
                             struct stream *stream, struct grid *grid, struct error *err);
/* Whether text that could be anything, such as prose or a log, is plainly a table. */
bool csv_is_table(struct csv_head *head, const struct options *options, const struct read_request *request,
                  struct span text, bool ends);
/* The refusal of CSV_TOO_WIDE. */
int csv_refuse_width(const struct csv_dialect *dialect, struct stream *stream, int64_t position, struct error *err);
void csv_head_free(struct csv_head *head);
