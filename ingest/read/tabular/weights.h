/* Every weight of the detection model. A cost is roughly in bits: one more makes a reading half as likely. After a
 * change, run tests/e2e/support/detection_score.py on seeds that you have not looked at. */
#pragma once

#include "ingest/read/tabular/cell.h"

struct separator_weight {
    const char *text;
    double as_separator;
    double in_value, in_prose; /* where it splits nothing; the same before a space or inside a number or a time */
};

enum { SEPARATOR_COUNT = 12, COMMON_SEPARATOR_COUNT = 4 };

/* Those marked "log" grow with the logarithm of their count, since one odd row
 * makes the next likelier. */
static const struct {
    double refusal_margin, preview_margin;
    double name[CELL_KINDS], title[CELL_KINDS], share[CELL_KINDS], rarity[CELL_KINDS];
    double unseen_rows, unlike_names_rarity, new_shape, repeated_text, max_surprise;
    double name_after_its_kind, name_in_cross_table, name_in_series, year_in_series, unnamed_index, unnamed_gap, unit,
        no_unit, ungrouped_label;
    double title_unlike_records, first_title, later_title, full_title, numbered_title, record_as_title,
        labelled_title_share, note_among_records;
    double group_row, units_row, announced_header, labelled_header, ragged_first_record, ragged_row;
    double no_header, no_header_as_before, titles_without_header, resumed_header, stranger, known_name, max_known_names;
    double changed_on_append, wide_header, unnamed_first_column, narrow_header, very_narrow_header, last_row_as_header,
        plain_header_under_titles;
    struct separator_weight separators[SEPARATOR_COUNT];
    double long_separator, absent_separator, other_than_extension, remembered_separator, overruled_separator,
        many_spaced_columns, split_lists;
    double no_quotes, no_quotes_with_tabs, apostrophes, backslashes, escapes_unquoted, trimmed, quoted_lines;
    double stray_quote, quote_in_value, spaced_header, quoted_header, lines_as_values, max_in_header, clean_file_share,
        swallowed_share, swallowed_enough;
} WEIGHT = {
    /* clang-format off */
    /* A runner-up that is closer than this fails the file; is shown by `preview`. */
    .refusal_margin = 2, .preview_margin = 5,

    /* One cell:   empty  placeholder  words  code  number  period  other value */
    .name =       {4,     10,          0,     3,    10,     8,      14},
    .title =      {0,     2,           2.5,   2.5,  3,      2.5,    4},
    .share =      {0.12,  0.04,        0.4,   0.4,  0.3,    0.1,    0.04}, /* of the cells of any table */
    .rarity =     {0,     0,           0,     12,   4,      4,      0},    /* of having the shape of the cells below */
    .unseen_rows = 0.5, .unlike_names_rarity = 16, .new_shape = 2, .repeated_text = 5, .max_surprise = 5,
    .name_after_its_kind = 0.4, .name_in_series = 1.5, .year_in_series = 0, .unnamed_index = 1.5, .unnamed_gap = 6,
    .name_in_cross_table = -1, .unit = -2, .no_unit = 8, .ungrouped_label = 5,

    /* One row, by its role. */
    .first_title = 4, .later_title = 1.5, .full_title = 4, .numbered_title = 12, .record_as_title = 20,
    .labelled_title_share = 0.2, .note_among_records = 3, .group_row = 4, .units_row = 4, .announced_header = -20,
    .title_unlike_records = -4, .labelled_header = 2, .ragged_first_record = 8, .ragged_row = 5 /* log */,

    /* The header as a whole. A stranger has none of the table's names. */
    .no_header = 4.5, .no_header_as_before = -3.5, .titles_without_header = 5, .resumed_header = -1.5, .stranger = 4.5,
    .known_name = -8, .max_known_names = -16, .changed_on_append = 30,
    .wide_header = 3, .unnamed_first_column = 3, .narrow_header = 7, .very_narrow_header = 12,
    .last_row_as_header = 12, .plain_header_under_titles = 2,

    /* The dialect. The common separators come first, and the colon and the space last. */
    .separators = {{",", 0, 3.5, 0.9}, {";", 1, 3.5, 1.5}, {"\t", 1, 5, 5}, {"|", 1.5, 4, 4},
                   {"^", 3, 3.5, 3.5}, {"~", 3, 3.5, 3.5}, {"\1", 1, 8, 8}, {"\37", 1, 8, 8}, {"¦", 2, 5, 5},
                   {"þ", 7, 2, 2},     {":", 7, 2, 0},     {" ", 10.5, 0.5, 1.5}},
    .long_separator = 3, .absent_separator = 4, .other_than_extension = 2.5, .remembered_separator = -6,
    .overruled_separator = 6, .many_spaced_columns = -4, .split_lists = 6,
    .no_quotes = 9, .no_quotes_with_tabs = 3.5, .apostrophes = 3, .backslashes = 2.5, .escapes_unquoted = 0.5,
    .trimmed = 1.5, .quoted_lines = 8, .stray_quote = 6 /* log */, .quote_in_value = 5 /* log */,
    .spaced_header = 3, .quoted_header = 8.5, .lines_as_values = 6,
    .max_in_header = 12, .clean_file_share = 0.2,
    .swallowed_share = 0.6, .swallowed_enough = 6,
    /* clang-format on */
};
