/* "Did you mean": the nearest of some known words to a misspelt one. */
#pragma once

#include <stddef.h>

struct suggestion {
    const char *typed;
    char best[64]; /* empty while nothing is near enough */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
