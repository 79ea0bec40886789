#include "base/suggest.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { LONGEST_WORD = 63, MAX_EDITS = 2 };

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

void suggestion_consider(struct suggestion *suggestion, const char *candidate) {
    size_t typed_len = strlen(suggestion->typed), len = strlen(candidate);
    if (typed_len > LONGEST_WORD || len > LONGEST_WORD)
        return;
    size_t distance = edit_distance(suggestion->typed, typed_len, candidate, len);
    size_t allowed = typed_len < 3 ? 0 : MIN((typed_len + 2) / 4, MAX_EDITS);
    bool abbreviates =
        typed_len >= 3 && 2 * typed_len >= len && g_ascii_strncasecmp(suggestion->typed, candidate, typed_len) == 0;
    if ((abbreviates || distance <= allowed) && (!suggestion->best[0] || distance < suggestion->distance)) {
        g_strlcpy(suggestion->best, candidate, sizeof suggestion->best);
        suggestion->distance = distance;
    }
}
