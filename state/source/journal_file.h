/* The file that holds the journal (core/journal.h). */
#pragma once

#include "state/core/journal.h"
#include "state/source/source_dir.h"

/* Only a mount makes it. Where there is none, `*fd` is negative and `*image` NULL. The caller frees the image. */
MUST_CHECK int journal_file_open(const struct source_dir *source, bool is_mounting, int *fd,
                                 struct journal_image **image, struct error *err);
/* Its id is in `arena`. */
struct boot this_boot(struct arena *arena);
