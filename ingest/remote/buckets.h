/* A worker's jobs on a bucket that is a source or an archive. base/job.h says what each does. */
#pragma once

#include "ingest/load/load.h"
#include "ingest/store/bucket/queue.h"

/* What stays open between jobs, for as long as their settings are the same. A zeroed one is valid. */
struct buckets {
    char *settings;
    struct options *options;
    struct store *source, *archive;
    struct queue *queue;
};

/* Opens the job's source, if that is a URL, and its archive. */
MUST_CHECK int buckets_open(struct buckets *buckets, const struct job *job, struct error *err);
void buckets_close(struct buckets *buckets);

MUST_CHECK int buckets_list(struct buckets *buckets, const struct job *job, struct error *err);
MUST_CHECK int buckets_receive(struct buckets *buckets, const struct job *job, struct reply *reply,
                               struct arena *memory, struct error *err);
MUST_CHECK int buckets_take(struct buckets *buckets, const struct job *job, const struct load_host *host,
                            struct reply *reply, struct arena *memory, struct error *err);
