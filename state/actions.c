#include "state/actions.h"

#include "base/io.h"
#include "state/feeds.h"
#include "state/judge.h"
#include "state/lane.h"
#include "state/open_file.h"
#include "state/outcome.h"
#include "state/remote.h"
#include "state/spool.h"
#include "state/wait.h"

static const char *const verbs[] = {[ACTION_RETRY] = "retry",
                                    [ACTION_RELEASE] = "release",
                                    [ACTION_DISMISS] = "dismiss",
                                    [ACTION_RELOAD] = "reload",
                                    [ACTION_RETRACT] = "retract"};

struct action {
    struct keeper *keeper;
    enum action_kind kind;
    const struct request *request;
    GArray *chosen;  /* the deliveries that were named */
    GArray *awaited; /* those that are to be loaded; for a retraction, those whose rows go */
};

static int find(struct keeper *keeper, const char *file, struct delivery *delivery, struct error *err) {
    int64_t number = *file == '@' ? delivery_number_of(file + 1) : 0;
    if (number && delivery_get(keeper, number, delivery) && delivery->state != STATE_NONE &&
        g_str_has_prefix(delivery->id, file + 1))
        return 0;
    for (number = ledger_named(keeper->ledger, file); delivery_get(keeper, number, delivery);
         number = delivery->earlier)
        if (delivery->state != STATE_NONE)
            return 0;
    return error_set(err, -ENOENT, "landfs knows no delivery %s; `landfs files` lists them", file);
}

/* Points it at the archive if that is where its bytes are. */
static bool find_bytes(struct keeper *keeper, struct delivery *delivery) {
    if (source_is_bucket(keeper))
        return !delivery->archive_time;
    if (delivery->move_location && !(delivery->flags & FLAG_SPOOLED))
        delivery->location = delivery->move_location;
    AUTO_FD fd = delivery_open(keeper, delivery);
    struct facts file;
    if (fd < 0 || facts_of(&keeper->source, fd, &file) < 0)
        return false;
    if (*delivery_place(delivery) == '/')
        delivery->file = (struct facts){.size = file.size, .modified = file.modified, .changed = file.changed};
    return true;
}

/* The last committed delivery of the file as this one left it, appends included. */
static bool find_loaded(struct keeper *keeper, const struct delivery *named, struct delivery *last) {
    if (!state_is_committed(named->state))
        return delivery_previous(keeper, named, last) == LINEAGE_LOADED && state_is_committed(last->state);
    *last = *named;
    if (named->start > 0 || named->state == STATE_DUPLICATE)
        return true;
    struct delivery version, end = {0};
    for (int64_t number = ledger_named(keeper->ledger, named->path); delivery_get(keeper, number, &version);
         number = version.earlier) {
        if (version.number == named->number) {
            *last = end.number ? end : *named;
            break;
        }
        if (version.state == STATE_LOADED && version.start == 0)
            end.number = 0;
        else if (state_is_committed(version.state) && !end.number)
            end = version;
    }
    return true;
}

static const char *refuse_change_of_rows(struct keeper *keeper, enum action_kind kind,
                                         const struct delivery *delivery) {
    struct delivery last, first;
    bool is_failed_sequel = delivery->state == STATE_FAILED || delivery->state == STATE_INCOMPLETE;
    if (kind == ACTION_RELOAD && delivery->flags & FLAG_RETRACTED && !(delivery->flags & FLAG_SUPERSEDED))
        return NULL;
    if (!(state_is_committed(delivery->state) || is_failed_sequel) || !find_loaded(keeper, delivery, &last))
        return "it has no rows in the table";
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(int64_t));
    delivery_parts(keeper, &last, parts);
    if (!delivery_get(keeper, g_array_index(parts, int64_t, parts->len - 1), &first) || first.flags & FLAG_ADOPTED)
        return "another tool loaded it, so landfs cannot tell which rows are its";
    if (first.start > 0 && ledger_number(keeper->ledger, "pruned_before") &&
        !delivery_get(keeper, first.earlier, &first))
        return "its first part is older than maxFileAge, and has been forgotten";
    return NULL;
}

/* Why the action cannot be taken, or NULL. */
static const char *refuse(struct keeper *keeper, enum action_kind kind, const struct delivery *delivery) {
    enum delivery_state state = delivery->state;
    bool stopped = state == STATE_FAILED || state == STATE_INCOMPLETE || state == STATE_IGNORED ||
                   (state == STATE_WITHDRAWN && !delivery->commit_time);
    const struct open_file *open = open_file_find(keeper, &delivery->file);
    if (state == STATE_LOADING || state == STATE_WRITING || (open && atomic_load(&open->changed)))
        return "it is being written or loaded; try again after `landfs wait`";
    if (kind == ACTION_RELOAD || kind == ACTION_RETRACT)
        return refuse_change_of_rows(keeper, kind, delivery);
    if (delivery->commit_time)
        return "it has been loaded; `landfs reload` replaces its rows, and `landfs retract` takes them out";
    if (kind == ACTION_DISMISS)
        return state == STATE_WITHDRAWN ? "it is withdrawn already" : NULL;
    if (!stopped && !(kind == ACTION_RELEASE && state == STATE_WAITING))
        return state == STATE_WAITING ? "it has not been tried yet; `landfs release` loads it now"
                                      : "it is about to be loaded";
    if (kind == ACTION_RETRY && delivery->evidence)
        return "its writer did not finish; `landfs release` loads it as it is";
    if (kind == ACTION_RETRY && state == STATE_IGNORED && !(delivery->flags & (FLAG_UNKNOWN_FORMAT | FLAG_EXCLUDED)))
        return "a rule ignores it; `landfs release` loads it anyway";
    return NULL;
}

static int choose(struct action *action, const char *file, struct error *err) {
    struct keeper *keeper = action->keeper;
    struct delivery delivery, last;
    TRY(find(keeper, file, &delivery, err));
    const char *reason = refuse(keeper, action->kind, &delivery);
    if (reason)
        return error_set(err, -EINVAL, "cannot %s %s, which is %s: %s", verbs[action->kind], file,
                         state_name(delivery.state), reason);
    if (action->kind == ACTION_RELOAD && state_is_committed(delivery.state) && find_loaded(keeper, &delivery, &last))
        delivery = last;
    if (action->kind == ACTION_RELOAD && delivery.move_location && is_url(delivery.move_location))
        return error_set(err, -EINVAL, "cannot reload %s from the archive at %s; retract it, and send it again", file,
                         delivery.move_location);
    if (action->kind != ACTION_DISMISS && action->kind != ACTION_RETRACT && !find_bytes(keeper, &delivery))
        return error_set(err, -EINVAL, "cannot %s %s: its bytes are no longer at %s; send the file again",
                         verbs[action->kind], file, delivery_place(&delivery));
    for (size_t i = 0; i < action->chosen->len; i++)
        if (g_array_index(action->chosen, int64_t, i) == delivery.number)
            return 0;
    g_array_append_val(action->chosen, delivery.number);
    return 0;
}

static void report(const struct action *action, const struct delivery *delivery, const char *text) {
    if (action->request->report)
        action->request->report(action->request->context, delivery->id, delivery->path, text);
}

static void note(const struct action *action, int64_t number) {
    const struct request *request = action->request;
    ledger_note(action->keeper->ledger, number, verbs[action->kind],
                arena_printf(&action->keeper->scratch, "by %s", request->operator_name));
}

static struct delivery begin_reload(struct keeper *keeper, struct delivery *old) {
    struct delivery source = *old;
    find_bytes(keeper, &source);
    bool is_latest = ledger_named(keeper->ledger, old->path) == old->number;
    struct delivery delivery = delivery_blank(keeper, old->path, &source.file);
    delivery.location = source.location;
    delivery.earlier = old->number;
    delivery.flags = FLAG_RELOAD | (old->flags & FLAG_RELEASED);
    delivery.feed = old->feed;
    delivery.writer = old->writer;
    delivery.marker_stamp = old->marker_stamp;
    delivery.archive_time = old->archive_time;
    delivery.archive_mode = old->archive_mode;
    delivery.move_location = old->move_location;
    if (old->flags & FLAG_SPOOLED)
        delivery.location = arena_printf(&keeper->scratch, "%s/" PRIVATE_DIRECTORY "/" SPOOL_DIRECTORY "/%s",
                                         keeper->source.path, old->id);
    if (is_latest)
        ledger_name(keeper->ledger, old->path, delivery.number);
    old->flags |= FLAG_SUPERSEDED | FLAG_PINNED;
    old->file.inode = old->due = 0;
    ledger_put(keeper->ledger, old);
    return delivery;
}

static int send_to_load(struct action *action, struct delivery *delivery, struct error *err) {
    struct keeper *keeper = action->keeper;
    struct feed *feed = feed_numbered(keeper, delivery->feed);
    const struct route *route = routing_decide(keeper->routing, delivery->path, &keeper->scratch).route;
    if (action->kind == ACTION_RELOAD && feed)
        feed = feed_for_section(keeper, feed->target, route->section);
    else
        TRY(feed_for_path(keeper, route, delivery->path, &feed, err));
    TRY(feed_with_settings(keeper, feed, action->request->settings, &feed, err));
    if (delivery->commit_time)
        *delivery = begin_reload(keeper, delivery);
    else
        find_bytes(keeper, delivery);
    delivery->feed = feed->row.number;
    delivery->flags &= ~(FLAG_EXCLUDED | FLAG_LISTED | FLAG_GUARDED | FLAG_DOUBTED);
    delivery->flags |= FLAG_HANDED_OVER | (action->kind == ACTION_RELEASE ? FLAG_RELEASED : 0) |
                       (action->kind == ACTION_RELOAD ? FLAG_RELOAD : 0);
    if (action->kind == ACTION_RELEASE) {
        delivery->expected_rows = 0;
        delivery->expected_sha256 = NULL;
    }
    note(action, delivery->number);
    judge_afresh(keeper, delivery, 0);
    g_array_append_val(action->awaited, delivery->number);
    return 0;
}

static void plan_retraction(struct action *action, const struct delivery *named) {
    struct keeper *keeper = action->keeper;
    struct delivery last, part;
    size_t first = action->awaited->len;
    find_loaded(keeper, named, &last);
    /* A later append has its own rows, and needs the mark of this one to stay as it is. */
    if (state_is_committed(named->state) && named->start > 0 &&
        ledger_named(keeper->ledger, named->path) != named->number)
        g_array_append_val(action->awaited, named->number);
    else
        delivery_parts(keeper, &last, action->awaited);
    for (size_t i = first; i < action->awaited->len; i++)
        if (delivery_get(keeper, g_array_index(action->awaited, int64_t, i), &part) && part.state == STATE_LOADED)
            report(action, &part,
                   arena_printf(&keeper->scratch, "take %lld row%s out of %s", (long long)part.rows,
                                part.rows == 1 ? "" : "s", target_numbered(keeper, part.target)->row.name));
}

static int act_on(struct action *action, struct delivery *delivery, struct error *err) {
    static const char *const plans[] = {[ACTION_RETRY] = "try it again",
                                        [ACTION_RELEASE] = "load it as it is",
                                        [ACTION_DISMISS] = "give up on it; the file is left where it is",
                                        [ACTION_RELOAD] = "load it again, in place of its rows"};
    if (action->kind == ACTION_RETRACT) {
        plan_retraction(action, delivery);
        return 0;
    }
    report(action, delivery, plans[action->kind]);
    if (action->request->dry_run)
        return 0;
    if (action->kind != ACTION_DISMISS)
        return send_to_load(action, delivery, err);
    note(action, delivery->number);
    delivery_move(action->keeper, delivery, STATE_WITHDRAWN,
                  arena_printf(&action->keeper->scratch, "dismissed by %s", action->request->operator_name));
    return 0;
}

void keeper_reload_overwritten(struct keeper *keeper, struct target *target, const struct outcome *entries,
                               size_t count) {
    g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GArray) awaited = g_array_new(false, false, sizeof(int64_t));
    struct request request = {.operator_name = "landfs, since another writer overwrote its commit"};
    struct action action = {keeper, ACTION_RELOAD, &request, chosen, awaited};
    struct delivery delivery;
    struct error err;
    for (const struct outcome *entry = entries; entry < entries + count; entry++) {
        int64_t number = delivery_number_of(entry->id);
        if (entry->kind > OUTCOME_APPENDED || !delivery_get(keeper, number, &delivery) ||
            delivery.state != STATE_LOADED ||
            choose(&action, arena_printf(&keeper->scratch, "@%s", entry->id), &err) == 0)
            continue;
        error_prefix(&err, -EINVAL, "another writer overwrote the commit of %s, so the table lacks its rows",
                     entry->path);
        outcome_remove(keeper, number, err.message);
        keeper_problem(keeper, target, err.message);
    }
    for (size_t i = 0; i < chosen->len; i++)
        if (delivery_get(keeper, g_array_index(chosen, int64_t, i), &delivery) && act_on(&action, &delivery, &err) < 0)
            keeper_problem(keeper, target, err.message);
    if (awaited->len)
        keeper_problem(keeper, target, "another writer overwrote a commit; its files are being loaded again");
}

static int await_loads(struct action *action, struct waiter *waiter, struct error *err) {
    struct keeper *keeper = action->keeper;
    for (size_t i = 0; i < action->awaited->len; i++) {
        struct delivery delivery;
        while (
            delivery_get(keeper, g_array_index(action->awaited, int64_t, i), &delivery) &&
            (state_is_owed(delivery.state) || (delivery.state == STATE_WAITING && delivery.queue == QUEUE_SETTLE) ||
             (delivery.commit_time && target_numbered(keeper, delivery.target)->row.loading_to >= delivery.number))) {
            TRY(waiter_gives_up(keeper, waiter, target_numbered(keeper, delivery.target), err));
            TRY(waiter_pause(keeper, waiter, err));
        }
    }
    return 0;
}

static int await_retraction(struct keeper *keeper, struct waiter *waiter, struct target *target,
                            struct retraction *retraction, struct error *err) {
    while (target->retraction)
        TRY(waiter_pause(keeper, waiter, err));
    target->retraction = retraction;
    pthread_cond_broadcast(&keeper->wake_lanes);
    int rc = 0;
    while (!retraction->done && rc == 0 && (rc = waiter_gives_up(keeper, waiter, target, err)) == 0)
        rc = waiter_pause(keeper, waiter, err);
    /* A lane may be using it. */
    while (!retraction->done && target->busy)
        keeper_sleep(keeper, &keeper->wake_waiters, NEVER);
    if (!retraction->done) {
        target->retraction = NULL;
        return rc;
    }
    return retraction->code < 0 ? error_set(err, retraction->code, "%s", retraction->error.message) : 0;
}

static int retract(struct action *action, struct waiter *waiter, struct error *err) {
    struct keeper *keeper = action->keeper;
    for (size_t number = 1; number <= keeper->targets->len; number++) {
        g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(int64_t));
        for (size_t i = 0; i < action->awaited->len; i++) {
            struct delivery part;
            if (delivery_get(keeper, g_array_index(action->awaited, int64_t, i), &part) &&
                part.target == (int64_t)number) {
                g_array_append_val(numbers, part.number);
                note(action, part.number);
            }
        }
        struct retraction retraction = {.numbers = numbers, .operator_name = action->request->operator_name};
        if (numbers->len)
            TRY(await_retraction(keeper, waiter, target_numbered(keeper, number), &retraction, err));
    }
    return 0;
}

static int act(struct action *action, const char *const *files, size_t count, struct waiter *waiter,
               struct error *err) {
    struct keeper *keeper = action->keeper;
    for (size_t i = 0; i < count; i++)
        TRY(choose(action, files[i], err));
    for (size_t i = 0; i < action->chosen->len; i++) {
        struct delivery delivery;
        if (delivery_get(keeper, g_array_index(action->chosen, int64_t, i), &delivery))
            TRY(act_on(action, &delivery, err));
    }
    if (!keeper_commit(keeper))
        return error_set(err, -EIO, "%s", keeper->fault.message);
    if (action->request->dry_run)
        return 0;
    return action->kind == ACTION_RETRACT ? retract(action, waiter, err) : await_loads(action, waiter, err);
}

int keeper_act(struct keeper *keeper, enum action_kind kind, const char *const *files, size_t count,
               const struct request *request, struct error *err) {
    g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(int64_t));
    g_autoptr(GArray) awaited = g_array_new(false, false, sizeof(int64_t));
    if (keeper->filesystem.drain)
        keeper->filesystem.drain(keeper->filesystem.context);
    keeper_lock(keeper);
    struct waiter waiter = waiter_begin(keeper, -1, request->progress, request->context);
    int rc = act(&(struct action){keeper, kind, request, chosen, awaited}, files, count, &waiter, err);
    waiter_end(keeper);
    keeper_unlock(keeper);
    return rc;
}
