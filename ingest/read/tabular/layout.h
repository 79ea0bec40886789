/* The detection model. A layout is one way to read the first rows of a table: so many titles, then a header or none,
 * then records. Its cost is what those roles cost, less what the same rows would cost as records. The cheapest wins. */
#pragma once

#include "ingest/read/tabular/known_columns.h"

enum { SAMPLE_ROWS = 60 };

struct table_sample {
    struct cell_row rows[SAMPLE_ROWS];
    size_t count;
    bool may_lack_first_name;      /* as R writes a table with row names */
    size_t remembered_width;       /* of the header that this path had, if it was written with this separator; else 0 */
    double top_costs[SAMPLE_ROWS]; /* what the dialect adds if the table starts with that row */
};

/* What the options and the path's history allow. */
struct layout_rules {
    struct known_columns known;
    bool finds_titles, needs_header;
    int64_t header_rows; /* -1 to detect them */
    bool may_resume;     /* the path's last file was taken away from under its producer */
    bool is_append;      /* the sampled rows were loaded before */
};

struct table_layout {
    double cost;
    size_t titles, header_rows;
    size_t first_record; /* a ruler or units may lie between the header and it */
    bool is_remembered, lacks_first_name;
    size_t record_width, ragged; /* the width of most records, and how many have another */
    size_t matches;              /* of its names with the known columns */
    bool has_contrast;           /* it has names above values */
    uint64_t fingerprint;        /* equal for layouts that give the same records */
};

struct layout_ranking {
    struct table_layout best;
    struct table_layout runner_up; /* the cheapest that gives other records; its cost is INFINITY if there is none */
};

struct layout_rules layout_rules_of(const struct read_request *request, const struct options *options);
/* For a sample that has rows. */
struct layout_ranking layout_rank(const struct table_sample *sample, struct layout_rules *rules, struct arena *arena);
/* Whether the runner-up is worth a word: in a refusal, or in a preview. */
bool layout_is_close(const struct table_layout *best, const struct table_layout *runner_up);
/* The layout's names, as one row: `Payroll` above `Heads` is `Payroll_Heads`. For a layout with header rows. */
struct cell_row layout_names(const struct table_sample *sample, const struct table_layout *layout, struct arena *arena);
