/* Reaching the bytes of an input, being sure that they held still, and making them durable. */
#pragma once

#include "ingest/load/load.h"

struct source_file {
    struct blob blob;
    const struct job_input *input;
    int fd; /* -1 once all of it is in memory and was seen to hold still */
    bool ends_in_hole;
};

/* A small file is read whole into `memory`, unless that is NULL. -ESTALE or -ENOENT: it is not what the job says. */
MUST_CHECK int input_file_open(const struct load_host *host, const struct job *job, size_t input, struct buf *memory,
                               struct source_file *file, struct error *err);
/* -ESTALE if it changed while it was open. */
MUST_CHECK int input_file_close(struct source_file *file, struct error *err);
/* Makes every input durable, with its name. */
MUST_CHECK int input_file_sync(const struct load_host *host, const struct job *job, struct error *err);
