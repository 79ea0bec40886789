/* What zip and tar share of libarchive. */
#pragma once

#include "base/lazy.h"

#include <archive.h>
#include <archive_entry.h>

/* archive_read_next_header, and the entry's name in UTF-8, or NULL. The caller frees that. */
int entries_next(struct archive *archive, struct archive_entry **entry, char **name);
/* What went wrong, fit for a message. The caller frees it. */
char *entries_trouble(struct archive *archive);
