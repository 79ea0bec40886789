/* The `pattern` option: a regular expression whose named groups are columns, or the name of a built-in one. */
#pragma once

#include "ingest/read/log/fields.h"
#include "ingest/read/log/regex.h"

struct log_column {
    size_t group;
    enum log_kind kind;
};

/* Zeroed, it is valid. */
struct log_pattern {
    struct regex regex;
    struct log_column *columns;
    struct log_clock clock;
};

/* Gives the grid its columns. */
MUST_CHECK int log_pattern_compile(struct log_pattern *pattern, const struct options *options, struct grid *grid,
                                   struct error *err);
void log_pattern_free(struct log_pattern *pattern);
/* Adds one row, for which the grid has room. */
enum regex_outcome log_pattern_add(struct log_pattern *pattern, struct span record, int64_t position,
                                   struct grid *grid);
