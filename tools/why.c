#include "tools/ask.h"
#include "tools/terminal.h"

static int run_why(const struct invocation *call, struct error *err) {
    AUTO_SITE site = {0};
    g_auto(GStrv) names = NULL;
    TRY(find_files(call, &site, &names, err));
    AUTO_PAGE page = terminal_page(call);
    struct command command = {COMMAND_WHY, .file_count = call->operand_count, .files = (const char **)names};
    return terminal_finish(&page, ask(call, &site, command, &page, err), err);
}

const struct verb why_verb = {
    .name = "why",
    .operands = "FILE...",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .flags = TAKES_COMMON | TAKES(FLAG_SOURCE),
    .summary = "Tell what happened to a file, and the next step",
    .description =
        "Who wrote it, how it was read, which table version has it, where it went, and what operators did to it. "
        "FILE is the path that it arrived under, even if clean-up has since moved or deleted it, and means that "
        "path's latest delivery. @ID names any other.",
    .examples = {{"landfs why /srv/landing/orders/monday.csv", "Did this file load, and if not, why?"}},
    .run = run_why,
};
