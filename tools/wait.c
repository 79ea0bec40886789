#include "tools/ask.h"

static int run_wait(const struct invocation *call, struct error *err) {
    struct command command = {.kind = COMMAND_WAIT};
    TRY(verb_timeout(call, &command.timeout, err));
    return ask_source(call, command, EXIT_ATTENTION, err);
}

const struct verb wait_verb = {
    .name = "wait",
    .operands = "DIR",
    .least_operands = 1,
    .most_operands = 1,
    .flags = TAKES_COMMON | TAKES(FLAG_TIMEOUT),
    .summary = "Wait until the files closed so far are loaded",
    .description =
        "Returns once each file that was closed before the call is at rest, or lacks its marker. It prints each "
        "file that is failed, incomplete or without its marker, and then exits with status 3.",
    .examples = {{"cp orders.csv /srv/landing/orders/ && landfs wait /srv/landing && ./silver.sh",
                  "Run the next step once the rows are in the table"},
                 {"landfs wait /srv/landing --timeout 5m", "Give up after five minutes"}},
    .run = run_wait,
};
