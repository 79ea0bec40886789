/* What the command needs of the worker: to be one, and its judgement of the settings. */
#include "ingest/worker.h"

#include "base/job.h"
#include "tools/verb.h"

#include <sys/prctl.h>

int verb_check_config(const struct config *config, struct error *err) {
    if (config->section_count == 0)
        return worker_check_options(config->common, err);
    for (const struct section *section = config->sections; section < config->sections + config->section_count;
         section++)
        TRY(error_prefix(err, worker_check_options(section->options, err), "[%s]", section->name));
    return 0;
}

static int run_worker(const struct invocation *call, struct error *err) {
    prctl(PR_SET_NAME, "landfs-worker"); /* it was started as /proc/self/exe */
    g_auto(GStrv) folders = NULL;
    if (call->operand_count > 0 && !g_shell_parse_argv(call->operands[0], NULL, &folders, NULL))
        return error_set(err, ERR_SETTING, "only a keeper can start a worker");
    return worker_serve(folders, err);
}

const struct verb worker_verb = {.name = WORKER_VERB, .operands = "[FOLDERS]", .most_operands = 1, .run = run_worker};
