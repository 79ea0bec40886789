#include "tools/ask.h"

#include "base/log.h"
#include "state/control/control.h"
#include "state/control/settings.h"
#include "tools/terminal.h"

#include <unistd.h>

enum { RESTART_PATIENCE = 10 * G_TIME_SPAN_SECOND, RESTART_STEP = 20 * G_TIME_SPAN_MILLISECOND };

int find_source(const struct invocation *call, struct site *site, struct error *err) {
    return site_of_source(call->operands[0], call->config->common->checkpoint_location, site, err);
}

int find_files(const struct invocation *call, struct site *site, char ***names, struct error *err) {
    const char *source = call->flags[FLAG_SOURCE], *stated = call->config->common->checkpoint_location;
    TRY(source ? site_of_source(source, stated, site, err) : site_of_file(call->operands[0], stated, site, err));
    *names = g_new0(char *, call->operand_count + 1);
    for (size_t i = 0; i < call->operand_count; i++)
        TRY(site_name_file(site, call->operands[i], &(*names)[i], err));
    return 0;
}

void reconfigure_control(const struct invocation *call, struct control *control) {
    struct error err;
    g_autoptr(Config) config = NULL;
    if (config_read(call->config_file, call->overrides, &config, &err) < 0 || verb_check_config(config, &err) < 0 ||
        control_reconfigure(control, config, &err) < 0)
        control_reject_settings(control, err.message);
    else
        log_line(LOG_LEVEL_INFO, "settings", "read again");
}

GPtrArray *settings_for_deliveries(const struct invocation *call) {
    GPtrArray *settings = g_ptr_array_new();
    for (const char *const *setting = call->overrides; *setting; setting++)
        if (!strcasestr(*setting, "checkpointLocation="))
            g_ptr_array_add(settings, (void *)*setting);
    return settings;
}

static bool not_interrupted(void) {
    return !terminal_interrupted();
}

void finish_control(struct control *control) {
    control_stop(control);
    control_finish_hooks(control, not_interrupted);
}

/* The options of the call that are meant for single deliveries, or those that are not. The list ends with NULL. */
static GPtrArray *choose_overrides(const struct invocation *call, const struct command *command, bool for_deliveries) {
    GPtrArray *chosen = g_ptr_array_new();
    for (const char *const *setting = call->overrides; *setting; setting++)
        if (for_deliveries ==
            ((command->kind == COMMAND_ACT || command->kind == COMMAND_REBUILD) && setting_suits_a_delivery(*setting)))
            g_ptr_array_add(chosen, (void *)*setting);
    g_ptr_array_add(chosen, NULL);
    return chosen;
}

static int open_on_request(const struct invocation *call, const struct report_origin *origin,
                           const struct command *command, struct control **control, struct error *err) {
    g_autoptr(Report) report = NULL;
    TRY(report_open(origin, &report, err));
    g_autofree char *source = g_strdup(report->source), *destination = g_strdup(report->destination);
    enum keeper_role role = report->is_mount ? KEEPER_MOUNT : KEEPER_LOAD;
    g_clear_pointer(&report, report_close);
    g_autoptr(GPtrArray) overrides = choose_overrides(call, command, false);
    g_autoptr(Config) config = NULL;
    TRY(settings_restore(origin->state_directory, call->config_file, (const char *const *)overrides->pdata, &config,
                         err));
    struct control_setup setup = {.keeper = {role, source, destination, config, .on_request = true}};
    return control_open(&setup, control, err);
}

static int perform_on_request(const struct invocation *call, const struct site *site, const struct command *command,
                              const struct command_output *output, struct error *err) {
    g_autofree char *state = g_canonicalize_filename(site->state_directory, NULL);
    struct report_origin origin = {state, NULL, site->state_stated};
    log_configure(LOG_LEVEL_OFF, false);
    terminal_catch_interrupts();
    g_autoptr(Control) control = NULL;
    TRY(open_on_request(call, &origin, command, &control, err));
    control_start(control);
    origin.keeper = control_keeper(control);
    g_autoptr(GPtrArray) settings = choose_overrides(call, command, true);
    struct command narrowed = *command;
    narrowed.settings = (const char **)settings->pdata;
    narrowed.setting_count = settings->len - 1;
    int rc = command_perform(&narrowed, &origin, geteuid(), output, err);
    finish_control(control);
    return rc == -ECANCELED ? error_set(err, rc, INTERRUPTED) : rc;
}

static int ask_once(const struct invocation *call, const struct site *site, const struct command *command,
                    const struct command_output *output, struct error *err) {
    if (command->kind < COMMAND_FIRST_WITH_KEEPER)
        return site_ask(site, command, output, err);
    int rc = site_call(site, command, output, err);
    return rc == -ECONNREFUSED ? perform_on_request(call, site, command, output, err) : rc;
}

/* Finds the keeper that has taken the place of the one at `site`. False if the mount has gone, or none comes. */
static bool await_next_keeper(struct site *site) {
    for (int64_t deadline = g_get_monotonic_time() + RESTART_PATIENCE; g_get_monotonic_time() < deadline;) {
        AUTO_SITE found = {0};
        struct error ignored;
        if (site_of_source(site->source, NULL, &found, &ignored) < 0 || found.state_directory)
            return false;
        if (!g_str_equal(found.address, site->address)) {
            g_free(site->address);
            site->address = g_steal_pointer(&found.address);
            return true;
        }
        g_usleep(RESTART_STEP);
    }
    return false;
}

int ask(const struct invocation *call, const struct site *site, struct command command, struct page *page,
        struct error *err) {
    struct command_output output = {page, terminal_progress, command.kind == COMMAND_VERIFY ? "Checking" : "Loading"};
    command.style = page->style;
    command.state_stated = site->state_stated;
    command.dry_run = call->flags[FLAG_DRY_RUN];
    int64_t deadline = command.timeout > 0 ? g_get_monotonic_time() + command.timeout : 0;
    int rc = ask_once(call, site, &command, &output, err);
    if (site->state_directory)
        return rc;
    /* A mount's keeper may be replaced at any time. An action that it had begun is not repeated. */
    AUTO_SITE next = {
        .source = g_strdup(site->source), .address = g_strdup(site->address), .publisher = site->publisher};
    while ((rc == -EHOSTDOWN || (rc == -ESHUTDOWN && command.kind < COMMAND_FIRST_WITH_KEEPER)) &&
           await_next_keeper(&next)) {
        if (deadline)
            command.timeout = MAX(deadline - g_get_monotonic_time(), 1);
        rc = ask_once(call, &next, &command, &output, err);
    }
    return rc;
}

int ask_source(const struct invocation *call, struct command command, int if_attention, struct error *err) {
    AUTO_SITE site = {0};
    TRY(find_source(call, &site, err));
    AUTO_PAGE page = terminal_page(call);
    int rc = ask(call, &site, command, &page, err);
    return terminal_finish(&page, rc > 0 ? if_attention : rc, err);
}

int ask_status(const struct invocation *call, const struct site *site, cJSON **status, struct error *err) {
    AUTO_PAGE text = {.style.json = true};
    TRY(ask(call, site, (struct command){.kind = COMMAND_STATUS}, &text, err));
    *status = cJSON_Parse(buf_text(&text.text));
    return *status ? 0 : error_set(err, -EPROTO, "cannot read the status of %s", site->source);
}
