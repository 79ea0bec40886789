#include "base/suggest.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { LONGEST_WORD = 63, SHORTEST_MISSPELT = 3, LONG_WORD = 9 };
#define DIGITS "0123456789"

/* Edits, ignoring case, with a swap of neighbours counting as one. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len) {
    unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_len; i++) {
        for (size_t j = 0; j <= b_len; j++) {
            size_t least = i + j;
            if (i && j) {
                size_t changed = cost[i - 1][j - 1] + (g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]));
                least = MIN(changed, MIN(cost[i - 1][j], cost[i][j - 1]) + 1U);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                least = MIN(least, cost[i - 2][j - 2] + 1U);
            cost[i][j] = least;
        }
    }
    return cost[a_len][b_len];
}

/* What two paths share, of their folders and their endings, says nothing of how alike they are. */
static size_t telling_length(const char *typed, const char *candidate) {
    size_t start = 0, end = strlen(typed);
    for (size_t at = 0; typed[at] && typed[at] == candidate[at]; at++)
        start = typed[at] == '/' ? at + 1 : start;
    const char *dot = strchr(typed + start, '.');
    return dot && g_str_has_suffix(candidate, dot) ? (size_t)(dot - typed) - start : end - start;
}

/* Another day's file is no misspelling. */
static bool have_other_digits(const char *a, const char *b) {
    bool both_have_some = strpbrk(a, DIGITS) && strpbrk(b, DIGITS);
    for (a = strpbrk(a, DIGITS), b = strpbrk(b, DIGITS); a && b && *a == *b; b = strpbrk(b + 1, DIGITS))
        a = strpbrk(a + 1, DIGITS);
    return both_have_some && (a || b);
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate) {
    size_t typed_len = strlen(suggestion->typed), len = strlen(candidate);
    if (typed_len > LONGEST_WORD || len > LONGEST_WORD || have_other_digits(suggestion->typed, candidate))
        return;
    size_t distance = edit_distance(suggestion->typed, typed_len, candidate, len);
    size_t telling = telling_length(suggestion->typed, candidate);
    size_t allowed = telling < SHORTEST_MISSPELT ? 0 : telling < LONG_WORD ? 1 : 2;
    bool abbreviates = telling >= SHORTEST_MISSPELT && 2 * typed_len >= len &&
                       g_ascii_strncasecmp(suggestion->typed, candidate, typed_len) == 0;
    if ((abbreviates || distance <= allowed) && (!suggestion->best[0] || distance < suggestion->distance)) {
        g_strlcpy(suggestion->best, candidate, sizeof suggestion->best);
        suggestion->distance = distance;
    }
}
