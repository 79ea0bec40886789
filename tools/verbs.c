#include "tools/verb.h"

extern const struct verb preview_verb, show_verb, optimize_verb, vacuum_verb, help_verb, worker_verb;

const struct verb *const verb_table[] = {
    &preview_verb, &show_verb, &optimize_verb, &vacuum_verb, &help_verb, &worker_verb, NULL,
};
