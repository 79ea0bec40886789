/* Sorts rows into their partitions. A batch spread over hundreds of partitions would give each writer a row or two at
 * a time, so rows are gathered first and handed on in runs. */
#pragma once

#include "ingest/load/layout.h"

struct scatter;

/* `partition` counts from 0 in the order first met. `rows` has the layout's stored columns. `drained`: they are the
 * last that were gathered for it. */
typedef int partition_writer(void *context, size_t partition, const struct column *rows, bool drained,
                             struct error *err);

struct scatter *scatter_new(const struct layout *layout);
void scatter_free(struct scatter *scatter);
/* `all` has the plan's columns and `stored` the stored ones, of the same rows. */
MUST_CHECK int scatter_add(struct scatter *scatter, const struct column *all, const struct column *stored,
                           partition_writer *write, void *context, struct error *err);
/* Hands on whatever is gathered. */
MUST_CHECK int scatter_drain(struct scatter *scatter, partition_writer *write, void *context, struct error *err);
/* One per partition column, as Delta spells it, or NULL. */
const char *const *scatter_values(const struct scatter *scatter, size_t partition);
