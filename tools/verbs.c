#include "tools/verb.h"

extern const struct verb help_verb;

const struct verb *const verb_table[] = {
    &help_verb,
    NULL,
};
