/* What the verbs on a source share: finding it, and having a command carried out whether landfs runs there or not. */
#pragma once

#include "state/control/site.h"
#include "tools/verb.h"

#include <cJSON.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cJSON, cJSON_Delete)

/* The source named by the first operand. */
MUST_CHECK int find_source(const struct invocation *call, struct site *site, struct error *err);
/* The source of the files that are the operands, and its names for them, which the caller frees. */
MUST_CHECK int find_files(const struct invocation *call, struct site *site, char ***names, struct error *err);

/* As command_perform, with the output on the page and a progress bar. A command that needs a keeper gets one on a
 * stopped source, with the options that it last ran with and those of the call. */
MUST_CHECK int ask(const struct invocation *call, const struct site *site, struct command command, struct page *page,
                   struct error *err);
/* Like ask, for the source of the first operand, to standard output. Returns an exit status: `if_attention` if
 * something needs attention. */
MUST_CHECK int ask_source(const struct invocation *call, struct command command, int if_attention, struct error *err);

/* What `status --json` prints. */
MUST_CHECK int ask_status(const struct invocation *call, const struct site *site, cJSON **status, struct error *err);

/* For a verb that serves a source itself. */
struct control;
/* On SIGHUP: reads the call's configuration again, and logs how that went. */
void reconfigure_control(const struct invocation *call, struct control *control);
/* Ends it cleanly, with its hooks run. */
void finish_control(struct control *control);
/* Each -o, for a command's `settings`. The caller unrefs the array. */
GPtrArray *settings_for_deliveries(const struct invocation *call);
