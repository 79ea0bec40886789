/* Where the table starts in rows of cells, and whether its first row names the columns. For CSV and Excel. */
#pragma once

#include "ingest/read/grid.h"
#include "ingest/read/known.h"

enum row_role { ROW_NAMES, ROW_DATA, ROW_DOUBTFUL };

struct table_top {
    size_t row; /* those above it are titles */
    enum row_role role;
    size_t matches;      /* with the known names, where those chose the row */
    bool contrast;       /* it has words where the rows below have numbers or dates */
    bool doubtful_names; /* it has only words, but they go with the values below */
    bool blends_in;      /* it has only words, and nothing sets them apart from the values below */
    bool doubtful_title; /* the first row could be a title or the header */
    bool records_above;  /* it names the columns, but a row above it is more like a record than a title */
};

/* `count` is from 1 to SAMPLE_ROWS. Without `find_titles`, the first row is the top. */
struct table_top header_locate(const struct sample_row *rows, size_t count, struct known *known, bool find_titles);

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
