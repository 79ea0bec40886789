/* What file.c must know of fixed_records_reader, whose `state` these take. */
#pragma once

#include "ingest/read/format.h"

/* From `recordLength`, or else from the layout. */
size_t fixed_record_length(const void *state);
/* Whether a file of a copybook that starts with these bytes is lines. `ends` says that they are all of it. */
bool fixed_has_lines(const void *state, struct span start, bool ends);

/* `stored` is the record with its descriptor. */
typedef int record_visitor(void *context, struct span record, struct span stored, struct error *err);
/* In place of opening the file: shows each record, those that `skipRows` counts too. */
MUST_CHECK int fixed_walk_records(void *state, const struct read_request *request, struct stream *stream,
                                  record_visitor *visit, void *context, struct error *err);
