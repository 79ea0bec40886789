/* The bytes of a manifest: what one batch did. docs/tables.md gives the format. A file holds one or more, end to end.
 */
#pragma once

#include "base/job.h"

struct manifest {
    int64_t batch;
    int64_t previous; /* the table's txn before this batch; 0 for none */
    int64_t follows;  /* the same, unless a RESTORE had undone that batch: then the last one that it left */
    int64_t version;  /* the one that its commit tried first: the true one is no lower */
    int64_t time;
    const char *source;
    /* Filled by manifest_parse. */
    int format;
    struct span bytes, entries;
};

void manifest_encode(const struct manifest *manifest, const struct outcome *entries, size_t count, struct buf *out);
/* Takes the first manifest off `bytes`, having checked it. -EOPNOTSUPP if it is of a later format. */
MUST_CHECK int manifest_parse(struct span *bytes, struct manifest *manifest, struct arena *arena, struct error *err);
/* The entries live in `arena`. Their `table_version` is -1. */
MUST_CHECK int manifest_entries(const struct manifest *manifest, struct outcome **entries, size_t *count,
                                struct arena *arena, struct error *err);
