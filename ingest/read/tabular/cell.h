/* Rows of text cells, and what a cell looks like. CSV, Excel and JSON arrays all give their first rows in this form. */
#pragma once

#include "base/buf.h"

/* The kinds from CELL_NUMBER on are values, which seldom name a column. */
enum cell_category {
    CELL_EMPTY,
    CELL_PLACEHOLDER, /* NA, -, ** */
    CELL_WORDS,
    CELL_CODE, /* SKU-1042, 12 Elm Street */
    CELL_NUMBER,
    CELL_PERIOD,      /* a date, a time or a range */
    CELL_OTHER_VALUE, /* a truth value, an address or a hash */
    CELL_KINDS,
};

struct cell_class {
    enum cell_category kind;
    bool is_year;
    bool is_unlike_names; /* words such as `NOK` or `Berg, Ann` */
    uint32_t shape;       /* equal for cells that are spelled alike: Oslo and Rome, 12.50 and 37.25 */
    uint32_t stem;        /* equal for texts that differ only in their numbers */
};

struct cell_row {
    const struct span *cells;
    size_t width;
    bool after_gap;    /* a blank line is right above it */
    bool is_announced; /* its line starts with `#Fields:` */
};

struct cell_class cell_classify_in_row(struct span cell, size_t width);
/* For its kind, which does not depend on its row. */
static inline struct cell_class cell_classify(struct span cell) {
    return cell_classify_in_row(cell, SIZE_MAX);
}

size_t cell_count_spaces(struct span cell);
/* How many follow one another from that offset on. */
size_t cell_count_digits(struct span cell, size_t from);
/* Such as `[m/s]`, `°C` or `kg`. */
bool cell_looks_like_unit(struct span text);
/* Without the blanks around it; empty past the row's end. */
struct span row_cell(const struct cell_row *row, size_t column);
size_t row_count_filled(const struct cell_row *row);
/* The position of the first filled cell, or the width. */
size_t row_first_filled(const struct cell_row *row);
/* The width without the empty cells at the end. */
size_t row_filled_width(const struct cell_row *row);
/* The position of the first number, date or other value, or SIZE_MAX. */
size_t row_first_value(const struct cell_row *row);
/* Whether the text is one of the words, in any ASCII case. `words` has a space before and after each. */
bool cell_is_among(struct span text, const char *words);
