/* The user's side of a verb: standard output, the progress bar and Ctrl-C. */
#pragma once

#include "state/report/page.h"
#include "tools/verb.h"

/* A page that flushes to standard output, in the style that suits it and --json. */
struct page terminal_page(const struct invocation *call);
/* Flushes the page, and returns `result` unless that fails. An error in `result` stays in `err`. */
MUST_CHECK int terminal_finish(struct page *page, int result, struct error *err);

/* From now on the first SIGINT or SIGTERM only makes terminal_interrupted true. The second ends the process. */
void terminal_catch_interrupts(void);
bool terminal_interrupted(void);
#define INTERRUPTED "interrupted; nothing is lost, and the next run goes on from here"

/* A bar with rate and time left on standard error, if that is a terminal and the work takes a while. Any output
 * removes it. Returns false once the user has interrupted. `label` is a `const char *`, to suit callbacks. */
bool terminal_progress(void *label, int64_t bytes_done, int64_t bytes_total);
void terminal_clear_progress(void);
