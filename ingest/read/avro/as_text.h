/* Avro values that no column type holds, as text. */
#pragma once

#include "ingest/read/avro/cursor.h"

/* Appends a value of a logical type other than a duration, with no quotes. */
void avro_spell(struct avro_cursor *in, const struct avro_type *type, struct buf *out);
/* Appends any value as JSON, nested at most `depth` deep. */
void avro_to_json(struct avro_cursor *in, const struct avro_type *type, size_t depth, struct buf *out);
