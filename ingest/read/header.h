/* Whether a table's top row names its columns, and naming them. For CSV and Excel. */
#pragma once

#include "ingest/read/grid.h"
#include "ingest/read/top.h"

/* What the user said of the header, and how a format's messages spell that. */
struct header_setting {
    bool stated, value;
    const char *with, *without, *to_skip_titles;
};

/* 1 if the top row is a header, 0 if it is data. */
MUST_CHECK int header_decide(const struct table_top *top, const struct sample_row *row, struct known *known,
                             const struct header_setting *setting, struct error *err);
/* For a header that is its file's last row: why the file must be kept, or NULL if it surely holds nothing else. */
const char *header_remark_without_rows(const struct table_top *top, const struct sample_row *row, struct known *known,
                                       const struct header_setting *setting);
/* Names the columns: by position from the table where that applies, else from `names`, else from `_c<first_number>`. */
MUST_CHECK int header_apply(struct grid *grid, const struct span *names, size_t width, size_t first_number,
                            const struct known *known, const struct options *options, struct error *err);
