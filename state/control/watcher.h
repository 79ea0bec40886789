/* The thread that reports late tables and tends `.state`. It sleeps until one of the two is due. */
#pragma once

#include "state/control/hooks.h"
#include "state/report/tree.h"

struct watcher;

struct watcher *watcher_new(struct keeper *keeper, struct hooks *hooks);
void watcher_start(struct watcher *watcher, struct state_tree *tree);
/* Has it look again, after a change of the configuration or for the tree. Any thread may call it. */
void watcher_wake(void *watcher);
void watcher_stop(struct watcher *watcher);
void watcher_free(struct watcher *watcher);
