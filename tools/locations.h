#pragma once

#include "tools/verb.h"

/* Refuses an operand that holds a secret, and replaces a table's name in a catalog by its location. */
MUST_CHECK int locations_resolve(struct invocation *call, struct error *err);
