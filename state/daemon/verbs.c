/* state/actions.h, but for `verify`: gives the core an operator's orders, and waits for what follows. */
#include "state/daemon/steps.h"
#include "state/daemon/waiter.h"
#include "state/intake/discovery.h"
#include "state/operator/dry_run.h"
#include "state/operator/orders.h"
#include "state/operator/table_orders.h"

#include <signal.h>
#include <unistd.h>

static int commit(struct keeper *keeper, struct error *err) {
    return keeper_commit(keeper) ? 0 : error_set(err, -EIO, "%s", keeper->core->trust.fault.message);
}

int keeper_act(struct keeper *keeper, enum action_kind kind, const char *const *files, size_t count,
               const struct request *request, struct error *err) {
    AUTO_WAITER waiter = waiter_begin(keeper, true, request->progress, request->context);
    return core_act(keeper->core, kind, files, count, request, &waiter.wait, err);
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
    AUTO_WAITER waiter = waiter_begin(keeper, true, request->progress, request->context);
    int rc = core_rebuild(keeper->core, table, &(struct rebuild){request, .config = today}, &waiter.wait, err);
    if (rc == 0 && !request->dry_run && !span_equal(buf_span(&today->text), buf_span(&in_force->text)))
        kill(getpid(), SIGHUP);
    return rc;
}

int keeper_reset(struct keeper *keeper, const char *name, const struct request *request, struct error *err) {
    AUTO_WAITER waiter = waiter_begin(keeper, true, request->progress, request->context);
    return core_reset(keeper->core, name, request, &waiter.wait, err);
}

static int sync_tables(struct waiter *waiter, struct error *err) {
    FOR_EACH_TABLE(table, waiter->keeper->core)
    TRY(wait_for_sync(waiter->keeper->core, table, &waiter->wait, err));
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
    TRY(wait_for_loads(core, &waiter.wait, err));
    TRY(wait_check_tables(core, waiter.wait.began, err));
    return adoption.count;
}

int keeper_rehearse(struct keeper *keeper, const struct request *request, struct rehearsal *rehearsal,
                    struct error *err) {
    AUTO_WAITER waiter = waiter_begin(keeper, true, request->progress, request->context);
    struct core *core = keeper->core;
    *rehearsal = (struct rehearsal){0};
    /* A replay may call for another listing. */
    for (core_relist(core); listing_is_pending(core);) {
        WAIT_WHILE(&waiter.wait, listing_is_pending(core), err);
        TRY(sync_tables(&waiter, err));
    }
    TRY(discovery_problem(core, err));
    for (int64_t cursor = 0; !core_read_out(core, &cursor, request, rehearsal);) {
        TRY(commit(keeper, err));
        TRY(waiter_report(&waiter, err));
    }
    return commit(keeper, err);
}
