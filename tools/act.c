/* The verbs that act on deliveries: retry, release, dismiss, reload and retract. */

#include "tools/ask.h"
#include "tools/terminal.h"

static int act(const struct invocation *call, enum action_kind action, struct error *err) {
    TRY(verb_check_config(call->config, err));
    AUTO_SITE site = {0};
    g_auto(GStrv) names = NULL;
    TRY(find_files(call, &site, &names, err));
    g_autoptr(GPtrArray) settings = settings_for_deliveries(call);
    struct command command = {COMMAND_ACT,
                              .action = action,
                              .restores_deleted = call->flags[FLAG_RESTORE_DELETED],
                              .file_count = call->operand_count,
                              .files = (const char **)names,
                              .setting_count = settings->len,
                              .settings = (const char **)settings->pdata};
    AUTO_PAGE page = terminal_page(call);
    int rc = ask(call, &site, command, &page, err);
    return terminal_finish(&page, rc > 0 ? EXIT_ATTENTION : rc, err);
}

static int run_retry(const struct invocation *call, struct error *err) {
    return act(call, ACTION_RETRY, err);
}

static int run_release(const struct invocation *call, struct error *err) {
    return act(call, ACTION_RELEASE, err);
}

static int run_dismiss(const struct invocation *call, struct error *err) {
    return act(call, ACTION_DISMISS, err);
}

static int run_reload(const struct invocation *call, struct error *err) {
    return act(call, ACTION_RELOAD, err);
}

static int run_retract(const struct invocation *call, struct error *err) {
    return act(call, ACTION_RETRACT, err);
}

#define ON_FILES_WITH(more)                                                  \
    .operands = "FILE...", .least_operands = 1, .most_operands = ANY_NUMBER, \
    .flags = TAKES_COMMON | TAKES(FLAG_DRY_RUN) | TAKES(FLAG_SOURCE) | (more)
#define ON_FILES ON_FILES_WITH(0)
#define ABOUT_FILES "\nFILE means that path's latest delivery with its appends; @ID names any other."
#define ABOUT_OPTIONS " Options on how to read a file, given with -o, hold for these files only."

const struct verb retry_verb = {
    .name = "retry",
    ON_FILES,
    .summary = "Try a failed file again",
    .description = "Returns once the file has loaded, or has failed again. A folder stands for the failed files under "
                   "it." ABOUT_OPTIONS ABOUT_FILES,
    .examples = {{"landfs retry /srv/landing/orders/a.csv -o encoding=windows-1252",
                  "Read one file in another encoding"},
                 {"landfs retry /srv/landing", "After mending the configuration, try every failed file"}},
    .run = run_retry,
};

const struct verb release_verb = {
    .name = "release",
    ON_FILES,
    .summary = "Load a file that is held back, as it is",
    .description =
        "For a file that is incomplete, lacks its marker or is ignored. If its sender can send it again, that is "
        "better: a whole file takes the place of a broken one with no step of yours. A folder stands for the files "
        "under it that are incomplete or lack their marker." ABOUT_OPTIONS ABOUT_FILES,
    .examples = {{"landfs release /srv/landing/orders/a.csv", "Load what there is of a broken upload"}},
    .run = run_release,
};

const struct verb dismiss_verb = {
    .name = "dismiss",
    ON_FILES,
    .summary = "Give up on a file that did not load",
    .description = "The delivery becomes withdrawn, and no longer counts as a problem. The file stays where it is. A "
                   "folder stands for the files under it that need attention." ABOUT_FILES,
    .examples = {{"landfs dismiss /srv/landing/orders/junk.csv", "Stop hearing about a file that will never load"}},
    .run = run_dismiss,
};

const struct verb reload_verb = {
    .name = "reload",
    ON_FILES_WITH(TAKES(FLAG_RESTORE_DELETED)),
    .summary = "Read a file again and replace its rows",
    .description =
        "The old rows go and the new ones come in one commit. A file that was moved to the archive is read from "
        "there. It is refused if rows of the file have been erased or deleted from the table." ABOUT_OPTIONS
            ABOUT_FILES,
    .examples = {{"landfs reload /srv/landing/orders/a.csv -o 'sep=;'",
                  "Mend a file that was read with the wrong separator"}},
    .run = run_reload,
};

const struct verb retract_verb = {
    .name = "retract",
    ON_FILES,
    .summary = "Take a file's rows out of its table",
    .description = "The rows go in one commit, and the file is not loaded again." ABOUT_FILES,
    .examples = {{"landfs retract /srv/landing/orders/test.csv --dry-run", "See what would be taken out"},
                 {"landfs retract @ID", "Take out an earlier version, whose ID `landfs why` gives"}},
    .run = run_retract,
};
