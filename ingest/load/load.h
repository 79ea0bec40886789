/* One batch: reads its inputs on all cores into data files that no reader can see, then commits or discards them. */
#pragma once

#include "base/job.h"
#include "base/options.h"
#include "ingest/delta/table.h"

/* What a load needs of the process that it runs in. */
struct load_host {
    void *context;
    int source; /* inputs lie beneath this directory; AT_FDCWD: they are paths that the user typed */
    /* A descriptor for an input that is not, or cannot be opened, where the job says. Any thread calls it. */
    int (*ask_for_input)(void *context, size_t input, struct error *err);
    /* About ten times a second while work goes on. May be NULL. */
    void (*report_progress)(void *context, int64_t bytes_done);
    struct prefetch *fetch;          /* has the inputs if they are objects; else NULL */
    struct delta_progress side_work; /* of reading and rewriting the table's own files */
    struct store *bucket;            /* of the objects */
    /* For containers.h. Both may be NULL. */
    int (*keep_unpacked)(void *context, int fd, struct error *err);
    int (*ask_for_unpacked)(void *context, size_t input, struct error *err);
};

struct load;

/* With no `table` nothing is written. The arguments must outlive the load. An error is never the fault of an input. */
MUST_CHECK int load_prepare(const struct job *job, const struct options *options, struct delta_table *table,
                            const struct load_host *host, struct load **load, struct error *err);
/* One per input, in order. */
struct outcome *load_outcomes(struct load *load);
/* `refused_removal` is as in struct delta_batch. */
MUST_CHECK int load_commit(struct load *load, const struct job *commit, int64_t *refused_removal, struct error *err);
/* As in struct reply. */
void load_drift(const struct load *load, const char *drift[static DRIFT_KIND_COUNT], struct arena *arena);
/* Removes the data files, unless a commit may have named them. */
void load_free(struct load *load);
typedef struct load Load;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Load, load_free)
