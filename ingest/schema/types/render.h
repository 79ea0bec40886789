/* Values and schemas as text. `field` gives the type, and the names of a struct's children; with a NULL field the
 * column's own are used. A NULL column is all null. */
#pragma once

#include "ingest/column/column.h"

/* Appends one JSON value. Decimals are numbers with every digit; dates, timestamps (RFC 3339 in UTC), binaries (base64)
 * and numbers that are not finite are strings; a map is an object. */
void render_json(struct buf *out, const struct field *field, const struct column *column, size_t row);
/* Like render_json, with no quotes or escapes around a flat value, and nothing for null. Pass it through
 * escape_printable on its way to a terminal. */
void render_text(struct buf *out, const struct field *field, const struct column *column, size_t row);
/* A line per column, with nested fields indented: name, type, the name in the files where it differs, and the file
 * that brought it. Safe for a terminal. */
void render_schema(struct buf *out, const struct field *schema);
