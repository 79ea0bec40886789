/* Sorts rows into their partitions. A batch spread over hundreds of partitions would give each writer a row or two at
 * a time, so rows are gathered first and handed on in runs. */
#pragma once

#include "ingest/load/layout.h"

struct partitioner;

/* `partition` counts from 0 in the order first met. `rows` has the layout's stored columns. `drained`: they are the
 * last that were gathered for it. */
typedef int partition_writer(void *context, size_t partition, const struct column *rows, bool drained,
                             struct error *err);

struct partitioner *partitioner_new(const struct output_layout *layout);
void partitioner_free(struct partitioner *partitioner);
/* `all` has the plan's columns and `stored` the stored ones, of the same rows. */
MUST_CHECK int partitioner_add(struct partitioner *partitioner, const struct column *all, const struct column *stored,
                               partition_writer *write, void *context, struct error *err);
/* Writes out the rows that are still buffered. */
MUST_CHECK int partitioner_drain(struct partitioner *partitioner, partition_writer *write, void *context,
                                 struct error *err);
/* One per partition column, as Delta spells it, or NULL. */
const char *const *partitioner_values(const struct partitioner *partitioner, size_t partition);
