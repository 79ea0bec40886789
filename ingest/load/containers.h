/* Files that are split into parts: finding the parts, and getting at the bytes of those in a batch.
 *
 * Where one part cannot be had without reading the whole file, splitting keeps all of them in a nameless file, which
 * the keeper hands to the worker of each table. That is only a shortcut: without it the container is read again. */
#pragma once

#include "ingest/load/input_file.h"
#include "ingest/load/work.h"
#include "ingest/read/output/parts.h"

/* JOB_SPLIT. The reply lives in `memory`. */
MUST_CHECK int containers_split(const struct job *job, const struct load_host *host, struct reply *reply,
                                struct arena *memory, struct error *err);

/* Gives each input of the load that is a part its `part`, or else a verdict. */
MUST_CHECK int containers_unpack(struct load *load, struct error *err);
void containers_free(struct containers *containers);

/* Like input_file_open, but the input may also be a part of a file. */
MUST_CHECK int input_open(const struct load *load, const struct input *input, struct buf *memory,
                          struct source_file *file, struct error *err);
