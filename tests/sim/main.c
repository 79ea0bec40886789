/* `sim FIRST COUNT` runs so many histories, and stops at the first violation. `sim SEED` tells the story of one. */
#include "base/log.h"
#include "tests/sim/history.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

enum { REPLAYED_EVERY = 64 };

static void name_seed(G_GNUC_UNUSED int signal) {
    fflush(stdout);
    fprintf(stderr, "seed %" PRIu64 ": the program ended\n", history.seed);
}

static const char *run_twice(uint64_t seed) {
    history_run(seed, false);
    uint64_t digest = history.digest;
    const char *violation = history_run(seed, false);
    return digest == history.digest ? violation : "it does not replay exactly";
}

int main(int count, char **arguments) {
    if (count < 2 || count > 3) {
        fputs("usage: sim FIRST COUNT | sim SEED\n", stderr);
        return 2;
    }
    log_configure(LOG_LEVEL_OFF, false);
    setvbuf(stdout, NULL, _IOLBF, 0);
    const struct sigaction once = {.sa_handler = name_seed, .sa_flags = SA_RESETHAND};
    sigaction(SIGABRT, &once, NULL);
    sigaction(SIGSEGV, &once, NULL);
    uint64_t first = g_ascii_strtoull(arguments[1], NULL, 10);
    if (count == 2)
        return history_run(first, true) != NULL;
    uint64_t histories = g_ascii_strtoull(arguments[2], NULL, 10);
    int violations = 0, most = g_getenv("SIM_ALL") ? INT_MAX : 1;
    for (uint64_t seed = first; seed < first + histories && violations < most; seed++) {
        const char *violation = seed % REPLAYED_EVERY ? history_run(seed, false) : run_twice(seed);
        if (violation && ++violations)
            printf("seed %" PRIu64 ": %s\n", seed, violation);
    }
    if (violations)
        puts("`make sim SEED=N` tells the story of one");
    else
        printf("%" PRIu64 " histories from seed %" PRIu64 ", and no violation\n", histories, first);
    return violations > 0;
}
