#include "tools/ask.h"

static int run_reset(const struct invocation *call, struct error *err) {
    return ask_source(call, (struct command){COMMAND_RESET, .filter.table = call->flags[FLAG_TABLE]}, EXIT_DONE, err);
}

const struct verb reset_verb = {
    .name = "reset",
    .operands = "DIR",
    .least_operands = 1,
    .most_operands = 1,
    .flags = TAKES_COMMON | TAKES(FLAG_TABLE) | TAKES(FLAG_DRY_RUN),
    .summary = "Go on after a table was dropped or rolled back",
    .description =
        "When a table is missing, replaced or behind, landfs pauses loading and clean-up, in case it is only a "
        "volume that is not mounted. If it was done on purpose, reset accepts the table as it now is. What it lacks "
        "is loaded again, where the files are still there.",
    .examples = {{"landfs reset /srv/landing --table orders --dry-run", "See what would be loaded again"}},
    .run = run_reset,
};
