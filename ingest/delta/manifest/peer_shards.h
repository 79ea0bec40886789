/* The other shards of a source that may have loaded its paths: those of runs that split it another way. */
#pragma once

#include "base/job.h"
#include "ingest/delta/log/log.h"

/* Changes whenever one of them commits. 0 with none. */
uint64_t kin_stamp(const struct snapshot *snapshot, const char *source_id);
void peer_shards_describe(const struct snapshot *snapshot, const char *source_id, struct table_state *state,
                          struct arena *arena);
/* A folder and one below it are two sources, which know nothing of each other's files. ERR_SETTING if the table is fed
 * from a folder above or below the job's, or has one of its inputs from the same folder under another id. */
MUST_CHECK int peer_shards_check_overlap(struct delta_table *table, const struct job *job, struct error *err);
