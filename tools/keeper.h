/* The keeper's process, from the holder's first word to its end. */
#pragma once

#include "tools/mount_banner.h"

#define KEEPER_VERB "keeper"

/* For the first keeper of a mount, which has the verb's own settings and prints the banner. Returns the exit status. */
MUST_CHECK int keeper_process_run(const struct invocation *call, struct banner *banner, int channel, struct error *err);
/* Returns once a mount that was stopping on this directory has let go of it. */
void keeper_process_await_last(const char *directory);
