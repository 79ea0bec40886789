/* The default values of a table's columns. */
#pragma once

#include "ingest/schema/convert/convert.h"

/* Gives its default to each column that the batch lacks. JSON and XML have no header, and their readers do not tell a
 * missing key from a null one: there each null takes the default, unless it stands for a value that was rescued. */
void defaults_fill(struct converter *converter, const struct full_plan *plan, const struct column *const *defaults,
                   const struct rescued_fields *rescued_fields, const struct column **columns, size_t rows);
