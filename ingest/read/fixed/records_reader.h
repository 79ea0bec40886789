/* What file.c must know of fixed_records_reader, whose `state` these take. */
#pragma once

#include "base/buf.h"

/* From `recordLength`, or else from the layout. */
size_t fixed_record_length(const void *state);
/* Whether a file of a copybook that starts with these bytes is lines. `ends` says that they are all of it. */
bool fixed_has_lines(const void *state, struct span start, bool ends);
