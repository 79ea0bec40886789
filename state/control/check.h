/* The one test of new settings, for `landfs check`, SIGHUP and `landfs restart`. */
#pragma once

#include "state/keeper.h"

/* keeper_try_settings, on the feeds that the ledger in `state_directory` knows. That may be NULL. */
MUST_CHECK int check_settings(const struct keeper_setup *setup, const char *state_directory,
                              struct settings_trial trial, struct error *err);
/* For a source that is being served: tries only what has changed, and is brief. A table that cannot be opened is
 * logged, and does not hold up the settings. `progress` is as in struct settings_trial. */
MUST_CHECK int check_changed_settings(const struct keeper_setup *setup, const char *state_directory,
                                      void (*progress)(void *context), void *context, struct error *err);

#define NO_GROUP ((gid_t)-1)
/* The group of the option `operators`, or NO_GROUP. */
MUST_CHECK int find_operators(const char *name, gid_t *group, struct error *err);
