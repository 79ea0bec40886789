/* The table's columns, for matching names loosely: in any case, and whatever the spaces and punctuation. */
#pragma once

#include "ingest/read/reader.h"
#include "ingest/read/tabular/cell.h"

struct known_columns {
    const struct field *fields; /* or NULL */
    char *const *other_names;   /* as read_request has them */
    size_t count;               /* 0 unless they are a table's or a schema's, and not only hints */
    bool are_numbered;          /* the table came from files without a header */
    GHashTable *keys;           /* made on first use */
};

struct known_columns known_columns_of(const struct read_request *request, const struct options *options);
void known_columns_clear(struct known_columns *known);
/* How many of the row's first cells are exactly the names of the first columns. */
size_t known_columns_lead(const struct known_columns *known, const struct cell_row *row);
/* How many of the row's cells are names of columns. */
size_t known_columns_match(struct known_columns *known, const struct cell_row *row);

#define AUTO_KNOWN_COLUMNS __attribute__((cleanup(known_columns_clear))) struct known_columns

static inline struct span name_in_files(const struct field *field) {
    return span_of(field->source_name ? field->source_name : field->name);
}
