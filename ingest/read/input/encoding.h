#pragma once

#include <stdbool.h>

/* What Windows PowerShell's `>>` makes of a file of UTF-8: each line is in one of the two. To iconv it is the second.
 */
#define MIXED_ENCODING "UTF-8+UTF-16LE"

/* iconv's name for a character set that is spelled as Java, Python or people spell it. NULL stands for UTF-8, both
 * ways. The result lasts as long as `name`. */
const char *encoding_for_iconv(const char *name);
/* For such a name, or NULL. */
bool encoding_is_ebcdic(const char *encoding);
