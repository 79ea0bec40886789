/* The numbers that COBOL programs write. */
#pragma once

#include "ingest/read/fixed/layout.h"

/* Each gives the unscaled value, or false. `text` is trimmed and not empty. */
bool fixed_parse_digits(const struct fixed_field *field, struct span text, int128_t *value);
bool fixed_parse_bytes(const struct fixed_field *field, const uint8_t *bytes, int128_t *value);
double fixed_parse_float(const struct fixed_field *field, const uint8_t *bytes);
/* The ASCII spelling of one byte of an EBCDIC zoned number, which is the same in every code page. */
uint8_t fixed_zoned_from_ebcdic(uint8_t byte);
