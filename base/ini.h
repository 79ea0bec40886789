/* INI files. A value may hold `;` and `#`, and be as long as a whole schema. Indenting means nothing.
 * inih allows that only with Debian's patch, and GKeyFile keeps no repeated key, so neither is used. */
#pragma once

#include "base/buf.h"

typedef int ini_visitor(void *context, const char *section, const char *name, const char *value, struct error *err);
/* ERR_SETTING, or the visitor's error, with the file and line. */
MUST_CHECK int ini_read(const char *file, ini_visitor *visit, void *context, struct error *err);
/* Like ini_read, in two steps. */
MUST_CHECK int ini_load(const char *file, struct buf *text, struct error *err);
MUST_CHECK int ini_visit(const char *file, struct span text, ini_visitor *visit, void *context, struct error *err);
