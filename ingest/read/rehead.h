/* Headers among the records, as a producer that appends its whole output, or `cat *.csv`, leaves them. */
#pragma once

#include "ingest/read/grid.h"

#define SECOND_HEADER "this is a second header, and differs from the first"

/* Zeroed, it is valid. */
struct rehead {
    uint64_t layout;     /* of the grid that the rest describes */
    uint32_t sieve[256]; /* by a name's first and last byte: a bit for its length */
    struct buf names;    /* struct span, sorted */
};

/* Takes the rows that repeat the header out of a grid whose columns it named. Returns the first row that is another
 * header, under which the values would land in the wrong columns; or -1. At the start of an append, where headers
 * are likeliest, less evidence is enough. */
ssize_t rehead_sift(struct rehead *rehead, struct grid *grid, bool starts_append);
