/* JSON text on its own: what a TYPE_TEXT column holds for a TAG_OBJECT, TAG_ARRAY or TAG_NUMBER value.
 *
 * Such text is strict JSON, whatever lenient options the file needed, except that a number may be NaN, Infinity or
 * -Infinity. It keeps the file's white space. Every span given to these functions must be followed by BUF_PADDING
 * readable bytes, as those of a column are. */
#pragma once

#include "ingest/column/column.h"

/* A value as a TYPE_TEXT column has it: a string is decoded, anything else is its own text. */
struct json_value {
    enum tag tag;
    struct span text;
};

/* Steps through the members of an object or the items of an array, whose text is known to be valid. */
struct json_walk {
    const uint8_t *at, *end;
    bool object;
};

struct json_walk json_walk_begin(struct span container);
/* False at the end. `key` may be NULL, and is empty for an item. Strings with escapes are decoded into `arena`. */
bool json_walk_next(struct json_walk *walk, struct arena *arena, struct span *key, struct json_value *value);

/* For text of unknown origin, such as a CSV cell: false unless it is exactly one strict JSON value, in UTF-8 and
 * nested at most `max_depth` deep. */
bool json_parse(struct span text, size_t max_depth, struct arena *arena, struct json_value *value);

/* Appends the value as JSON; TAG_VALUE is written as a string. */
void json_append(struct buf *out, struct json_value value);
