/* Runs the command of the `decode` option on a file, and collects its output. */
#pragma once

#include "ingest/read/input/temp_buffer.h"
#include "ingest/read/reader.h"

/* Runs a shell command with the request's blob on its standard input, and appends its output, of at most `allowance`
 * bytes. Taking input and giving output count as steps. A command that fails is a verdict on the file, with the end of
 * what it said. */
MUST_CHECK int decode_run(const char *command, const struct read_request *request, int64_t allowance,
                          struct temp_buffer *output, struct error *err);
