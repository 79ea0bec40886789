/* What fits no column, on its way to `_rescued_data`. It lives in a scratch. */
#pragma once

#include "ingest/schema/types/scratch.h"

#define RESCUED_PATH_KEY "_file_path"

/* What is to be rescued under one name: for each row, JSON or nothing. */
struct rescued_field {
    const char *name;
    struct span key; /* the name as JSON, with its colon */
    const struct span *values;
    struct rescued_field *next;
};

struct rescued_fields {
    struct rescued_field *first, *last;
    size_t count;
    bool may_repeat; /* a name */
};

void rescued_fields_add(struct rescued_fields *rescued_fields, struct scratch *scratch, const char *name,
                        const struct span *values);
/* Appends a row's members, each with a comma after it. False if no key in them, or that of the path, can repeat. */
bool rescued_fields_append(struct buf *out, const struct rescued_fields *rescued_fields, size_t row);
/* One value as JSON, in the scratch. */
struct span rescued_field_value(struct scratch *scratch, const struct column *column, size_t row);
/* Where a row's value goes. `*rescued_fields` is NULL until some row has one. */
struct span *rescued_field_slot(struct scratch *scratch, struct span **rescued_fields, size_t rows, size_t row);
/* Every value of a column; NULL if it has none. */
struct span *set_all_aside(struct scratch *scratch, const struct column *column, size_t rows);
