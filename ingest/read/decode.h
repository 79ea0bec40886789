/* The `decode` option. */
#pragma once

#include "ingest/read/reader.h"
#include "ingest/read/spool.h"

/* Runs a shell command with the request's blob on its standard input, and appends its output, of at most `allowance`
 * bytes. Taking input and giving output count as steps. A command that fails is a verdict on the file, with the end of
 * what it said. */
MUST_CHECK int decode_run(const char *command, const struct read_request *request, int64_t allowance,
                          struct spool *output, struct error *err);
