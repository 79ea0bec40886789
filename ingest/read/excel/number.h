/* A numeric cell as text: the number that was typed, or the date or time that its format makes of it. */
#pragma once

#include "ingest/column/column.h"

/* STYLE_ZEROS + N is a format of N zeros, such as `00000` for a postal code. */
enum cell_style {
    STYLE_NUMBER,
    STYLE_DATE,
    STYLE_DATE_TIME,
    STYLE_TIME,
    STYLE_DURATION,
    STYLE_ZEROS,
    STYLE_LAST = STYLE_ZEROS + 40
};

enum cell_style style_of_builtin(int64_t id);
enum cell_style style_of_code(const char *code);
/* Replaces the stored number in `text`, and returns the cell's tag. */
enum tag number_respell(struct buf *text, enum cell_style style, bool from_1904);
/* Like number_respell, for a number that is stored in binary; `text` gets it. */
enum tag number_spell(struct buf *text, double value, enum cell_style style, bool from_1904);
/* Replaces a date in `text` that is stored as 2024-05-01T18:00:00. A time alone is on the last day of 1899. */
void number_respell_date(struct buf *text, enum cell_style style);
