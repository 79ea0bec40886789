#include "fs/verdict.h"

#include <signal.h>
#include <stdio.h>

enum { KEPT_OF_A_NAME = 15 }; /* by the kernel */

static bool is_listed(const char *program, const char *list) {
    g_auto(GStrv) names = g_strsplit(list, ",", 0);
    for (char **name = names; *name; name++) {
        g_autofree char *base = g_path_get_basename(g_strstrip(*name));
        if (strncmp(base, program, KEPT_OF_A_NAME) == 0)
            return true;
    }
    return false;
}

char *verdict_describe_end(bool killed, int number) {
    if (!killed)
        return g_strdup_printf("exited with status %d", number);
    const char *name = sigabbrev_np(number);
    return name ? g_strconcat("was killed by SIG", name, NULL) : g_strdup_printf("was killed by signal %d", number);
}

struct verdict verdict_of(const struct closing *closing, bool arrived, const char *must_close) {
    struct verdict verdict = {.doubt = DOUBT_NONE};
    bool killed = closing->kind == CLOSING_KILLED, exited = closing->kind == CLOSING_EXITED;
    /* SIGPIPE is how a healthy pipeline ends its earlier stages. */
    if (killed ? closing->number == SIGPIPE : !exited)
        return verdict;
    if (exited && closing->number == 0 && !is_listed(closing->program, must_close))
        return verdict;
    verdict.doubt = killed && arrived ? DOUBT_CERTAIN : DOUBT_IF_LAST;
    g_autofree char *end = verdict_describe_end(killed, closing->number);
    if (closing->number == 0)
        snprintf(verdict.evidence, sizeof verdict.evidence,
                 "%s exited without closing it, as it does when an upload breaks off", closing->program);
    else
        snprintf(verdict.evidence, sizeof verdict.evidence, "%s %s %s", closing->program, end,
                 killed ? "while it had the file open" : "without closing it");
    return verdict;
}
