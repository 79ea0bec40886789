/* Takes the values at a path (see projection.h) out of a column, or copies them from it. A path goes through structs,
 * arrays, maps and variants, and through JSON wherever a text holds some. Results are views in the scratch. */
#pragma once

#include "ingest/schema/rules/projection.h"
#include "ingest/schema/shape.h"
#include "ingest/schema/types/scratch.h"

struct redaction {
    struct scratch *scratch;
    size_t max_depth; /* of JSON in a text */
    const struct projection *projection;
    struct exclusion *exclusion; /* where redact_column notes what its path meets */
};

/* Sets `doubtful` for each row that may still hold such a value, as in JSON that cannot be parsed. */
const struct column *redact_column(const struct redaction *redaction, const struct column *column, size_t rows,
                                   char *const *path, bool *doubtful);
/* For a path that has met nothing: notes a column that has all of its names further down, as an envelope has. */
void note_deeper_path(const struct redaction *redaction, const struct column *root, size_t rows, char *const *path);
/* As a TYPE_TEXT column, or NULL. It takes nothing from inside an array. */
const struct column *pick_column(const struct redaction *redaction, const struct column *column, size_t rows,
                                 char *const *path);
/* With a null in each of the marked rows. */
const struct column *blank_rows(struct scratch *scratch, const struct column *column, size_t rows, const bool *marked);
/* A copy with a list of children of its own. */
struct column *column_view(struct scratch *scratch, const struct column *column);
