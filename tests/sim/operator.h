/* An operator, who reads the ledger and gives orders. */
#pragma once

#include "state/model/lifecycle.h"

#include <glib.h>

/* The path of some delivery in one of these stages, or NULL. With `skips_hung`, not one of a table that hangs. */
const char *operator_find(stage_set stages, bool skips_hung);
/* Releases, dismisses or reloads a file that is held, if there is one. */
void operator_decide(void);
/* Releases the first file that is held or was kept in the spool. False if there is none. It adds the ids
 * to `tried`. */
bool operator_release_next(GHashTable *tried);
