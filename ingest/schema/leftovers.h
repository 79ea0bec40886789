/* What fits no column, on its way to `_rescued_data`. It lives in a scratch. */
#pragma once

#include "ingest/schema/scratch.h"

/* What is to be rescued under one name: for each row, JSON or nothing. */
struct leftover {
    const char *name;
    struct span key; /* the name as JSON, with its colon */
    const struct span *values;
    struct leftover *next;
};

struct leftovers {
    struct leftover *first, *last;
};

void leftovers_add(struct leftovers *leftovers, struct scratch *scratch, const char *name, const struct span *values);
/* Appends a row's members, each with a comma after it. */
void leftovers_append(struct buf *out, const struct leftovers *leftovers, size_t row);
/* One value as JSON, in the scratch. */
struct span leftover_value(struct scratch *scratch, const struct column *column, size_t row);
/* Where a row's value goes. `*leftovers` is NULL until some row has one. */
struct span *leftover_slot(struct scratch *scratch, struct span **leftovers, size_t rows, size_t row);
/* Every value of a column; NULL if it has none. */
struct span *set_all_aside(struct scratch *scratch, const struct column *column, size_t rows);
