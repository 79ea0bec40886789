/* The first rows of a table, and what their cells look like. */
#pragma once

#include "base/buf.h"

enum { SAMPLE_ROWS = 60 };

struct sample_row {
    const struct span *cells;
    size_t width;
    bool after_gap; /* an empty line is right above it */
};

enum cell_kind { CELL_EMPTY, CELL_NULL_WORD, CELL_WORDS, CELL_NUMBER, CELL_PERIOD, CELL_OTHER_VALUE, CELL_KINDS };

enum cell_kind cell_kind(struct span cell);
bool cell_is_filled(struct span cell);
size_t row_count_filled(const struct sample_row *row);
/* Trimmed; empty if there is none. */
struct span row_first_filled(const struct sample_row *row);
/* Its start, for a message. The caller frees it. */
char *row_describe(const struct sample_row *row);
/* A number such as 12.500, if all that have a point are of that form; else empty. */
struct span sample_doubtful_point(const struct sample_row *rows, size_t count);
/* The share of the cells that are numbers, dates and the like. */
double sample_value_share(const struct sample_row *rows, size_t count);
