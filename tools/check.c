#include "state/control/check.h"

#include "state/control/settings.h"
#include "tools/ask.h"
#include "tools/terminal.h"

static const char *text_in(const cJSON *status, const char *name) {
    return cJSON_GetStringValue(cJSON_GetObjectItem(status, name));
}

static int try_settings(const struct keeper_setup *setup, const char *state_directory, struct error *err) {
    TRY(verb_check_config(setup->config, err));
    struct settings_trial trial = {.patience = setup->config->common->worker_timeout};
    int untried = check_settings(setup, state_directory, trial, err);
    return untried > 0 ? error_prefix(err, -EIO, "the settings could not be tried on every table") : untried;
}

/* As a restart would read them: with the source's own -o, and from its working directory. */
static int try_on_source(const struct invocation *call, struct error *err) {
    AUTO_SITE site = {0};
    TRY(find_source(call, &site, err));
    g_autoptr(cJSON) status = NULL;
    TRY(ask_status(call, &site, &status, err));
    const char *state_directory = text_in(status, "state_directory");
    g_autoptr(Config) config = NULL;
    TRY(settings_restore(state_directory, call->config_file, call->overrides, &config, err));
    struct keeper_setup setup = {g_strcmp0(text_in(status, "role"), "mount") == 0 ? KEEPER_MOUNT : KEEPER_LOAD,
                                 site.source, text_in(status, "destination"), .config = config};
    return try_settings(&setup, state_directory, err);
}

static int run_check(const struct invocation *call, struct error *err) {
    bool has_source = call->operand_count > 0;
    if (!has_source && !call->config_file && !call->flags[FLAG_OPTION])
        return error_set(err, ERR_SETTING, "name the settings to check, as in `landfs check -c FILE DIR`");
    TRY(has_source ? try_on_source(call, err)
                   : try_settings(&(struct keeper_setup){.config = call->config}, NULL, err));
    AUTO_PAGE page = terminal_page(call);
    if (page.style.json) {
        page_begin(&page);
        page_bool(&page, "ok", true);
        page_string(&page, "source", call->operands[0]);
        page_end(&page);
    } else if (has_source) {
        page_line(&page, TONE_GOOD, "The settings are good, and suit the tables of %s.", call->operands[0]);
    } else {
        page_line(&page, TONE_GOOD, "The settings are good. Add DIR to try them on its tables too.");
    }
    return terminal_finish(&page, EXIT_DONE, err);
}

const struct verb check_verb = {
    .name = "check",
    .operands = "[DIR]",
    .most_operands = 1,
    .flags = TAKES_COMMON,
    .summary = "Test settings, also against the tables, and change nothing",
    .description =
        "It exits with status 2, and says why, if the settings are bad or would pause a table. With DIR, which may be "
        "running, they get that source's own -o and are tried on each table that it feeds. Without -c, they are those "
        "in the source's own file.\n"
        "SIGHUP and `landfs restart` make the same test, and keep the old settings if it fails.",
    .examples = {{"landfs check -c new.conf /srv/landing", "Try a change before it is installed"},
                 {"landfs check -c main.conf", "Check a file on a machine that has no tables"}},
    .run = run_check,
};
