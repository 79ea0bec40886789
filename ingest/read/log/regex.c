#include "ingest/read/log/regex.h"

/* A few milliseconds of backtracking. A long record gets more, so that one pass over it always fits. */
enum { MAX_STEPS = 1000000, STEPS_PER_BYTE = 4, FIRST_STACK = 32 << 10, MAX_STACK = 8 << 20 };

int regex_compile(struct regex *regex, const char *option, const char *pattern, bool counts_characters,
                  struct error *err) {
    int problem;
    PCRE2_SIZE place;
    uint32_t flags = PCRE2_ANCHORED | PCRE2_DOTALL | PCRE2_NEVER_BACKSLASH_C | (counts_characters ? PCRE2_UTF : 0);
    regex->code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, flags, &problem, &place, NULL);
    if (!regex->code) {
        PCRE2_UCHAR why[128];
        pcre2_get_error_message(problem, why, sizeof why);
        return error_set(err, ERR_SETTING, "%s: not a regular expression: %s, at character %zu", option, why, place);
    }
    pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE);
    regex->match = pcre2_match_data_create_from_pattern(regex->code, NULL);
    regex->bounds = pcre2_get_ovector_pointer(regex->match);
    regex->limits = pcre2_match_context_create(NULL);
    regex->stack = pcre2_jit_stack_create(FIRST_STACK, MAX_STACK, NULL);
    pcre2_jit_stack_assign(regex->limits, NULL, regex->stack);
    pcre2_set_heap_limit(regex->limits, MAX_STACK >> 10);
    return 0;
}

void regex_free(struct regex *regex) {
    pcre2_jit_stack_free(regex->stack);
    pcre2_match_context_free(regex->limits);
    pcre2_match_data_free(regex->match);
    pcre2_code_free(regex->code);
}

enum regex_outcome regex_match(struct regex *regex, struct span text) {
    pcre2_set_match_limit(regex->limits, (uint32_t)MIN(MAX_STEPS + STEPS_PER_BYTE * text.len, UINT32_MAX));
    int rc = pcre2_match(regex->code, text.data, text.len, 0, PCRE2_NO_UTF_CHECK, regex->match, regex->limits);
    return rc > 0 ? REGEX_MATCH : rc == PCRE2_ERROR_NOMATCH ? REGEX_NO_MATCH : REGEX_GAVE_UP;
}
