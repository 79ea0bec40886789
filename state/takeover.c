/* Starting over with a table as it is: after it was dropped or rolled back, or from another tool. */
#include "state/actions.h"
#include "state/feeds.h"
#include "state/identity.h"
#include "state/judge.h"
#include "state/listing.h"
#include "state/wait.h"

static int reset_table(struct keeper *keeper, struct target *target, const struct request *request,
                       struct waiter *waiter, struct error *err) {
    if (request->report)
        request->report(
            request->context, NULL, NULL,
            arena_printf(&keeper->scratch,
                         "accept %s as it is, and load again what it lacks of the files that are still in %s",
                         target->row.location, keeper->source.path));
    if (request->dry_run)
        return 0;
    while (target->busy)
        TRY(waiter_pause(keeper, waiter, err));
    target->row.reset = RESET_ASKED;
    ledger_put_target(keeper->ledger, &target->row);
    return waiter_sync(keeper, waiter, target, err);
}

static int reset(struct keeper *keeper, const char *table, const struct request *request, struct waiter *waiter,
                 struct error *err) {
    int named = 0, paused = 0;
    for (size_t i = 0; i < keeper->targets->len; i++) {
        struct target *target = keeper->targets->pdata[i];
        if (table && !g_str_equal(table, target->row.name) && !g_str_equal(table, target->row.location))
            continue;
        named++;
        int rc = waiter_sync(keeper, waiter, target, err);
        if (rc < 0 && target->problem_code != ERR_PAUSED)
            return rc;
        if (rc < 0 && ++paused)
            TRY(reset_table(keeper, target, request, waiter, err));
    }
    if (table && !named)
        return error_set(err, -ENOENT, "%s feeds no table %s; `landfs status` lists its tables", keeper->source.path,
                         table);
    if (!paused)
        return error_set(err, -EINVAL, "there is nothing to reset: no table is missing, replaced or rolled back");
    return 0;
}

int keeper_reset(struct keeper *keeper, const char *table, const struct request *request, struct error *err) {
    keeper_lock(keeper);
    struct waiter waiter = waiter_begin(keeper, -1, request->progress, request->context);
    int rc = reset(keeper, table, request, &waiter, err);
    waiter_end(keeper);
    keeper_unlock(keeper);
    return rc;
}

struct adoption {
    struct keeper *keeper;
    GHashTable *paths;
    int64_t before;
    const struct request *request;
    struct waiter waiter;
    int count;
};

static void adopt_file(struct adoption *adoption, const struct found_file *file) {
    struct keeper *keeper = adoption->keeper;
    struct decision decision = routing_decide(keeper->routing, file->path, &keeper->scratch);
    struct delivery head;
    bool chosen = adoption->paths ? g_hash_table_contains(adoption->paths, file->path)
                                  : file->facts.modified < adoption->before && !decision.ignored;
    bool known = delivery_head(keeper, file->path, &file->facts, &head) ||
                 delivery_get(keeper, ledger_named(keeper->ledger, file->path), &head);
    if (!chosen || decision.is_marker || (known && head.commit_time))
        return;
    adoption->count++;
    if (adoption->request->report)
        adoption->request->report(adoption->request->context, NULL, file->path, "mark it as loaded");
    if (adoption->request->dry_run)
        return;
    identity_observe(keeper, file->path, &file->facts);
    if (delivery_head(keeper, file->path, &file->facts, &head) && head.state != STATE_LOADING && !head.commit_time) {
        head.flags |= FLAG_ADOPTED;
        ledger_note(keeper->ledger, head.number, "adopt",
                    arena_printf(&keeper->scratch, "by %s", adoption->request->operator_name));
        judge(keeper, &head);
    }
}

static bool adopt_files(void *context, const struct found_file *files, size_t count) {
    struct adoption *adoption = context;
    struct error ignored;
    keeper_lock(adoption->keeper);
    for (size_t i = 0; i < count; i++)
        adopt_file(adoption, &files[i]);
    bool go_on = waiter_report(adoption->keeper, &adoption->waiter, &ignored) == 0;
    keeper_unlock(adoption->keeper);
    return go_on;
}

static int adopt(struct keeper *keeper, struct adoption *adoption, struct error *err) {
    for (size_t i = 0; i < keeper->targets->len; i++)
        TRY(waiter_sync(keeper, &adoption->waiter, keeper->targets->pdata[i], err));
    /* In one commit as far as it fits. */
    keeper->holds_back++;
    int rc = listing_walk(keeper, adopt_files, adoption, err);
    keeper_let_through(keeper);
    TRY(rc);
    TRY(waiter_drain(keeper, &adoption->waiter, err));
    for (size_t i = 0; i < keeper->targets->len; i++)
        TRY(waiter_gives_up(keeper, &adoption->waiter, keeper->targets->pdata[i], err));
    return adoption->count;
}

int keeper_adopt(struct keeper *keeper, GHashTable *paths, int64_t before, const struct request *request,
                 struct error *err) {
    keeper_lock(keeper);
    struct adoption adoption = {
        keeper, paths, before, request, waiter_begin(keeper, -1, request->progress, request->context), 0};
    keeper->adopting = true;
    int rc = adopt(keeper, &adoption, err);
    /* It stays so, or the files that were not adopted would be loaded before the caller has stopped the keeper. */
    waiter_end(keeper);
    keeper_unlock(keeper);
    return rc;
}
