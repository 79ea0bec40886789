#include "base/suggest.h"
#include "base/units.h"
#include "tools/ask.h"

static int parse_states(const char *text, unsigned *states, struct error *err) {
    g_auto(GStrv) names = g_strsplit(text, ",", -1);
    for (char **name = names; *name; name++) {
        enum delivery_state named = state_named(g_strstrip(*name));
        if (named != STATE_NONE) {
            *states |= 1U << named;
            continue;
        }
        struct suggestion suggestion = {.typed = *name};
        AUTO_BUF all = {0};
        for (enum delivery_state state = 0; state < STATE_COUNT; state++) {
            suggestion_consider(&suggestion, state_name(state));
            buf_printf(&all, "%s%s", state ? ", " : "", state_name(state));
        }
        if (suggestion.best[0])
            return error_set(err, ERR_SETTING, "there is no state \"%s\"; did you mean %s?", *name, suggestion.best);
        return error_set(err, ERR_SETTING, "there is no state \"%s\"; the states are %s", *name, buf_text(&all));
    }
    return 0;
}

static int parse_since(const char *text, int64_t *since, struct error *err) {
    int64_t span;
    if (text[strspn(text, G_CSET_DIGITS)] && parse_duration(text, &span, err) == 0)
        *since = g_get_real_time() - span;
    else if (parse_time(text, NULL, since, err) < 0)
        return error_set(
            err, ERR_SETTING,
            "--since needs a time like 2027-01-02 or \"2027-01-02 03:04 UTC\", or a span like 2h, not \"%s\"", text);
    return 0;
}

static int run_files(const struct invocation *call, struct error *err) {
    struct command command = {.kind = COMMAND_FILES, .filter.table = call->flags[FLAG_TABLE]};
    const char *last = call->flags[FLAG_LAST];
    if (call->flags[FLAG_IN])
        TRY(parse_states(call->flags[FLAG_IN], &command.filter.states, err));
    if (call->flags[FLAG_SINCE])
        TRY(parse_since(call->flags[FLAG_SINCE], &command.filter.since, err));
    if (last && !g_ascii_string_to_signed(last, 10, 1, G_MAXINT64, &command.filter.last, NULL))
        return error_set(err, ERR_SETTING, "--last needs a number of deliveries, not \"%s\"", last);
    return ask_source(call, command, EXIT_DONE, err);
}

const struct verb files_verb = {
    .name = "files",
    .operands = "DIR",
    .least_operands = 1,
    .most_operands = 1,
    .flags = TAKES_COMMON | TAKES(FLAG_IN) | TAKES(FLAG_TABLE) | TAKES(FLAG_SINCE) | TAKES(FLAG_LAST),
    .summary = "List the deliveries, one a line",
    .description =
        "A delivery is one finished version of one file. They are listed in order of arrival, and --json gives every "
        "field of each. The states are writing, waiting, ready, loading, loaded, duplicate, incomplete, failed, "
        "ignored, withdrawn and split.",
    .examples = {{"landfs files /srv/landing --in failed,incomplete", "What did not load?"},
                 {"landfs files /srv/landing --table orders --since 2h", "What came for one table lately?"},
                 {"landfs files /srv/landing --json | jq -r 'select(.rescued_rows > 0).path'",
                  "Which files had values rescued?"}},
    .run = run_files,
};
