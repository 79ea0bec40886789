/* The objects of a batch, each downloaded once, many at a time and ahead of the readers, into one nameless file under
 * TMPDIR. A load may read an input several times, and from several threads. */
#pragma once

#include "base/job.h"
#include "ingest/store/store.h"

struct fetch;

/* The job's inputs are keys of `store`. Both must outlive the fetch. */
MUST_CHECK int fetch_start(struct store *store, const struct job *job, struct fetch **fetch, struct error *err);
/* Its reads wait for their bytes. They fail with -ESTALE or -ENOENT if the version is no longer there, and with
 * ERR_BAD_DATA if the store refuses this object alone. */
struct blob fetch_blob(struct fetch *fetch, size_t input);
void fetch_free(struct fetch *fetch);
typedef struct fetch Fetch;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fetch, fetch_free)
