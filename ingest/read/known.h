/* The table's columns, for matching names loosely: in any case, and whatever the spaces and punctuation. */
#pragma once

#include "ingest/read/reader.h"
#include "ingest/read/sample.h"

struct known {
    const struct field *fields; /* or NULL */
    bool complete;              /* they are a table's or a schema's, not only hints */
    GHashTable *keys;           /* made on first use */
};

struct known known_of(const struct read_request *request, const struct options *options);
void known_clear(struct known *known);
/* Whether the row holds nothing but the table's names, so that no other row need be looked at. */
bool known_is_header(struct known *known, const struct sample_row *row);
size_t rows_count_shared_names(const struct sample_row *a, const struct sample_row *b);
size_t known_matches(struct known *known, const struct sample_row *row);

static inline bool known_is_one_column(const struct known *known) {
    return known->complete && known->fields->child_count == 1;
}

/* These two need `fields`. The first tells whether the table came from files without a header. */
bool known_is_numbered(const struct known *known);
struct span known_name(const struct known *known, size_t column);
