/* From what the pieces of an input came to, its outcome. */
#pragma once

#include "ingest/load/work.h"

/* Excludes the input, with its outcome, if a piece failed or a count or checksum is wrong. True if it did so now. */
bool verdict_exclude(struct load *load, struct input *input);
/* Excludes it for what `reading` says. */
void verdict_exclude_for(struct load *load, struct input *input, const struct reading *reading);
/* The outcome of an input that was never excluded. */
void verdict_accept(struct load *load, struct input *input);
