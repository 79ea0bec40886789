/* state/actions.h, but for `verify`: gives the core an operator's orders, and waits for what follows. */
#include "state/daemon/steps.h"
#include "state/daemon/waiter.h"
#include "state/intake/discovery.h"
#include "state/operator/dry_run.h"
#include "state/operator/orders.h"

#include <signal.h>
#include <unistd.h>

static int commit(struct keeper *keeper, struct error *err) {
    return keeper_commit(keeper) ? 0 : error_set(err, -EIO, "%s", keeper->core->trust.fault.message);
}

static int retract(struct waiter *waiter, const GArray *loads, const char *operator_name, struct error *err) {
    struct keeper *keeper = waiter->keeper;
    FOR_EACH_TABLE(table, keeper->core) {
        g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(int64_t));
        struct retraction retraction = {.numbers = numbers, .operator_name = operator_name};
        if (!core_plan_retraction(keeper->core, table, loads, &retraction))
            continue;
        int rc = AWAIT(waiter, wait_for_retraction(keeper->core, table, &retraction, &waiter->wait, err), err);
        while (!core_cancel_retraction(table, &retraction))
            keeper_sleep(keeper, &keeper->progress, NEVER);
        TRY(rc);
    }
    return 0;
}

int keeper_act(struct keeper *keeper, enum action_kind kind, const char *const *files, size_t count,
               const struct request *request, struct error *err) {
    g_autoptr(GArray) awaited = g_array_new(false, false, sizeof(int64_t));
    AUTO_WAITER waiter = waiter_begin(keeper, true, request->progress, request->context);
    struct core *core = keeper->core;
    /* An order goes by the ledger, which may not yet have all that the spool and the manifests say. */
    TRY(AWAIT(&waiter, core->trust.needs_repair && !*core->status.ledger_problem, err));
    FOR_EACH_TABLE(table, core)
    if (table->row.repair == REPAIR_REFILE)
        TRY(waiter_sync(&waiter, table, err));
    g_autoptr(GArray) moved = g_array_new(false, false, sizeof(int64_t));
    if (kind == ACTION_RELOAD)
        TRY(core_plan_moves(core, files, count, request, moved, err));
    if (!request->dry_run)
        TRY(retract(&waiter, moved, request->operator_name, err));
    TRY(core_order(core, kind, files, count, request, awaited, err));
    TRY(commit(keeper, err));
    if (request->dry_run)
        return 0;
    if (kind == ACTION_RETRACT)
        return retract(&waiter, awaited, request->operator_name, err);
    for (size_t i = 0; i < awaited->len; i++)
        TRY(AWAIT(&waiter, wait_for_delivery(core, g_array_index(awaited, int64_t, i), &waiter.wait, err), err));
    return 0;
}

/* No name stands for any table. */
static bool is_named(const struct table *table, const char *name) {
    return !name || g_str_equal(name, table->row.name) || g_str_equal(name, table->row.location);
}

static int no_such_table(const struct keeper *keeper, const char *name, struct error *err) {
    return error_set(err, -ENOENT, "%s feeds no table %s; `landfs status` lists its tables", keeper->source.path, name);
}

static int rebuild_table(struct keeper *keeper, const char *name, struct rebuild *rebuild, struct error *err) {
    AUTO_WAITER waiter = waiter_begin(keeper, true, rebuild->request->progress, rebuild->request->context);
    struct table *chosen = NULL;
    FOR_EACH_TABLE(table, keeper->core) {
        if (!is_named(table, name))
            continue;
        if (chosen)
            return error_set(err, ERR_SETTING, "%s feeds several tables; name one with --table", keeper->source.path);
        chosen = table;
    }
    if (!chosen)
        return no_such_table(keeper, name ? name : "yet", err);
    int rc = AWAIT(&waiter, wait_for_rebuild(keeper->core, chosen, rebuild, &waiter.wait, err), err);
    while (!core_cancel_rebuild(chosen, rebuild))
        keeper_sleep(keeper, &keeper->progress, NEVER);
    core_wake_at(keeper->core, 0);
    return rc < 0 ? rc : rebuild->obstacles;
}

/* Settings that contradict a table are never put in force, so those for a rebuild can only be in the file. */
int keeper_rebuild(struct keeper *keeper, const char *table, const char *config_file, const struct request *request,
                   struct error *err) {
    g_autoptr(Config) in_force = keeper_config(keeper), today = NULL;
    if (config_file && g_strcmp0(config_file, in_force->file) != 0)
        return error_set(err, ERR_SETTING, "landfs is running on %s with %s; edit that, or use -o", keeper->source.path,
                         in_force->file ? in_force->file : "no configuration file");
    if (core_is_single_run(keeper->core))
        today = config_ref(in_force);
    else
        TRY(config_read(in_force->file, (const char *const *)in_force->overrides, &today, err));
    int rc = rebuild_table(keeper, table, &(struct rebuild){request, .config = today}, err);
    if (rc == 0 && !request->dry_run && !span_equal(buf_span(&today->text), buf_span(&in_force->text)))
        kill(getpid(), SIGHUP);
    return rc;
}

static int reset_table(struct waiter *waiter, struct table *table, const struct request *request, struct error *err) {
    struct core *core = waiter->keeper->core;
    request_report(request, NULL, NULL,
                   arena_printf(&core->scratch,
                                "accept %s as it is, and load again what it lacks of the files that are still in %s",
                                table->row.location, core->setup.source));
    if (request->dry_run)
        return 0;
    TRY(AWAIT(waiter, wait_to_reset(core, table), err));
    return waiter_sync(waiter, table, err);
}

int keeper_reset(struct keeper *keeper, const char *name, const struct request *request, struct error *err) {
    AUTO_WAITER waiter = waiter_begin(keeper, true, request->progress, request->context);
    int named = 0, paused = 0;
    FOR_EACH_TABLE(table, keeper->core) {
        if (!is_named(table, name))
            continue;
        named++;
        int rc = waiter_sync(&waiter, table, err);
        if (rc < 0 && table->problem_code != ERR_PAUSED)
            return rc;
        if (rc < 0 && ++paused)
            TRY(reset_table(&waiter, table, request, err));
    }
    if (name && !named)
        return no_such_table(keeper, name, err);
    if (!paused)
        return error_set(err, -EINVAL, "there is nothing to reset: no table is missing, replaced or rolled back");
    return 0;
}

static int sync_tables(struct waiter *waiter, struct error *err) {
    FOR_EACH_TABLE(table, waiter->keeper->core)
    TRY(waiter_sync(waiter, table, err));
    return 0;
}

struct adoption {
    struct waiter *waiter;
    GHashTable *paths;
    int64_t before;
    const struct request *request;
    int count;
};

static bool adopt_files(void *context, const struct found_file *files, size_t count) {
    struct adoption *adoption = context;
    struct core *core = adoption->waiter->keeper->core;
    for (const struct found_file *file = files; file < files + count; file++)
        if (adoption->paths ? g_hash_table_contains(adoption->paths, file->path)
                            : file->stat.modified < adoption->before && !core_route(core, file->path).ignored)
            adoption->count += core_adopt(core, file, adoption->request);
    return waiter_report(adoption->waiter, &(struct error){0}) == 0;
}

int keeper_adopt(struct keeper *keeper, GHashTable *paths, int64_t before, const struct request *request,
                 struct error *err) {
    AUTO_WAITER waiter = waiter_begin(keeper, true, request->progress, request->context);
    struct adoption adoption = {&waiter, paths, before, request, 0};
    struct core *core = keeper->core;
    /* It stays so, or the files that were not adopted would be loaded before the caller has stopped the keeper. */
    core->schedule.adopting = true;
    TRY(sync_tables(&waiter, err));
    /* In one commit as far as it fits. */
    core->schedule.holds_back++;
    int rc = list_source(keeper, adopt_files, &adoption, err);
    core->schedule.holds_back--;
    core_wake_at(core, 0);
    TRY(rc);
    TRY(AWAIT(&waiter, wait_for_loads(core, &waiter.wait), err));
    TRY(wait_check_tables(core, waiter.wait.began, err));
    return adoption.count;
}

int keeper_rehearse(struct keeper *keeper, const struct request *request, struct rehearsal *rehearsal,
                    struct error *err) {
    AUTO_WAITER waiter = waiter_begin(keeper, true, request->progress, request->context);
    struct core *core = keeper->core;
    *rehearsal = (struct rehearsal){0};
    /* A replay may call for another listing. */
    for (core_relist(core); wait_for_listing(core) == WAIT_MORE;) {
        TRY(AWAIT(&waiter, wait_for_listing(core), err));
        TRY(sync_tables(&waiter, err));
    }
    TRY(discovery_problem(core, err));
    for (int64_t cursor = 0; !core_read_out(core, &cursor, request, rehearsal);) {
        TRY(commit(keeper, err));
        TRY(waiter_report(&waiter, err));
    }
    return commit(keeper, err);
}
