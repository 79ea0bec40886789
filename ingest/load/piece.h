/* Reading one piece of an input into its task's output or, once the plan is outgrown, into evidence. */
#pragma once

#include "ingest/load/thread_context.h"

/* Records what became of the piece, and settles it. An error is never the fault of the input. */
MUST_CHECK int piece_run(struct thread_context *thread, struct load_task *task, struct piece *piece, struct error *err);
/* Finishes the digest that the first piece of a large input began. */
MUST_CHECK int piece_hash_rest(struct thread_context *thread, struct input *input, struct error *err);
