/* One thread's tools, kept from task to task, and the opening of an input with them. */
#pragma once

#include "ingest/load/input_file.h"
#include "ingest/load/work.h"
#include "ingest/read/reader.h"

struct thread_context {
    struct content_sink sink; /* first, so that a sink is its thread's context */
    struct digest content;    /* of a wrapped input, begun with its first byte */
    bool is_same_input;       /* as the reader had last; only while an input is compared */
    struct load *load;
    const struct output_layout *layout;
    struct reader *reader;
    struct projector *projector;
    struct row_converter *converter;
    struct buf file_bytes, scratch;
    /* These describe the input that is open. */
    struct read_request request;
    enum late_evidence late_evidence;
    const struct read_facts *facts;
    struct row_origin origin;
    struct buf member_path;
};

/* Call thread_close even if it fails. */
MUST_CHECK int thread_open(struct thread_context *thread, struct load *load, struct error *err);
void thread_close(struct thread_context *thread);
#define AUTO_THREAD_CONTEXT __attribute__((cleanup(thread_close))) struct thread_context

/* Calls reader_unwrap with this thread's reader. */
MUST_CHECK int thread_unwrap(struct thread_context *thread, const struct input *input, const struct blob *blob,
                             struct content_sink *sink, struct error *err);
/* Opens the reader on an input, past the load that it begins with if it is OUTCOME_APPENDED. */
MUST_CHECK int thread_begin(struct thread_context *thread, const struct input *input, const struct blob *blob,
                            struct error *err);
/* The digest of the file's content. It is complete once the reader has reached the end. */
struct file_digest thread_content(struct thread_context *thread);
/* The next batch that has rows: 1, or 0 at the end. The row converter and `origin` are then set for it. */
MUST_CHECK int thread_next(struct thread_context *thread, const struct column_batch **batch, struct error *err);
/* row_converter_apply, with the place of a bad row in its message. */
MUST_CHECK int thread_convert(struct thread_context *thread, const struct column_batch *batch, int64_t first_row_index,
                              struct shaped *shaped, struct row_counts *tally, struct error *err);
