/* Most readers of JSON keep only the last value of a key that an object repeats. */
#pragma once

#include "ingest/json/text.h"

/* `object` is valid JSON, and padded. If it or an object in it repeats a key, returns a copy in `arena` in which the
 * repeats of `a` are `a#2`, `a#3` and so on; otherwise `object`. With `last_is_fixed`, its own last key never changes.
 */
struct span json_with_unique_keys(struct span object, bool last_is_fixed, struct arena *arena);
