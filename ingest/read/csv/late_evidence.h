/* Detection past the sampled rows. A record that is sound only under another way of quoting has the file read again
 * that way. A record that speaks against it then has the file read a last time, as it was detected. */
#pragma once

#include "ingest/read/csv/preamble.h"

/* Changes the detected dialect as the evidence asks. */
struct csv_dialect csv_revised_dialect(struct csv_dialect detected, enum late_evidence evidence);

struct csv_witness {
    struct span rest; /* from a record that is not sound to the end of the window */
    size_t len;       /* of that record */
    int64_t position;
    bool ends;
};

/* What the record shows, in a file that is read with the evidence `so_far`; which it returns if that is nothing new. */
enum late_evidence csv_weigh_record(struct csv_head *head, const struct options *options, enum late_evidence so_far,
                                    struct csv_witness witness, struct arena *arena);
