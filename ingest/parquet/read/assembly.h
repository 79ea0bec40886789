/* The columns that are being read, and the rebuilding of their nulls and lists from the levels of their leaves. */
#pragma once

#include "ingest/columnar/rescued_values.h"
#include "ingest/parquet/read/cursor.h"

struct assembly {
    struct column_place place; /* owns the column, with its children, only at the root or when `hidden` */
    const struct stored_field *stored;
    const struct field *wanted; /* or NULL */
    bool hidden;                /* read only for the nulls of a struct that has no wanted member in the file */
    size_t child_count;
    struct assembly **children;
    struct cursor *cursor; /* its own, or for a group that of its first leaf */
};

/* Adds its leaves to `leaves`. `*out` is set, to be freed, even on failure. */
MUST_CHECK int assembly_new(const struct stored_field *stored, const struct field *wanted, GPtrArray *leaves,
                            struct assembly **out, struct error *err);
void assembly_free(struct assembly *assembly);

/* Gives every column its length, tags and offsets from what the cursors have read. On failure, `*blamed` is the one
 * that contradicts its parent. */
MUST_CHECK int assembly_fill(struct assembly *root, size_t rows, const struct assembly **blamed, struct error *err);
