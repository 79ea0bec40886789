/* Arrow stores a duration as a plain 64-bit integer. Only its own copy of the schema, a note in the footer, has the
 * unit.
 */
#pragma once

#include "base/options.h"
#include "ingest/parquet/read/schema.h"

/* Makes a duration of each leaf that the note calls one. A note that is damaged, or is of other columns, has no effect.
 */
void durations_apply_note(const struct stored_field *root, struct span note, enum duration_unit wanted);
/* ERR_BAD_DATA if a duration would go as text to a column of numbers, whose unit nothing records. */
MUST_CHECK int durations_check(const struct stored_field *stored, const struct field *known, struct error *err);
/* ISO 8601, as `PT90.5S`. `places` are the decimal places of the unit in a second. */
void duration_spell(struct buf *out, int64_t count, int places);
