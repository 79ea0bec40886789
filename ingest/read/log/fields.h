/* The fields of well-known logs, from their text to typed cells. */
#pragma once

#include "base/options.h"
#include "ingest/read/output/row_builder.h"

/* From LOG_WORD on, `-` stands for no value. */
enum log_kind {
    LOG_CELL, /* may spell any type, as a cell of CSV may */
    LOG_MESSAGE,
    LOG_WORD,
    LOG_INT,
    LOG_LONG,
    LOG_DATE,
    LOG_TIME,
};

/* What completes a time that names no zone or no year. */
struct log_clock {
    struct time_zone *zone;
    int64_t written; /* when the file was last changed, in seconds */
    unsigned year;   /* of that */
};

/* ERR_SETTING for an unknown `timeZone`. */
MUST_CHECK int log_clock_init(struct log_clock *clock, const struct options *options, struct error *err);
void log_clock_set(struct log_clock *clock, int64_t modified);
void log_clock_free(struct log_clock *clock);

struct type log_type(enum log_kind kind);
void log_set_typed(struct row_builder *builder, size_t column, enum log_kind kind, struct span text,
                   struct log_clock *clock);

/* Fills a cell of the row builder's next row. `text` is padded, and null without `data`. What does not parse is
 * rescued. */
static inline void log_set(struct row_builder *builder, size_t column, enum log_kind kind, struct span text,
                           struct log_clock *clock) {
    if (!text.data || (kind >= LOG_WORD && text.len == 1 && text.data[0] == '-'))
        builder->columns[column]->tags[builder->rows] = TAG_NULL;
    else if (kind <= LOG_WORD)
        row_builder_set_text(builder, column, text);
    else
        log_set_typed(builder, column, kind, text, clock);
}

/* Adds a row that has only its text. */
void log_add_corrupt(struct row_builder *builder, struct span record, int64_t position, const char *reason);
