#pragma once

#include "ingest/schema/shape.h"

/* Adds a name to `rescued_columns`, unless it is there or enough are. */
void row_counts_name_rescued(struct row_counts *tally, const char *name);
