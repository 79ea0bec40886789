/* The `pattern` option: a regular expression whose named groups are columns, or the name of a built-in one. */
#pragma once

#include "ingest/read/log/fields.h"
#include "ingest/read/log/regex.h"

struct log_column {
    size_t group;
    enum log_kind kind;
};

/* A zeroed one is valid. */
struct log_pattern {
    struct regex regex;
    struct log_column *columns;
    struct log_clock clock;
};

/* Gives the row builder its columns. */
MUST_CHECK int log_pattern_compile(struct log_pattern *pattern, const struct options *options,
                                   struct row_builder *builder, struct error *err);
void log_pattern_free(struct log_pattern *pattern);
/* Adds one row, for which the row builder has room. */
enum regex_outcome log_pattern_add(struct log_pattern *pattern, struct span record, int64_t position,
                                   struct row_builder *builder);
