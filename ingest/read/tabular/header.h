/* From the layout that won to the table's columns, or to the refusal of a file that has no clear winner. */
#pragma once

#include "ingest/read/output/row_builder.h"
#include "ingest/read/tabular/layout.h"

/* The columns, and what the rows after the sample are compared with. */
struct table_head {
    size_t width;           /* without unnamed, empty columns at the end */
    size_t named_width;     /* up to the last name */
    size_t header_width;    /* as written */
    size_t record_width;    /* of most records */
    size_t value_column;    /* the first in which the first record has a number or a date; or SIZE_MAX */
    bool starts_with_prose; /* the first record starts with three words or more */
    bool is_double_spaced;  /* blank lines between the records mean nothing */
    const char *remark;     /* why a file with no record must be kept, or NULL */
    struct buf runner_up;   /* the options of a reading that came close; else empty */
};

/* ERR_BAD_DATA if the runner-up is too close, or the file does not belong with the table. Otherwise sets the row
 * builder's columns and `head`. */
MUST_CHECK int header_settle(struct layout_rules *rules, struct layout_ranking ranking, struct row_builder *builder,
                             struct table_head *head, struct error *err);
/* Adds the titles, and a ruler or units, to a preamble. */
void header_keep_titles(const struct table_layout *layout, struct buf *preamble);
