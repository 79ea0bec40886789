/* The thread that tells the core what inotify says of the source, under `load --watch`. */
#pragma once

#include "state/daemon/shell.h"

/* It does nothing for a mount, a bucket or a single run. The thread ends once `stop_fd` says so. */
void listener_start(struct keeper *keeper);
/* After a walk: tells the core whether it still has to list in order to find new files. */
void listener_review(struct keeper *keeper);
