/* The thread that announces problems which no event does, such as a late feed, and tends the spool and `.state`. It
 * sleeps for as long as none of those needs it. */
#pragma once

#include "state/control/hooks.h"
#include "state/report/tree.h"

struct watcher;

struct watcher *watcher_new(struct keeper *keeper, struct hooks *hooks);
void watcher_start(struct watcher *watcher, struct state_tree *tree);
/* Has it look again, after a change of the configuration or for the tree. Any thread may call it. */
void watcher_wake(void *watcher);
/* A commit or a problem may have left a version in the spool. */
void watcher_notice(struct watcher *watcher);
void watcher_stop(struct watcher *watcher);
void watcher_free(struct watcher *watcher);
