#pragma once

#include "ingest/read/format.h"

/* For choosing a format: whether the start of a text, which is padded, is plainly a table. `state` is csv_reader's. */
bool csv_recognises(void *state, const struct read_request *request, struct span text, bool ends);
