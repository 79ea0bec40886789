#include "tools/ask.h"

static int run_rebuild(const struct invocation *call, struct error *err) {
    TRY(verb_check_config(call->config, err));
    g_autoptr(GPtrArray) settings = settings_for_deliveries(call);
    struct command command = {COMMAND_REBUILD,
                              .filter.table = call->flags[FLAG_TABLE],
                              .restores_deleted = call->flags[FLAG_RESTORE_DELETED],
                              .config_file = call->config_file,
                              .setting_count = settings->len,
                              .settings = (const char **)settings->pdata};
    return ask_source(call, command, EXIT_ERROR, err);
}

const struct verb rebuild_verb = {
    .name = "rebuild",
    .operands = "DIR",
    .least_operands = 1,
    .most_operands = 1,
    .flags = TAKES_COMMON | TAKES(FLAG_TABLE) | TAKES(FLAG_DRY_RUN) | TAKES(FLAG_RESTORE_DELETED),
    .summary = "Load a table's files again, in place of its rows and schema",
    .description =
        "Reads every delivery from the source or the archive, under the -c file as it now is and any -o given here. "
        "One commit then replaces the table's rows and schema, so this is how a column gets another type. Retracted "
        "files stay out. New files wait meanwhile. If it is cut off, run it again.\n"
        "Nothing changes if a file is missing or fails, if the table has rows of another source or tool, or if rows "
        "were erased, deleted or updated in it. A dry run reads every file too.",
    .examples = {{"landfs rebuild /srv/landing --table orders -o 'schemaHints=zip STRING'",
                  "Make a string of a column that was inferred as a number"},
                 {"landfs rebuild /srv/landing --table orders --dry-run", "See whether all files are still there"}},
    .run = run_rebuild,
};
