/* The last row of a batch for each key. Once it is filled, any number of threads may look into it. */
#pragma once

#include "ingest/delta/data/scan.h"
#include "ingest/delta/log/row_order.h"

/* Where a row is among the batch's data files. */
struct row_place {
    uint32_t file, row;
};

/* With room for so many keys. `order` must outlive it. */
struct key_index *key_index_new(const struct row_order *order, size_t capacity);
void key_index_free(struct key_index *index);

/* For a key that will soon be added: several can then wait for memory at once. Returns the hash to add it with. */
uint64_t key_index_prefetch(const struct key_index *index, struct span key);
/* Copies what it keeps. If the key was there, returns true, with the earlier of the two rows in `*displaced`. */
bool key_index_add(struct key_index *index, struct span key, uint64_t hash, const struct rank *rank,
                   struct row_place place, struct row_place *displaced);

/* The number of the key's entry, or -1. */
ssize_t key_index_find(const struct key_index *index, struct span key);
struct rank key_index_rank(const struct key_index *index, size_t entry);
struct row_place key_index_place(const struct key_index *index, size_t entry);
/* Whether that part of any key lies within bounds from live_file_bounds. */
bool key_index_has_within(struct key_index *index, size_t part, struct sql_value low, struct sql_value high);
