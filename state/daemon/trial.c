/* Tries settings on the tables that they would feed. It needs no open keeper, and changes nothing. */
#include "base/io.h"
#include "state/core/tables.h"
#include "state/daemon/shell.h"

/* A store that does not answer says nothing against the settings, and is not worth a long wait. */
#define SHORT_TIMEOUT "storeTimeout=3s"

struct trial_run {
    const struct settings_trial *trial;
    const struct routing *routing;
    struct worker_link worker;
    GHashTable *tried;
    struct arena arena;
    int untried;
    struct error first_obstacle;
};

static bool is_unchanged(const struct route *route, const struct known_feed *feed, const char *location) {
    AUTO_BUF described = {0};
    options_describe(route->options, &described);
    return feed && g_strcmp0(feed->location, location) == 0 && g_strcmp0(feed->options, buf_text(&described)) == 0;
}

static bool has_accepted(const struct settings_trial *trial, const char *location) {
    for (size_t i = 0; i < trial->feed_count; i++)
        if (trial->feeds[i].was_reset && g_strcmp0(trial->feeds[i].location, location) == 0)
            return true;
    return false;
}

static int try_table(struct trial_run *run, const struct route *route, const char *location, struct error *err) {
    g_autoptr(GPtrArray) settings = g_ptr_array_new();
    g_ptr_array_extend(settings, route->options->settings, NULL, NULL);
    g_ptr_array_add(settings, SHORT_TIMEOUT);
    struct job job = {.kind = JOB_CHECK, .table = location, .source_id = "check", .source = "check"};
    job_copy_settings(&job, settings, &run->arena);
    AUTO_ARENA replies = {0};
    struct reply reply;
    TRY(worker_run(&run->worker, &job, &(struct job_helper){.patience = run->trial->patience}, &reply, &replies, err));
    if (reply.table.has_foreign_rows && !route->options->given.include_existing_files &&
        !has_accepted(run->trial, location))
        return error_set(err, ERR_SETTING, "it " FOREIGN_ROWS_PROBLEM);
    return 0;
}

/* `feed` is NULL for a table that the settings name themselves. */
static int try_route(struct trial_run *run, const struct route *route, const struct known_feed *feed,
                     struct error *err) {
    const struct settings_trial *trial = run->trial;
    struct destination destination;
    if (routing_destination(run->routing, route, feed ? feed->path : "", &destination, &run->arena, err) < 0)
        return 0; /* that fails a file, and pauses no table */
    if (!g_hash_table_add(run->tried, arena_printf(&run->arena, "%s\n%s", route->section, destination.location)) ||
        (trial->only_changes && is_unchanged(route, feed, destination.location)))
        return 0;
    if (trial->progress)
        trial->progress(trial->context);
    /* The store that did not answer for one table would take as long for each of the others. */
    int rc = run->untried && is_url(destination.location) ? -EAGAIN : try_table(run, route, destination.location, err);
    error_prefix(err, rc, "the table %s", destination.location);
    if (rc == ERR_SETTING)
        return *route->section ? error_prefix(err, rc, "[%s]", route->section) : rc;
    if (rc < 0 && run->untried++ == 0)
        run->first_obstacle = *err;
    return 0;
}

static int try_tables(struct trial_run *run, struct error *err) {
    const struct routing *routing = run->routing;
    for (size_t i = 0; i < run->trial->feed_count; i++) {
        const struct known_feed *feed = &run->trial->feeds[i];
        struct decision decision = feed->path ? routing_decide(routing, feed->path, &run->arena) : (struct decision){0};
        if (decision.route && !decision.ignored)
            TRY(try_route(run, decision.route, feed, err));
    }
    for (const struct route *route = routing->routes; route < routing->routes + routing->route_count; route++) {
        bool gets_files = *route->section || !routing->selective || route->path;
        if (gets_files && !route_names_tables(routing, route))
            TRY(try_route(run, route, NULL, err));
    }
    *err = run->first_obstacle;
    return run->untried;
}

static int compile_for_trial(struct keeper *keeper, struct routing **routing, struct error *err) {
    const struct keeper_setup *setup = &keeper->setup;
    TRY(worker_account_find(setup->config->common->worker_user, &keeper->account, err));
    if (!setup->source) {
        struct routing_setup nowhere = {"/nonexistent/DIR", "/nonexistent/BRONZE", keeper->working_directory, false};
        return routing_compile(&nowhere, setup->config, routing, err);
    }
    TRY(source_dir_resolve(&keeper->source, setup, err));
    return keeper_compile_routing(keeper, setup->config, routing, err);
}

int keeper_try_settings(const struct keeper_setup *setup, const struct settings_trial *trial, struct error *err) {
    g_autofree char *working_directory = g_get_current_dir();
    struct keeper keeper = {.setup = *setup, .working_directory = working_directory};
    struct routing *routing = NULL;
    int rc = compile_for_trial(&keeper, &routing, err);
    if (rc == 0) {
        struct trial_run run = {trial, routing, .worker = {.source_fd = -1, .account = &keeper.account, .stop_fd = -1},
                                .tried = g_hash_table_new(g_str_hash, g_str_equal)};
        rc = try_tables(&run, err);
        worker_retire(&run.worker);
        g_hash_table_unref(run.tried);
        arena_free(&run.arena);
    }
    routing_free(routing);
    if (keeper.source.path)
        source_dir_close(&keeper.source);
    return rc;
}
