/* A dry run: the listing and the manifests go into a copy of the ledger, which is then read out instead of loaded. */
#pragma once

#include "state/actions.h"
#include "state/core/context.h"

/* Reports on one more slice of deliveries, after the one numbered `*cursor`. True once they have ended. */
bool core_read_out(struct core *core, int64_t *cursor, const struct request *request, struct rehearsal *rehearsal);
