#include "state/operator/waits.h"

#include "state/core/deliveries.h"
#include "state/intake/discovery.h"
#include "state/intake/observe.h"
#include "state/loading/split.h"

enum { MAX_FAILURES = 5 };

static void set_settling(struct core *core, struct wait *wait, bool is_settling) {
    if (is_settling != wait->is_settling)
        core_wake_at(core, 0);
    core->schedule.settling_waiters += is_settling - wait->is_settling;
    wait->is_settling = is_settling;
}

struct wait wait_begin(struct core *core, bool hurries, int (*pause)(struct wait *, struct error *)) {
    core->schedule.waiters += hurries;
    FOR_EACH_TABLE(table, core)
    table->retry_at = 0;
    core->splitting.retry_at = 0;
    core_wake_at(core, 0);
    return (struct wait){.began = core->clock.now, .hurries = hurries, .pause = pause};
}

void wait_end(struct core *core, struct wait *wait) {
    set_settling(core, wait, false);
    core->schedule.waiters -= wait->hurries;
}

int wait_check_ledger(const struct core *core, struct error *err) {
    bool has_failed = core_is_single_run(core) && core->trust.needs_repair && *core->status.ledger_problem;
    return has_failed ? error_set(err, -EIO, "%s", core->trust.fault.message) : 0;
}

int wait_check_table(const struct core *core, const struct table *table, int64_t since, struct error *err) {
    if (!table->problem_code || !table->row.problem || table->tried_at < since)
        return 0;
    if (table->row.paused)
        return error_set(err, table->problem_code == ERR_SETTING ? ERR_SETTING : -EIO, "%s", table->row.problem);
    if (core_is_single_run(core) && table->failures >= MAX_FAILURES)
        return error_set(err, -EIO, "%s", table->row.problem);
    return 0;
}

int wait_check_tables(const struct core *core, int64_t since, struct error *err) {
    FOR_EACH_TABLE(table, core)
    TRY(wait_check_table(core, table, since, err));
    return 0;
}

static bool is_lost(const struct core *core, const struct wait *wait, const struct table *table) {
    struct error ignored;
    /* The first try of a single run may have begun just before the wait. */
    return wait_check_table(core, table, core_is_single_run(core) ? 0 : wait->began, &ignored) < 0;
}

int wait_for_sync(struct core *core, struct table *table, struct wait *wait, struct error *err) {
    table->retry_at = 0;
    table_want_sync(core, table);
    for (int64_t since = core->clock.now; table->sync < SYNC_WANTED || table->synced_at < since;) {
        TRY(wait_check_table(core, table, since, err));
        TRY(wait->pause(wait, err));
    }
    return 0;
}

bool listing_is_pending(const struct core *core) {
    return core->trust.needs_repair || core->schedule.listed_from < core->schedule.listing_wanted;
}

static bool is_settling(struct core *core, const struct wait *wait) {
    return !core->setup.on_request && ledger_queues_before(core->ledger, STATE_WAITING, QUEUE_SETTLE, wait->before);
}

static bool is_splitting(struct core *core, const struct wait *wait) {
    return (core->splitting.has_ready || core->splitting.is_running) && split_problem(core, &(struct error){0}) == 0 &&
           ledger_queues_before(core->ledger, STATE_READY, 0, wait->before);
}

static bool is_loading(struct core *core, struct wait *wait) {
    if (core->trust.needs_repair || core->schedule.decision_made || core->schedule.holds_back ||
        is_settling(core, wait) || ledger_queues_before(core->ledger, STATE_WAITING, QUEUE_JOB, wait->before) ||
        is_splitting(core, wait)) {
        wait->parts_before = 0;
        return true;
    }
    wait->parts_before = wait->parts_before ? wait->parts_before : core->splitting.last_part + 1;
    int64_t before = MAX(wait->before, wait->parts_before);
    FOR_EACH_FEED(feed, core) {
        const struct table *table = feed->table;
        if (is_lost(core, wait, table))
            continue;
        /* A manifest may yet show that a file which seems incomplete, or without its marker, was loaded. */
        bool is_unsynced = table->sync <= SYNC_STALE && (table->is_wanted || table->task);
        if (is_unsynced || (core_is_single_run(core) && (table->task || table->is_wanted)) || table->row.carried ||
            deliveries_unsaved(core).files || (table->row.loading_to && table->row.loading_from < before) ||
            ((feed->has_ready || table->task) &&
             ledger_queues_before(core->ledger, STATE_READY, feed->row.number, before)))
            return true;
    }
    return false;
}

static bool is_listing(struct core *core, struct wait *wait) {
    wait->listing_wanted = wait->listing_wanted ? wait->listing_wanted : core->schedule.listing_wanted;
    return core->schedule.listed_from < wait->listing_wanted || moves_pending(core);
}

int wait_for_loads(struct core *core, struct wait *wait, struct error *err) {
    /* Until the files have settled, hurrying would only give each a commit of its own. */
    set_settling(core, wait, true);
    wait->listing_wanted = 0;
    WAIT_WHILE(wait, is_listing(core, wait), err);
    wait->before = core->clock.last_number + 1;
    WAIT_WHILE(wait, is_settling(core, wait), err);
    set_settling(core, wait, false);
    WAIT_WHILE(wait, is_loading(core, wait), err);
    return 0;
}

static bool is_tidying(struct core *core, const struct wait *wait, int64_t since) {
    bool is_busy = deliveries_have_errands(core) || core->schedule.is_tidying;
    FOR_EACH_FEED(feed, core) {
        const struct table *table = feed->table;
        if (is_lost(core, wait, table))
            continue;
        bool is_unswept = feed->swept_at < since && !core->setup.on_request;
        if (is_unswept && feed->clean_at > core->clock.now)
            core_wake_at(core, feed->clean_at = 0);
        is_busy |= is_unswept || (core_is_single_run(core) && (table->maintain_at == 0 || table->in_maintenance));
    }
    return is_busy;
}

int wait_for_rest(struct core *core, struct wait *wait, struct error *err) {
    /* A replay or a fault of the ledger may call for another listing on the way, and a sync for a reload. */
    do {
        TRY(wait_for_loads(core, wait, err));
        int64_t since = core->clock.now;
        WAIT_WHILE(wait, is_tidying(core, wait, since), err);
    } while (wait->listing_wanted != core->schedule.listing_wanted ||
             (core_is_single_run(core) && wait->before <= core->clock.last_number));
    TRY(wait_check_tables(core, 0, err));
    TRY(discovery_problem(core, err));
    TRY(split_problem(core, err));
    const char *unregistered = ledger_text(core->ledger, "catalog_problem", &core->scratch);
    return unregistered && core_is_single_run(core) ? error_set(err, -EIO, "%s", unregistered) : 0;
}
