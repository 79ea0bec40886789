/* The steps of maintenance. Each works on a refreshed table that tracks its files. */
#pragma once

#include "ingest/delta/log/log.h"
#include "ingest/delta/log/progress.h"
#include "ingest/delta/upkeep.h"

/* A younger file that no commit names may belong to one in flight, whatever the table's retention. */
#define ORPHAN_AGE G_TIME_SPAN_DAY

/* `thorough` merges all that can be; otherwise only what has piled up. */
MUST_CHECK int compact(struct delta_table *table, bool thorough, struct delta_upkeep *upkeep, struct error *err);
/* Writes each of the live files with these identities again, in the table's present types. */
MUST_CHECK int compact_each(struct delta_table *table, const GPtrArray *identities,
                            const struct delta_progress *progress, struct error *err);
MUST_CHECK int relocate(struct delta_table *table, struct delta_upkeep *upkeep, struct error *err);
MUST_CHECK int vacuum_data(struct delta_table *table, struct delta_upkeep *upkeep, struct error *err);
MUST_CHECK int vacuum_log(struct delta_table *table, struct delta_upkeep *upkeep, struct error *err);

/* Whether the key is in a folder where the table puts its data files or its change data. */
bool lies_among_data_files(const struct delta_table *table, const char *key);
