/* Headers among the records: the same one, as `cat *.csv` leaves it, or that of another table. */
#pragma once

#include "ingest/read/tabular/header.h"

#define SECOND_HEADER "this is a second header, and differs from the first"

/* Zeroed but for the last four fields, it is valid. */
struct header_search {
    uint64_t layout;     /* of the row builder that the next two describe */
    uint32_t sieve[256]; /* by a name's first byte: a bit for its length and last byte */
    struct buf names;    /* struct span, sorted */
    const struct table_head *head;
    /* Whether a blank line is above the row builder's row, with at most a title between them. */
    bool (*follows_gap)(void *reader, size_t row);
    /* Told of each row that repeats the header, before any is removed; or NULL. */
    void (*starts_section)(void *reader, size_t row);
    void *reader;
};

/* Takes the rows that repeat the header out of a row builder whose columns it named. Returns the first row that is
 * another header, under which the values would land in the wrong columns; or -1. At the start of an append, where
 * headers are likeliest, less evidence is enough. */
ssize_t repeated_headers_remove(struct header_search *search, struct row_builder *builder, bool starts_append);
/* The length of `#Fields:` and the blanks after it, if the text starts so; else 0. */
size_t announcement_length(struct span text);
