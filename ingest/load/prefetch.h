/* The objects of a batch, each downloaded once, many at a time and ahead of the readers, into one nameless file under
 * TMPDIR. A load may read an input several times, and from several threads. */
#pragma once

#include "base/job.h"
#include "ingest/store/store.h"

struct prefetch;

/* The job's inputs are keys of `store`. Both must outlive the fetch. */
MUST_CHECK int prefetch_start(struct store *store, const struct job *job, struct prefetch **fetch, struct error *err);
/* Its reads wait for their bytes. They fail with -ESTALE or -ENOENT if the version is no longer there, and with
 * ERR_BAD_DATA if the store refuses this object alone. */
struct blob prefetch_blob(struct prefetch *fetch, size_t input);
void prefetch_free(struct prefetch *fetch);
typedef struct prefetch Fetch;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fetch, prefetch_free)
