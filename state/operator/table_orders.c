#include "state/operator/table_orders.h"

static bool is_named(const struct table *table, const char *name) {
    return !name || g_str_equal(name, table->row.name) || g_str_equal(name, table->row.location);
}

static int no_such_table(const struct core *core, const char *name, struct error *err) {
    return error_set(err, -ENOENT, "%s feeds no table %s; `landfs status` lists its tables", core->setup.source, name);
}

static int hand_over(struct core *core, struct table *table, struct rebuild *rebuild, struct wait *wait,
                     struct error *err) {
    while (!rebuild->is_done) {
        if (!table->rebuild) {
            table->rebuild = rebuild;
            table->retry_at = 0;
            table_want_sync(core, table);
        }
        if (!rebuild->has_begun)
            TRY(wait_check_table(core, table, wait->began, err));
        TRY(wait->pause(wait, err));
    }
    return rebuild->code < 0 ? error_set(err, rebuild->code, "%s", rebuild->error.message) : rebuild->obstacles;
}

int core_rebuild(struct core *core, const char *name, struct rebuild *rebuild, struct wait *wait, struct error *err) {
    struct table *chosen = NULL;
    FOR_EACH_TABLE(table, core) {
        if (!is_named(table, name))
            continue;
        if (chosen)
            return error_set(err, ERR_SETTING, "%s feeds several tables; name one with --table", core->setup.source);
        chosen = table;
    }
    if (!chosen)
        return no_such_table(core, name ? name : "yet", err);
    int rc = hand_over(core, chosen, rebuild, wait, err);
    rebuild->is_cancelled = true;
    while (chosen->rebuild == rebuild && rebuild->has_begun)
        wait->pause(wait, NULL);
    chosen->rebuild = chosen->rebuild == rebuild ? NULL : chosen->rebuild;
    core_wake_at(core, 0);
    return rc;
}

static int reset_table(struct core *core, struct table *table, const struct request *request, struct wait *wait,
                       struct error *err) {
    request_report(request, NULL, NULL,
                   arena_printf(&core->scratch,
                                "accept %s as it is, and load again what it lacks of the files that are still in %s",
                                table->row.location, core->setup.source));
    if (request->dry_run)
        return 0;
    WAIT_WHILE(wait, table->task, err);
    table->row.repair = REPAIR_RESET;
    table_save(core, table);
    return wait_for_sync(core, table, wait, err);
}

int core_reset(struct core *core, const char *name, const struct request *request, struct wait *wait,
               struct error *err) {
    int named = 0, paused = 0;
    FOR_EACH_TABLE(table, core) {
        if (!is_named(table, name))
            continue;
        named++;
        int rc = wait_for_sync(core, table, wait, err);
        if (rc < 0 && table->problem_code != ERR_PAUSED)
            return rc;
        if (rc < 0 && ++paused)
            TRY(reset_table(core, table, request, wait, err));
    }
    if (name && !named)
        return no_such_table(core, name, err);
    if (!paused)
        return error_set(err, -EINVAL, "there is nothing to reset: no table is missing, replaced or rolled back");
    return 0;
}
