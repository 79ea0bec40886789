/* Finding the rows of some deliveries. `ids` is an array of struct span, sorted by id_search_sort. */
#pragma once

#include "ingest/delta/data/rewrite.h"

void id_search_sort(GArray *ids);
/* The position of `id`, or -1. */
ssize_t id_search_find(const GArray *ids, struct span id);
/* The table's metadata columns, with nothing but their delivery ids. The caller frees it. */
struct field *id_search_schema(const struct delta_table *table);
/* False if the file's statistics rule out all of the ids from place `first` up to `end`. */
bool id_search_may_hold(const GArray *ids, size_t first, size_t end, const struct live_file *file,
                        const struct field *only_ids);
