/* Runs onCommit and onProblem, away from loading. Each command runs for one event at a time, in order. Commits to a
 * table that pile up behind it become one event. Any thread may call these; none blocks but the last two. */
#pragma once

#include "state/keeper.h"

struct hooks;

struct hooks *hooks_new(void);
/* `kind` names a problem: "failed", "late", "drift" and so on. It must be constant. */
void hooks_announce(struct hooks *hooks, const struct options *options, const char *source, const char *kind,
                    const struct keeper_event *event);
/* Waits up to `patience` for all to have run, and returns whether they have. */
bool hooks_wait(struct hooks *hooks, int64_t patience);
/* Kills those that are running, and drops the rest. */
void hooks_free(struct hooks *hooks);
