/* Checks of the conversion of text that hold for any input. */
#pragma once

#include "ingest/schema/value/parse.h"

/* The column loops agree with parse_value for every type and footing, a value's rendering reads back as itself, and
 * floats and doubles are those of the C library. Aborts otherwise. */
void check_conversions(struct value_parser *parser, enum tag tag, struct span text);
