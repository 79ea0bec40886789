/* The holder: the process that outlives keepers. It keeps the mount's connection, its records and the descriptors of
 * open files, and replaces a keeper that dies, hangs or is to be restarted. It never touches the mount or the ledger.
 *
 *   SIGHUP            read the settings again
 *   SIGTERM, SIGINT   stop
 *   SIGUSR1           restart with the installed program (`landfs restart`)
 *   SIGUSR2           end, and leave the mount to the holder that systemd starts next */
#pragma once

#include "base/buf.h"

struct holder_setup {
    const char *directory;
    const char *const *arguments; /* of each keeper after the first */
    int ready_fd;                 /* in the background: gets a byte once the mount serves, and is closed. Else -1 */
    int predecessor;              /* from holder_predecessor */
};

/* The way to a holder that has left its mount on that directory to this process, or -1. */
int holder_predecessor(const char *directory);

/* Returns in two processes. The first keeper gets its `*channel`. The holder gets -1 there, and returns the exit
 * status once the mount has ended. Both have the signals above blocked. */
MUST_CHECK int holder_run(const struct holder_setup *setup, int *channel, struct error *err);

/* In a keeper: whether it is to die when the holder does. A change of the thread's identity turns that off. */
void holder_bind_life(bool bound);
