#pragma once

#include "tools/verb.h"

/* Prints a verb's help to standard output; with NULL, the overview. */
MUST_CHECK int help_print(const struct verb *verb, struct error *err);
