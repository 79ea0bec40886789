/* The detection model. A layout is one way to read the first rows of a table: so many titles, then a header or none,
 * then records. Its cost is what those roles cost, less what the same rows would cost as records. The cheapest wins. */
#pragma once

#include "ingest/read/tabular/known_columns.h"

enum { SAMPLE_ROWS = 60 };

struct table_sample {
    struct cell_row rows[SAMPLE_ROWS];
    size_t count;
    bool may_lack_first_name;          /* as R writes a table with row names */
    const struct cell_row *remembered; /* the header that this path had, if it was written with this separator */
    double top_costs[SAMPLE_ROWS];     /* what the dialect adds if the table starts with that row */
};

/* What the options and the path's history allow. */
struct layout_rules {
    const struct read_request *request;
    const struct options *options;
    struct arena *arena; /* for what detection makes */
    struct known_columns known;
    bool finds_titles, needs_header;
    int64_t header_rows; /* -1 to detect them */
    bool is_append;      /* the sampled rows were loaded before */
    bool has_all_rows;   /* a sample without records shows that the file has none */
    size_t first_number; /* of the column `_c<N>` */
};

struct table_layout {
    const struct table_sample *sample;
    double cost;
    size_t titles, header_rows;
    size_t first_record;   /* a ruler or units may lie between the header and it */
    struct cell_row names; /* `Payroll` above `Heads` is `Payroll_Heads`; of no width if there is no header */
    bool is_remembered;
    size_t record_width, ragged; /* the width of most records, and how many have another */
    size_t matches;              /* of its names with the known columns */
    bool has_contrast;           /* it has names above values */
    uint64_t fingerprint;        /* equal for layouts that give the same records */

    /* For messages. */
    int64_t skip_rows;   /* the value of skipRows that leaves out its titles */
    const char *dialect; /* the options that set it apart from its rival's dialect, or NULL */
};

/* A zeroed one is empty. */
struct layout_ranking {
    struct table_layout *best;
    struct table_layout *runner_up; /* the cheapest that gives other records; or NULL */
};

struct layout_rules layout_rules_of(const struct read_request *request, const struct options *options,
                                    struct arena *arena);
/* For a sample that has rows. */
struct layout_ranking layout_rank(const struct table_sample *sample, struct layout_rules *rules);
void ranking_add(struct layout_ranking *ranking, struct table_layout *layout);
/* Whether the runner-up is worth a word: in a refusal, or in a preview. */
bool ranking_is_close(struct layout_ranking ranking);
