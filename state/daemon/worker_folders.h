/* Where the settings say that a confined worker has to write. */
#pragma once

#include "state/routing/routing.h"

/* For worker_link.folders. Equal lists give the same pointer, which is never freed. NULL under confineWorker=false. */
const char *worker_folders(const struct routing *routing, unsigned user);
