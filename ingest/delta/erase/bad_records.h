/* The corrupt records that loads have logged under badRecordsPath. They have no columns, so no condition can pick them.
 */
#pragma once

#include "ingest/delta/erase/erase.h"

/* Adds to `locations` those files of bad records that have a record of one of `deliveries` (struct erased_delivery), or
 * one with a value that the condition spells out. A folder that cannot be searched is added itself. */
MUST_CHECK int bad_records_search(struct delta_table *table, const char *condition, const GPtrArray *deliveries,
                                  GPtrArray *locations, struct error *err);
