/* A table that is loaded anew beside the real one, whose rows and schema it then replaces in one commit.
 *
 * Its data files lie in the real table's folder, and its log only in memory. So batches evolve its schema and merge
 * into it as they would in any table, and a crash leaves nothing but files for vacuum. */
#pragma once

#include "ingest/delta/table.h"

struct draft;

/* The job's removals are all deliveries that may have rows in the table. -EOPNOTSUPP if it has any others;
 * ERR_DELETED_ROWS and `refused_removal` as in a commit. */
MUST_CHECK int draft_new(struct delta_table *table, const struct job *job, const struct delta_progress *progress,
                         int64_t *refused_removal, struct draft **draft, struct error *err);
/* Deletes its data files, unless a commit may have named them. */
void draft_free(struct draft *draft);

/* To load and commit a batch into, under those options. */
struct delta_table *draft_table(struct draft *draft, const struct options *options);
/* Commits the job's records to the real table, with the draft's rows and schema in place of that one's. */
MUST_CHECK int draft_publish(struct draft *draft, struct delta_table *table, const struct job *job,
                             const struct delta_progress *progress, int64_t *refused_removal, struct error *err);

/* For commit.c: the actions that publish the batch's draft; and those of a commit to a draft, which it applies. */
MUST_CHECK int draft_append_actions(struct delta_table *table, const struct delta_batch *batch, struct buf *actions,
                                    struct error *err);
MUST_CHECK int draft_apply(struct delta_table *drafted, struct span actions, struct error *err);
