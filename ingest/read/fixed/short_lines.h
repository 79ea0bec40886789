/* Which short lines have lost fields. Many programs trim a line's last blanks, so only its neighbours can tell. */
#pragma once

#include "ingest/read/fixed/layout.h"

enum { SAMPLED_LINES = 256 };

/* The first lines of a file. Zeroed, it is valid. */
struct line_lengths {
    size_t lengths[SAMPLED_LINES], count; /* in positions */
    bool is_padded;                       /* one ends in a blank, so the sender does not trim */
};

void line_lengths_add(struct line_lengths *sample, struct span line, bool counts_bytes);
/* A line with fewer positions than this stops before a field that its neighbours have. Sorts the sample. */
size_t line_lengths_least(struct line_lengths *sample, const struct fixed_layout *layout);
