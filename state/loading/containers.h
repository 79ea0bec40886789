/* Keeps containers and their parts in step (core/parts.h). */
#pragma once

#include "state/core/parts.h"

/* At the end of each event, for the containers that it changed, or whose parts it did. */
void containers_reconcile(struct core *core);
/* A part has been given a section, or is to be loaded again, perhaps from the archive. */
void container_reopen(struct core *core, struct delivery *container);
/* Its parts are those of the next split, and no longer these. */
void container_let_go(struct core *core, const struct delivery *container);
