#include "state/control/control.h"

#include "base/log.h"
#include "state/control/check.h"
#include "state/control/hooks.h"
#include "state/control/scrape.h"
#include "state/control/settings.h"
#include "state/control/socket.h"
#include "state/control/watcher.h"

#include <unistd.h>

#define HOOK_GRACE (5 * G_TIME_SPAN_SECOND)
enum { POLL_PAUSE = 100000 };

struct control {
    struct keeper *keeper;
    struct keeper_setup setup; /* for trying new settings */
    char *source, *destination;
    struct hooks *hooks;
    struct command_server *commands; /* NULL for a keeper started on request, as are `tree` and `watcher` */
    struct state_tree *tree;
    char *scrape_address;
    struct scrape_server *scrape;
    _Atomic gid_t operators;
    struct watcher *watcher;
};

static void take_event(void *context, const struct keeper_event *event) {
    struct control *control = context;
    hooks_announce(control->hooks, event->options, control->source,
                   event->path       ? state_name(event->state)
                   : event->is_drift ? "drift"
                   : event->table    ? "table"
                                     : "source",
                   event);
    if (control->watcher)
        watcher_notice(control->watcher);
}

bool control_admits(struct control *control, uid_t user, gid_t group, const gid_t *groups, size_t group_count) {
    gid_t operators = control->operators;
    bool member = group == operators;
    for (size_t i = 0; i < group_count; i++)
        member |= groups[i] == operators;
    return user == 0 || user == geteuid() || (member && operators != NO_GROUP);
}

static bool admit_caller(void *control, uid_t user, gid_t group, const gid_t *groups, size_t group_count) {
    return control_admits(control, user, group, groups, group_count);
}

static const char *scrape_address_of(const struct config *config) {
    const char *address = config->common->metrics_address;
    return address && *address ? address : NULL;
}

int control_open(const struct control_setup *setup, struct control **control, struct error *err) {
    g_autoptr(Control) opened = g_new0(struct control, 1);
    opened->hooks = hooks_new();
    gid_t operators;
    TRY(find_operators(setup->keeper.config->common->operators, &operators, err));
    opened->operators = operators;
    opened->source = path_resolve(setup->keeper.source, NULL, NULL);
    struct keeper_setup keeper_setup = setup->keeper;
    keeper_setup.on_event = take_event;
    keeper_setup.event_context = opened;
    TRY(keeper_open(&keeper_setup, &opened->keeper, err));
    opened->destination = path_resolve(setup->keeper.destination, NULL, NULL);
    opened->setup = (struct keeper_setup){setup->keeper.role, opened->source, opened->destination, .takes_over = true,
                                          .source_fd = keeper_source_fd(opened->keeper)};
    if (!setup->keeper.on_request) {
        if (!setup->keeps_old_settings)
            keeper_note_rejection(opened->keeper, NULL);
        opened->scrape_address = g_strdup(scrape_address_of(setup->keeper.config));
        if (opened->scrape_address)
            TRY(scrape_server_open(opened->scrape_address, opened->keeper, &opened->scrape, err));
        TRY(command_server_open(opened->keeper, admit_caller, opened, &opened->commands, err));
        opened->watcher = watcher_new(opened->keeper, opened->hooks);
        opened->tree =
            state_tree_new(opened->keeper, command_server_address(opened->commands), watcher_wake, opened->watcher);
        struct error unsaved;
        if (settings_save(keeper_state_directory(opened->keeper), setup->config_file, setup->overrides, &unsaved) < 0)
            log_line(LOG_LEVEL_PROBLEM, "settings", "%s", unsaved.message);
    }
    *control = g_steal_pointer(&opened);
    return 0;
}

void control_start(struct control *control) {
    keeper_start(control->keeper);
    if (!control->commands)
        return;
    command_server_start(control->commands);
    if (control->scrape)
        scrape_server_start(control->scrape);
    watcher_start(control->watcher, control->tree);
}

int control_reconfigure(struct control *control, struct config *config, struct error *err) {
    gid_t operators;
    TRY(find_operators(config->common->operators, &operators, err));
    if (g_strcmp0(scrape_address_of(config), control->scrape_address) != 0)
        return error_set(err, ERR_SETTING, "a change of metricsAddress needs `landfs restart`");
    struct keeper_setup setup = control->setup;
    setup.config = config;
    TRY(check_changed_settings(&setup, keeper_state_directory(control->keeper), NULL, NULL, err));
    TRY(keeper_reconfigure(control->keeper, config, err));
    keeper_note_rejection(control->keeper, NULL);
    control->operators = operators;
    watcher_wake(control->watcher);
    return 0;
}

void control_reject_settings(struct control *control, const char *why) {
    g_autofree char *message = g_strconcat(why, "; the old settings stay in force", NULL);
    g_autoptr(Config) config = keeper_config(control->keeper);
    log_line(LOG_LEVEL_PROBLEM, "settings", "%s", message);
    keeper_note_rejection(control->keeper, message);
    hooks_announce(control->hooks, config->common, control->source, "settings",
                   &(struct keeper_event){.kind = KEEPER_PROBLEM, .time = g_get_real_time(), .message = message});
}

void control_stop(struct control *control) {
    if (control->watcher)
        watcher_stop(control->watcher);
    if (control->keeper)
        keeper_stop(control->keeper);
    if (control->commands)
        command_server_stop(control->commands);
    g_clear_pointer(&control->scrape, scrape_server_free);
}

void control_finish_hooks(struct control *control, bool (*go_on)(void)) {
    while (go_on() && !hooks_wait(control->hooks, POLL_PAUSE))
        continue;
}

void control_await_hooks(struct control *control, int64_t timeout) {
    hooks_wait(control->hooks, timeout);
}

void control_close(struct control *control) {
    if (!control)
        return;
    control_stop(control);
    state_tree_free(control->tree);
    command_server_free(control->commands);
    if (control->keeper)
        keeper_close(control->keeper);
    hooks_wait(control->hooks, HOOK_GRACE);
    hooks_free(control->hooks);
    watcher_free(control->watcher);
    g_free(control->scrape_address);
    g_free(control->source);
    g_free(control->destination);
    g_free(control);
}

struct keeper *control_keeper(const struct control *control) {
    return control->keeper;
}

struct state_tree *control_tree(const struct control *control) {
    return control->tree;
}
