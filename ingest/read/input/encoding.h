#pragma once

#include <stdbool.h>

/* iconv's name for a character set that is spelled as Java, Python or people spell it. NULL stands for UTF-8, both
 * ways. The result lasts as long as `name`. */
const char *encoding_for_iconv(const char *name);
/* For such a name, or NULL. */
bool encoding_is_ebcdic(const char *encoding);
