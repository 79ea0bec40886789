/* What other shards of this source have loaded, in runs that split it another way.
 *
 * S1. The worker commits only while the table's kin are as they were at the last call of kin_follow, so two shards that
 *     own one path never both load the same bytes of it, even if they run at once. */
#pragma once

#include "state/lane.h"

/* Takes their deliveries of this shard's paths into the ledger. `table` is from the lane's last reply. With `afresh`,
 * also those that were taken before. */
MUST_CHECK int kin_follow(struct lane *lane, struct target *target, const struct table_state *table, bool afresh,
                          struct error *err);
/* Records a delivery that another process of this source committed, unless the ledger has a later one of its path. */
void kin_inherit(struct keeper *keeper, struct target *target, const struct outcome *entry);
