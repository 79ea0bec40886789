/* Loading a file again, in place of its rows. */
#pragma once

#include "state/core/deliveries.h"

/* Points a delivery at the archive if that is where its bytes are. False if they are nowhere. */
bool reload_find_bytes(struct core *core, struct delivery *delivery);
/* The load whose rows go with a delivery: its own last part, or for one that has not loaded, the one before it. */
bool reload_find_load(struct core *core, const struct delivery *delivery, struct delivery *load);
/* Why those rows cannot be taken out, or NULL. */
const char *reload_obstacle(struct core *core, const struct delivery *delivery);
/* The delivery that reloads a load, which hands its file over to it. The caller decides on it. */
struct delivery reload_begin(struct core *core, struct delivery *load, const struct feed *feed);
/* Withdraws an operator's reload of a load, and gives that its file back. False, with nothing done, for any other
 * delivery, and for one whose bytes are not the load's or are in the spool. */
bool reload_give_up(struct core *core, int64_t number, const char *reason);
/* For the entries of commits that another writer has overwritten. */
void reload_overwritten(struct core *core, struct table *table, const struct outcome *entries, size_t count);
