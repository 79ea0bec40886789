/* The other shards of a source that may have loaded its paths: those of runs that split it another way. */
#pragma once

#include "base/job.h"
#include "ingest/delta/snapshot.h"

/* Changes whenever one of them commits. 0 with none. */
uint64_t kin_stamp(const struct snapshot *snapshot, const char *source_id);
void kin_describe(const struct snapshot *snapshot, const char *source_id, struct table_state *state,
                  struct arena *arena);
