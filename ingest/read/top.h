/* Where the table starts in rows of cells, and what its first row looks like. For CSV and Excel. */
#pragma once

#include "ingest/read/known.h"

enum row_role { ROW_NAMES, ROW_DATA, ROW_DOUBTFUL };

struct table_top {
    size_t row; /* those above it are titles */
    enum row_role role;
    size_t matches;       /* with the known names, where those chose the row */
    bool contrast;        /* it has words where the rows below have numbers or dates */
    bool doubtful_names;  /* it has only words, but they go with the values below */
    bool blends_in;       /* it has only words, and nothing sets them apart from the values below */
    bool doubtful_title;  /* the first row could be a title or the header */
    size_t records_above; /* it has the known names, but this many rows above it are more like records than titles */
};

enum title_search {
    FIND_NO_TITLES,     /* the first row is the top */
    FIND_SPARSE_TITLES, /* a header was promised, so a full first row is one unless the known names say otherwise */
    FIND_ALL_TITLES,
};

/* `count` is from 1 to SAMPLE_ROWS. */
struct table_top top_locate(const struct sample_row *rows, size_t count, struct known *known, enum title_search search);
