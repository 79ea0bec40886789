/* A regular expression that is matched at the start of records, with bounded work. One thread's. */
#pragma once

#include "base/buf.h"

#include <pcre2.h>

/* A zeroed one holds none. */
struct regex {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    pcre2_jit_stack *stack;
    const PCRE2_SIZE *bounds; /* of the last match's groups */
};

enum regex_outcome { REGEX_MATCH, REGEX_NO_MATCH, REGEX_GAVE_UP };

/* ERR_SETTING names `option`. Without `counts_characters` it reads bytes, which is faster. */
MUST_CHECK int regex_compile(struct regex *regex, const char *option, const char *pattern, bool counts_characters,
                             struct error *err);
void regex_free(struct regex *regex);
/* `text` is valid UTF-8. */
enum regex_outcome regex_match(struct regex *regex, struct span text);

/* It has no `data` if the group took no part in the match. */
static inline struct span regex_group(const struct regex *regex, struct span text, size_t group) {
    PCRE2_SIZE start = regex->bounds[2 * group], end = regex->bounds[2 * group + 1];
    return start == PCRE2_UNSET || end < start ? (struct span){0} : (struct span){text.data + start, end - start};
}
