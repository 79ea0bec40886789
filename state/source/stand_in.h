/* For a dry run: a temporary folder with copies of the ledger and of the private folder's small files. The keeper works
 * on these as it always does, so it decides as the real run would, and nothing that lasts is written. */
#pragma once

#include "state/source/source_dir.h"

/* Sets `stand_in` and `private_fd`. */
MUST_CHECK int stand_in_open(struct source_dir *source, struct error *err);
void stand_in_remove(struct source_dir *source);
