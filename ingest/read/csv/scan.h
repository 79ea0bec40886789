/* The fast path: finds every field of a run of text with vector code, and copies whole rows into columns. It stops at
 * the first thing that only record.c can judge, such as a stray quote or an escape character. */
#pragma once

#include "ingest/read/csv/record.h"
#include "ingest/read/output/row_builder.h"

struct csv_index {
    /* Field i runs from starts[i] to the byte before starts[i + 1]. CR and LF each end a line. */
    uint32_t *starts;
    /* For each line, the number of the field that follows it. */
    uint32_t *lines;
    size_t line_count;
    /* The numbers of fields with a doubled quote, in order, and how many of them csv_fill has passed. */
    uint32_t *doubled;
    size_t doubled_count, doubled_done;
    bool quoted;  /* some field is */
    bool stopped; /* before the end of the text */
    size_t capacity;
};

bool csv_can_scan(const struct csv_dialect *dialect);
/* `text` is padded, and starts with a record. */
void csv_scan(const struct csv_dialect *dialect, struct span text, struct csv_index *index);
/* Appends the rows whose first fields have these numbers, in order. Each has the row builder's width at least. */
void csv_fill(const struct csv_dialect *dialect, const uint8_t *text, int64_t position, struct csv_index *index,
              const uint32_t *firsts, size_t count, struct row_builder *builder);
void csv_index_free(struct csv_index *index);
