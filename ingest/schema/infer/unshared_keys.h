/* JSON whose keys are data, such as ids. As columns they would slow the table for good, since columns never go. */
#pragma once

#include "ingest/schema/infer/node.h"

enum { MAX_UNSHARED_KEYS = 1000 };

/* ERR_BAD_DATA if the file at `path` brings more than that many columns that only one record has, and few others. */
MUST_CHECK int unshared_keys_check(const struct node *root, const char *path, struct error *err);
