/* Measures how an input is like each of its related loads. base/rule.h says what follows from that. */
#pragma once

#include "ingest/load/thread_context.h"

#define UNDECIDED_REASON "it repeats much of an earlier load, and `onRewrite` does not say what to do"

/* Lists its related loads. The accepted version that it follows, if any, has this mark. */
void compare_relate(struct input *input, const struct load_mark *before);
/* For an input that has some: sets its kind, and advances its digest. It may open the thread's reader; 1 if that is
 * left open as thread_begin would. */
MUST_CHECK int compare_content(struct thread_context *thread, struct input *input, const struct blob *blob,
                               struct error *err);
/* The last word, once all of its pieces have been read. */
struct ruling compare_conclude(const struct input *input);
