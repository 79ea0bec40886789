#include "state/control/control.h"

#include "base/log.h"
#include "state/control/hooks.h"
#include "state/control/scrape.h"
#include "state/control/settings.h"
#include "state/control/socket.h"
#include "state/control/thread.h"
#include "state/report/overview.h"

#include <grp.h>
#include <unistd.h>

#define NO_GROUP ((gid_t)-1)
#define HOOK_GRACE (5 * G_TIME_SPAN_SECOND)
enum { GROUP_ENTRY_BYTES = 1 << 20, POLL_PAUSE = 100000 };

struct control {
    struct keeper *keeper;
    char *source;
    struct hooks *hooks;
    struct command_server *commands; /* NULL for a keeper started on request, as is `tree` */
    struct state_tree *tree;
    char *scrape_address;
    struct scrape_server *scrape;
    _Atomic gid_t operators;

    pthread_t watcher;
    bool watching;
    GHashTable *late_tables; /* the watcher's: each name that has been reported, to the commit time it had then */
    pthread_mutex_t mutex;   /* guards `stopping` */
    pthread_cond_t stopped;
    bool stopping;
};

static void take_event(void *context, const struct keeper_event *event) {
    struct control *control = context;
    hooks_announce(control->hooks, event->options, control->source,
                   event->path    ? state_name(event->state)
                   : event->table ? "table"
                                  : "source",
                   event);
}

static int find_operators(const char *name, gid_t *group, struct error *err) {
    *group = NO_GROUP;
    if (!name || !*name)
        return 0;
    struct group entry, *found = NULL;
    g_autofree char *room = g_malloc(GROUP_ENTRY_BYTES);
    getgrnam_r(name, &entry, room, GROUP_ENTRY_BYTES, &found);
    guint64 number = found ? found->gr_gid : 0;
    if (!found && !g_ascii_string_to_unsigned(name, 10, 0, NO_GROUP - 1, &number, NULL))
        return error_set(err, ERR_SETTING, "option operators: there is no group \"%s\"", name);
    *group = (gid_t)number;
    return 0;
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
    g_autoptr(Control) opened = g_new(struct control, 1);
    *opened = (struct control){.hooks = hooks_new(),
                               .late_tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                               .mutex = PTHREAD_MUTEX_INITIALIZER,
                               .stopped = PTHREAD_COND_INITIALIZER};
    gid_t operators;
    TRY(find_operators(setup->keeper.config->common->operators, &operators, err));
    opened->operators = operators;
    opened->source = path_resolve(setup->keeper.source, NULL, NULL);
    struct keeper_setup keeper_setup = setup->keeper;
    keeper_setup.on_event = take_event;
    keeper_setup.event_context = opened;
    TRY(keeper_open(&keeper_setup, &opened->keeper, err));
    if (!setup->keeper.on_request) {
        opened->scrape_address = g_strdup(scrape_address_of(setup->keeper.config));
        if (opened->scrape_address)
            TRY(scrape_server_open(opened->scrape_address, opened->keeper, &opened->scrape, err));
        TRY(command_server_open(opened->keeper, admit_caller, opened, &opened->commands, err));
        opened->tree = state_tree_new(opened->keeper, command_server_address(opened->commands));
        struct error unsaved;
        if (settings_save(keeper_state_directory(opened->keeper), setup->config_file, setup->overrides, &unsaved) < 0)
            log_line(LOG_LEVEL_PROBLEM, "settings", "%s", unsaved.message);
    }
    *control = g_steal_pointer(&opened);
    return 0;
}

static bool expects_deliveries(const struct config *config) {
    bool expects = config->common->expect_every > 0;
    for (size_t i = 0; i < config->section_count; i++)
        expects |= config->sections[i].options->expect_every > 0;
    return expects;
}

/* Once for each silence. */
static void report_late(struct control *control, struct report *report, const struct config *config,
                        const struct table_overview *table) {
    const int64_t *reported = g_hash_table_lookup(control->late_tables, table->name);
    if (reported && *reported == table->figures.commit_time)
        return;
    g_hash_table_insert(control->late_tables, g_strdup(table->name),
                        g_memdup2(&table->figures.commit_time, sizeof(int64_t)));
    const char *section = report_text(report, "SELECT section FROM feed WHERE target = ? AND expect_every = ?", "ii",
                                      table->target, table->expect_every);
    struct keeper_event event = {.kind = KEEPER_PROBLEM,
                                 .time = report->now,
                                 .table = table->name,
                                 .location = table->location,
                                 .message = overview_lateness(report, table),
                                 .options = config->common};
    for (size_t i = 0; i < config->section_count; i++)
        if (g_strcmp0(config->sections[i].name, section) == 0)
            event.options = config->sections[i].options;
    log_line(LOG_LEVEL_PROBLEM, "late", "%s: %s", table->name, event.message);
    hooks_announce(control->hooks, event.options, control->source, "late", &event);
}

static void look_for_late_tables(struct control *control) {
    g_autoptr(Config) config = keeper_config(control->keeper);
    g_autoptr(Report) report = NULL;
    struct error err;
    if (!expects_deliveries(config) ||
        report_open(&(struct report_origin){keeper_state_directory(control->keeper), NULL, false}, &report, &err) < 0)
        return;
    struct overview overview;
    overview_gather(report, &overview);
    for (size_t i = 0; i < overview.table_count; i++)
        if (overview.tables[i].late)
            report_late(control, report, config, &overview.tables[i]);
}

/* False once the control is stopping. */
static bool rest(struct control *control) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec++;
    pthread_mutex_lock(&control->mutex);
    if (!control->stopping)
        pthread_cond_clockwait(&control->stopped, &control->mutex, CLOCK_MONOTONIC, &until);
    bool goes_on = !control->stopping;
    pthread_mutex_unlock(&control->mutex);
    return goes_on;
}

static void *watch(void *context) {
    struct control *control = context;
    while (rest(control)) {
        look_for_late_tables(control);
        state_tree_tend(control->tree);
    }
    return NULL;
}

void control_start(struct control *control) {
    keeper_start(control->keeper);
    if (!control->commands)
        return;
    command_server_start(control->commands);
    if (control->scrape)
        scrape_server_start(control->scrape);
    control->watching = thread_start(&control->watcher, watch, control);
    if (!control->watching)
        g_error("cannot start a thread");
}

int control_reconfigure(struct control *control, struct config *config, struct error *err) {
    gid_t operators;
    TRY(find_operators(config->common->operators, &operators, err));
    if (g_strcmp0(scrape_address_of(config), control->scrape_address) != 0)
        return error_set(err, ERR_SETTING, "a change of metricsAddress needs a restart");
    TRY(keeper_reconfigure(control->keeper, config, err));
    control->operators = operators;
    return 0;
}

void control_stop(struct control *control) {
    pthread_mutex_lock(&control->mutex);
    control->stopping = true;
    pthread_cond_signal(&control->stopped);
    pthread_mutex_unlock(&control->mutex);
    if (control->watching)
        pthread_join(control->watcher, NULL);
    control->watching = false;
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
    g_hash_table_unref(control->late_tables);
    g_free(control->scrape_address);
    g_free(control->source);
    g_free(control);
}

struct keeper *control_keeper(const struct control *control) {
    return control->keeper;
}

struct state_tree *control_tree(const struct control *control) {
    return control->tree;
}
