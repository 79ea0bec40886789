#pragma once

#include "ingest/schema/shape.h"

/* Adds a name to `rescued_columns`, unless it is there or enough are. */
void tally_name_rescued(struct tally *tally, const char *name);
