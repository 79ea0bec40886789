#pragma once

#include "ingest/read/csv/record.h"
#include "ingest/read/format.h"

/* As the options give it, so `sep` may be empty. `state` is csv_reader's. */
struct csv_dialect csv_stated_dialect(const void *state);

/* For choosing a format: whether the start of a text, which is padded, is plainly a table. `state` is csv_reader's. */
bool csv_recognises(void *state, const struct read_request *request, struct span text, bool ends);
