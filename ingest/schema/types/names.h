/* What files call their columns, and what a table may call them. The caller frees each result. */
#pragma once

#include "ingest/column/column.h"

/* Names with one key are alike: they differ only in letter case, Unicode form or the white space around them. */
char *name_key(const char *name);
bool names_are_alike(const char *a, const char *b);
/* Without the white space around it. Borrows. */
struct span name_trimmed(const char *name);
/* The name, with one `_` for each run of characters that Delta's readers reject, and none added at either end. */
char *name_substitute(const char *name);
/* A name for each column that tells it from its siblings: `_c2` for a blank one, `note_2` for a header's second `note`.
 */
char **name_labels(const char *const *names, size_t count, enum naming naming);
