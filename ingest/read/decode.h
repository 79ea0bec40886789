/* The `decode` option. */
#pragma once

#include "ingest/read/spool.h"

/* Runs a shell command with `input` on its standard input, and appends its output, of at most `allowance` bytes. A
 * command that fails is a verdict on the file, with the end of what it said. */
MUST_CHECK int decode_run(const char *command, const struct blob *input, int64_t allowance, struct spool *output,
                          struct error *err);
