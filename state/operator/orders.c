#include "state/operator/orders.h"

#include "base/io.h"
#include "state/core/history.h"
#include "state/core/open_files.h"
#include "state/core/parts.h"
#include "state/intake/observe.h"
#include "state/intake/readiness.h"
#include "state/loading/batch.h"
#include "state/loading/reload.h"
#include "state/loading/split.h"

static const char *const verbs[] = {[ACTION_RETRY] = "retry",
                                    [ACTION_RELEASE] = "release",
                                    [ACTION_DISMISS] = "dismiss",
                                    [ACTION_RELOAD] = "reload",
                                    [ACTION_RETRACT] = "retract"};

struct action {
    struct core *core;
    enum action_kind kind;
    const struct request *request;
    GArray *chosen, *awaited;
};

static int find(struct core *core, const char *file, struct delivery *delivery, struct error *err) {
    if (*file == '@' && delivery_get(core, delivery_number_of(file + 1), delivery) &&
        g_str_has_prefix(delivery->id, file + 1))
        return 0;
    /* Versions that only wait behind another are not what the operator means. */
    struct search search = {.stages = STAGES_ALL & ~STAGES(AWAITS_DECISION)};
    struct file_stat now;
    bool is_there = core_look(core, file, &now) == 0 && delivery_head(core, file, &now, delivery) &&
                    delivery->stage != STAGE_AWAITS_DECISION;
    if (is_there || ledger_last_at(core->ledger, file, search, delivery, &core->scratch) ||
        history_last_named(core, file, search, delivery))
        return 0;
    return error_set(err, -ENOENT, "landfs knows no delivery %s; `landfs files` lists them", file);
}

static bool displaces_rows(struct core *core, const struct delivery *delivery) {
    const struct feed *feed = feed_numbered(core, delivery->feed);
    /* A container has no feed, but may yet load whole. */
    const struct options *options =
        feed ? feed_options(feed) : routing_decide_whole(core->routing, delivery->path, &core->scratch).route->options;
    return delivery->effect != EFFECT_ADDS || options->write_mode != WRITE_MODE_APPEND;
}

/* Why the action cannot be taken, or NULL. */
static const char *obstacle_to(struct core *core, enum action_kind kind, const struct delivery *delivery) {
    enum delivery_state state = stage_state(delivery->stage);
    const struct open_file *open = delivery_is_head(delivery) ? open_file_find(core, &delivery->file) : NULL;
    if (delivery_claimed(core, delivery->number) || state == STATE_WRITING || (open && atomic_load(&open->changed)))
        return "it is being written or loaded; try again after `landfs wait`";
    if ((kind == ACTION_RELOAD || kind == ACTION_RETRACT) && displaces_rows(core, delivery))
        return "under writeMode=snapshot or merge, the rows that a file displaced cannot be brought back; send a "
               "corrected file, or run `landfs rebuild`";
    if (kind == ACTION_RELOAD && delivery->stage == STAGE_RETRACTED && delivery->presence != PRESENCE_EXTENDED &&
        delivery->presence != PRESENCE_OVERWRITTEN)
        return NULL;
    if (kind == ACTION_RELOAD && state == STATE_FAILED && delivery_is_reload(delivery))
        return NULL;
    if (kind == ACTION_RELOAD || kind == ACTION_RETRACT)
        return reload_obstacle(core, delivery);
    if (kind == ACTION_DISMISS && (ledger_is_misplaced(core->ledger, delivery->number) ||
                                   (delivery_is(delivery, STAGES_GIVEN_UP) && delivery_is_spooled(delivery))))
        return NULL;
    if (delivery->commit_time)
        return "it has been loaded; `landfs reload` replaces its rows, and `landfs retract` takes them out";
    if (kind == ACTION_DISMISS)
        return state == STATE_WITHDRAWN ? "it is withdrawn already" : NULL;
    if (delivery->stage == STAGE_RESET)
        return "its table was reset; the next listing takes up its file";
    if (state == STATE_READY || (state == STATE_WAITING && kind != ACTION_RELEASE))
        return state == STATE_READY ? "it is about to be loaded"
                                    : "it has not been tried yet; `landfs release` loads it now";
    if (kind == ACTION_RETRY && doubt_holds_back(delivery->doubt))
        return "its writer did not finish; `landfs release` loads it as it is";
    if (kind == ACTION_RETRY && delivery->stage == STAGE_EXCLUDED && delivery->origin != ORIGIN_PREEXISTING)
        return "a rule ignores it; `landfs release` loads it anyway";
    return NULL;
}

static int choose_one(struct action *action, const char *file, struct delivery delivery, struct error *err) {
    struct core *core = action->core;
    struct delivery last;
    const char *obstacle = obstacle_to(core, action->kind, &delivery);
    if (obstacle)
        return error_set(
            err, -EINVAL, "cannot %s %s, which is %s: %s", verbs[action->kind], file,
            state_name(delivery_claimed(core, delivery.number) ? STATE_LOADING : stage_state(delivery.stage)),
            obstacle);
    if (action->kind == ACTION_RELOAD && delivery_is(&delivery, STAGES_IN_TABLE) &&
        reload_find_load(core, &delivery, &last))
        delivery = last;
    if (action->kind == ACTION_RELOAD && delivery.move_location && is_url(delivery.move_location))
        return error_set(err, -EINVAL, "cannot reload %s from the archive at %s; retract it, and send it again", file,
                         delivery.move_location);
    if (action->kind != ACTION_DISMISS && action->kind != ACTION_RETRACT && !reload_find_bytes(core, &delivery))
        return error_set(err, -EINVAL, "cannot %s %s: its bytes are no longer at %s; send the file again",
                         verbs[action->kind], file, delivery_place(&delivery));
    for (size_t i = 0; i < action->chosen->len; i++)
        if (g_array_index(action->chosen, int64_t, i) == delivery.number)
            return 0;
    g_array_append_val(action->chosen, delivery.number);
    return 0;
}

/* A container stands for those of its parts that the action suits. A plain `retry` splits it again. */
static int choose(struct action *action, const char *file, struct error *err) {
    struct core *core = action->core;
    struct delivery delivery;
    TRY(find(core, file, &delivery, err));
    struct delivery load;
    if (delivery_is_abandoned_reload(&delivery) && !delivery_is_head(&delivery) &&
        delivery_get(core, delivery.continues, &load))
        delivery = load;
    if (!delivery_is(&delivery, STAGES_SPLIT) || (action->kind == ACTION_RETRY && !action->request->settings))
        return choose_one(action, file, delivery, err);
    bool suits_any = false;
    FOR_EACH_PART(part, core, delivery.number) {
        if (part.stage == STAGE_READY)
            return choose_one(action, part.path, part, err);
        if (part.stage == STAGE_EXCLUDED || part_was_replaced(core, &part) || obstacle_to(core, action->kind, &part))
            continue;
        TRY(choose_one(action, part.path, part, err));
        suits_any = true;
    }
    return suits_any ? 0
                     : error_set(err, -EINVAL, "cannot %s any part of %s; `landfs why` lists them, with their states",
                                 verbs[action->kind], file);
}

static void note(struct core *core, const struct delivery *delivery, const char *verb, const char *operator_name) {
    delivery_note(core, delivery, verb, arena_printf(&core->scratch, "by %s", operator_name));
}

static void give_order(struct action *action, struct delivery *delivery) {
    struct core *core = action->core;
    struct delivery load;
    struct file_stat now;
    reload_find_bytes(core, delivery);
    if (delivery_is_head(delivery) && core_look(core, delivery_place(delivery), &now) == 0)
        delivery->file = now;
    if (action->kind == ACTION_RELOAD) {
        delivery->continues = reload_find_load(core, delivery, &load) ? load.number
                              : delivery_is_reload(delivery)          ? delivery->continues
                                                                      : 0;
        delivery->order = delivery_is_released(delivery) ? ORDER_RELOAD_AS_IS : ORDER_RELOAD;
    } else if (action->kind == ACTION_RELEASE) {
        delivery->order = delivery_is_reload(delivery) ? ORDER_RELOAD_AS_IS : ORDER_RELEASE;
        delivery->expected_rows = -1;
        delivery->expected_sha256 = NULL;
    } else {
        delivery->order = MAX(delivery->order, ORDER_RETRY);
    }
    if (delivery_is_forced(delivery)) {
        delivery->doubt = DOUBT_NONE;
        delivery->evidence = NULL;
    }
    delivery->origin = delivery->origin == ORIGIN_PREEXISTING ? ORIGIN_LISTED : delivery->origin;
    delivery->handed_over = true;
}

static int send_to_load(struct action *action, struct delivery *delivery, struct error *err) {
    struct core *core = action->core;
    struct feed *feed = feed_numbered(core, delivery->feed);
    struct decision decision = core_route(core, delivery->path);
    bool is_container = decision.splitter && !delivery->table && !delivery_is_part(delivery);
    if (is_container && action->request->settings)
        return error_set(err, ERR_SETTING, "%s is split by the settings of its section, and takes no -o; change those",
                         delivery->path);
    bool is_misplaced = ledger_is_misplaced(core->ledger, delivery->number);
    if (is_misplaced)
        ledger_note_moved(core->ledger, delivery->number, NULL);
    if (action->kind == ACTION_RELOAD && feed && !is_misplaced)
        feed = feed_for_section(core, feed->table, decision.route->section);
    else if (!is_container)
        TRY(feed_for_path(core, decision.route, delivery->path, &feed, err));
    if (!is_container)
        TRY(feed_with_settings(core, feed, action->request->settings, &feed, err));
    if (delivery->commit_time)
        *delivery = reload_begin(core, delivery, feed);
    else
        give_order(action, delivery);
    delivery->feed = is_container ? 0 : feed->row.number;
    delivery->restores_deleted |= action->request->restores_deleted;
    readiness_decide(core, delivery);
    note(core, delivery, verbs[action->kind], action->request->operator_name);
    g_array_append_val(action->awaited, delivery->number);
    return 0;
}

static void plan_retraction(struct action *action, const struct delivery *named) {
    struct core *core = action->core;
    struct delivery last, load;
    size_t first = action->awaited->len;
    reload_find_load(core, named, &last);
    /* An append in the middle goes by itself. */
    if (named->commit_time && named->start > 0 && last.number != named->number)
        g_array_append_val(action->awaited, named->number);
    else
        history_chain(core, &last, CHAIN_OF_FILE, action->awaited);
    for (size_t i = first; i < action->awaited->len; i++)
        if (delivery_get(core, g_array_index(action->awaited, int64_t, i), &load) && load.stage == STAGE_LOADED)
            request_report(action->request, load.id, load.path,
                           arena_printf(&core->scratch, "take %lld row%s out of %s", (long long)load.rows,
                                        load.rows == 1 ? "" : "s", table_numbered(core, load.table)->row.name));
}

static int act_on(struct action *action, struct delivery *delivery, struct error *err) {
    static const char *const plans[] = {[ACTION_RETRY] = "try it again",
                                        [ACTION_RELEASE] = "load it as it is",
                                        [ACTION_DISMISS] = "give up on it; the file is left where it is",
                                        [ACTION_RELOAD] = "load it again, in place of its rows"};
    struct core *core = action->core;
    const struct request *request = action->request;
    if (action->kind == ACTION_RETRACT) {
        plan_retraction(action, delivery);
        if (!request->dry_run)
            ledger_note_moved(core->ledger, delivery->number, NULL);
        return 0;
    }
    bool has_rows = action->kind == ACTION_DISMISS && delivery->commit_time;
    request_report(request, delivery->id, delivery->path,
                   has_rows ? "leave its rows where they are" : plans[action->kind]);
    if (request->dry_run)
        return 0;
    if (action->kind != ACTION_DISMISS)
        return send_to_load(action, delivery, err);
    note(core, delivery, verbs[action->kind], request->operator_name);
    ledger_note_moved(core->ledger, delivery->number, NULL);
    const char *reason = arena_printf(&core->scratch, "dismissed by %s", request->operator_name);
    if (has_rows || reload_give_up(core, delivery->number, reason))
        return 0;
    /* It would come back from the spool if the ledger were lost. */
    if (delivery_is_spooled(delivery))
        delivery_release_spool(core, delivery);
    if (delivery_is(delivery, STAGES_GIVEN_UP))
        delivery_save(core, delivery);
    else
        delivery_move(core, delivery, STAGE_DISMISSED, reason);
    return 0;
}

typedef int visitor(struct action *action, struct delivery *delivery, struct error *err);

static int visit_files(struct action action, const char *const *files, size_t count, visitor *visit,
                       struct error *err) {
    g_autoptr(GArray) chosen = action.chosen = g_array_new(false, false, sizeof(int64_t));
    deliveries_save_all(action.core);
    for (size_t i = 0; i < count; i++)
        TRY(choose(&action, files[i], err));
    for (size_t i = 0; i < chosen->len; i++) {
        struct delivery delivery;
        if (delivery_get(action.core, g_array_index(chosen, int64_t, i), &delivery))
            TRY(visit(&action, &delivery, err));
    }
    return 0;
}

int core_order(struct core *core, enum action_kind kind, const char *const *files, size_t count,
               const struct request *request, GArray *awaited, struct error *err) {
    return visit_files((struct action){core, kind, request, NULL, awaited}, files, count, act_on, err);
}

/* A file that was moved to another table's folder first loses its rows in the old table. Its mark stays until the
 * reload is ordered, so a crash in between remains a problem. */
static int plan_move(struct action *action, struct delivery *load, G_GNUC_UNUSED struct error *err) {
    if (delivery_is(load, STAGES_IN_TABLE) && ledger_is_misplaced(action->core->ledger, load->number))
        plan_retraction(action, load);
    return 0;
}

/* Returns 1 if it has yet to come to rest. */
static int is_under_way(struct core *core, int64_t number, const struct wait *wait, struct error *err) {
    struct delivery delivery;
    if (!delivery_get(core, number, &delivery))
        return 0;
    const struct table *table = table_numbered(core, delivery.table);
    if (!table) {
        FOR_EACH_PART(part, core, number) {
            int rc = is_under_way(core, part.number, wait, err);
            if (rc != 0)
                return rc;
        }
        TRY(split_problem(core, err));
        return delivery_is(&delivery, STAGES(READY) | STAGES(SETTLING));
    }
    if (!delivery_is(&delivery, STAGES(READY) | STAGES(SETTLING)) &&
        !(delivery.commit_time && table->row.loading_to >= number))
        return 0;
    TRY(wait_check_table(core, table, wait->began, err));
    return 1;
}

static int hand_over(struct core *core, struct table *table, struct retraction *retraction, struct wait *wait,
                     struct error *err) {
    while (!retraction->is_done) {
        TRY(wait_check_table(core, table, wait->began, err));
        if (!table->retraction) {
            table->retraction = retraction;
            core_wake_at(core, 0);
        }
        TRY(wait->pause(wait, err));
    }
    return retraction->code < 0 ? error_set(err, retraction->code, "%s", retraction->error.message) : 0;
}

static int retract(struct core *core, const GArray *loads, const char *operator_name, struct wait *wait,
                   struct error *err) {
    FOR_EACH_TABLE(table, core) {
        g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(int64_t));
        for (size_t i = 0; i < loads->len; i++) {
            struct delivery load;
            if (delivery_get(core, g_array_index(loads, int64_t, i), &load) && load.table == table->row.number) {
                g_array_append_val(numbers, load.number);
                note(core, &load, verbs[ACTION_RETRACT], operator_name);
            }
        }
        struct retraction retraction = {.numbers = numbers, .operator_name = operator_name};
        int rc = numbers->len ? hand_over(core, table, &retraction, wait, err) : 0;
        while (table->retraction == &retraction && table->task)
            wait->pause(wait, NULL);
        table->retraction = table->retraction == &retraction ? NULL : table->retraction;
        TRY(rc);
    }
    return 0;
}

int core_act(struct core *core, enum action_kind kind, const char *const *files, size_t count,
             const struct request *request, struct wait *wait, struct error *err) {
    g_autoptr(GArray) moved = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GArray) awaited = g_array_new(false, false, sizeof(int64_t));
    /* An order goes by the ledger, which may not yet have all that the spool and the manifests say. */
    WAIT_WHILE(wait, core->trust.needs_repair && !*core->status.ledger_problem, err);
    FOR_EACH_TABLE(table, core)
    if (table->row.repair == REPAIR_REFILE)
        TRY(wait_for_sync(core, table, wait, err));
    if (kind == ACTION_RELOAD)
        TRY(visit_files((struct action){core, kind, request, NULL, moved}, files, count, plan_move, err));
    if (!request->dry_run)
        TRY(retract(core, moved, request->operator_name, wait, err));
    TRY(core_order(core, kind, files, count, request, awaited, err));
    if (!core->commit(core))
        return error_set(err, -EIO, "%s", core->trust.fault.message);
    if (request->dry_run)
        return 0;
    if (kind == ACTION_RETRACT)
        return retract(core, awaited, request->operator_name, wait, err);
    int rc = 0;
    for (size_t i = 0; i < awaited->len && rc == 0; i++)
        WAIT_WHILE(wait, (rc = is_under_way(core, g_array_index(awaited, int64_t, i), wait, err)) > 0, err);
    return rc;
}

bool core_knows_file(struct core *core, const struct found_file *file, struct delivery *last) {
    return delivery_head(core, file->path, &file->stat, last) ||
           ledger_last_at(core->ledger, file->path, (struct search){.stages = STAGES_ALL}, last, &core->scratch);
}

bool core_adopt(struct core *core, const struct found_file *file, const struct request *request) {
    struct delivery head;
    if (core_route(core, file->path).is_marker || (core_knows_file(core, file, &head) && head.commit_time))
        return false;
    request_report(request, NULL, file->path, "mark it as loaded");
    if (request->dry_run)
        return true;
    observe_file(core, file->path, &file->stat);
    if (delivery_head(core, file->path, &file->stat, &head) && !delivery_claimed(core, head.number) &&
        !head.commit_time) {
        head.order = ORDER_ADOPT;
        note(core, &head, "adopt", request->operator_name);
        readiness_decide(core, &head);
    }
    return true;
}
