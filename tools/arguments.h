/* From the command line to an invocation. */
#pragma once

#include "tools/verb.h"

/* Owns what the invocation points to. A zeroed one is valid. */
struct arguments {
    struct invocation call;
    bool wants_help;
    GPtrArray *overrides;
    char *config_file;
};

/* Fails with ERR_SETTING, suggesting the nearest. */
MUST_CHECK int verb_find(const char *name, const struct verb **verb, struct error *err);
/* `argv[0]` is the verb's name. Reads the configuration too, unless help is wanted. */
MUST_CHECK int arguments_parse(const struct verb *verb, int argc, char **argv, struct arguments *arguments,
                               struct error *err);
void arguments_free(struct arguments *arguments);
