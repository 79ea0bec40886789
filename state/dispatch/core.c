#include "state/dispatch/core.h"

#include "state/core/deliveries.h"
#include "state/core/open_files.h"
#include "state/dispatch/dispatch.h"
#include "state/intake/discovery.h"
#include "state/intake/loss.h"
#include "state/intake/observe.h"
#include "state/loading/containers.h"

#include <xxhash.h>

/* Files of no known format get another try when the settings are not those that they were tried with. */
static void note_settings(struct core *core) {
    AUTO_BUF text = {0};
    for (size_t i = 0; i < core->routing->route_count; i++)
        options_describe(core->routing->routes[i].options, &text);
    int64_t digest = (int64_t)XXH3_64bits(buf_text(&text), text.len);
    if (ledger_number(core->ledger, "settings") != digest && (!core->setup.on_request || core->setup.dry_run)) {
        ledger_set_number(core->ledger, "settings", digest);
        ledger_set_number(core->ledger, "configured", core->clock.wall);
    }
    core->trust.configured_at = ledger_number(core->ledger, "configured");
}

static void start_clock(struct core *core, const struct journal_image *journal, struct moment now) {
    struct clock *clock = &core->clock;
    clock->offset = ledger_number(core->ledger, "clock_offset");
    clock->started = clock->wall = now.wall;
    clock->now = MAX(now.wall + clock->offset, 1);
    clock->base = clock->now - now.monotonic;
    /* A ledger from a backup does not know the last numbers that were given out. Without a journal, the clock has to
     * have passed them. */
    int64_t last = ledger_last_number(core->ledger);
    clock->last_number = MAX(MAX(last, now.wall), journal ? journal->numbers_end : 0);
    clock->first_number = core->trust.trusted_from = clock->last_number + 1;
    core->trust.has_loads = core->trust.had_deliveries = last != 0;
}

/* No file in a copy of the directory has the identity that the ledger knows, so its loads need other keys. */
static void notice_copied_source(struct core *core) {
    int64_t last_start = ledger_number(core->ledger, "started");
    FOR_EACH_TABLE(table, core)
    if (last_start && core->setup.source_born > last_start && table->row.batch && table->row.repair == REPAIR_NONE)
        table->row.repair = REPAIR_REFILE;
}

struct core *core_open(const struct core_setup *setup, const struct world *world, struct ledger *ledger,
                       struct routing *routing, struct journal_image *journal, struct boot boot, struct moment now) {
    struct core *core = g_new(struct core, 1);
    *core = (struct core){.setup = *setup,
                          .world = world,
                          .ledger = ledger,
                          .routing = routing,
                          .commit = core_commit,
                          .trust.needs_repair = true,
                          .deliveries = deliveries_new(),
                          .open_files = open_files_new(),
                          .moves = moves_new(),
                          .discovery = discovery_new(),
                          .dispatch = dispatch_new()};
    start_clock(core, journal, now);
    core->journal = journal_new(core, journal, boot);
    tables_open(core);
    core->trust.has_older_loads = ledger_number(ledger, "has_older_loads");
    core->trust.has_partials = ledger_number(ledger, "has_partials");
    notice_copied_source(core);
    core->splitting.has_ready = !setup->on_request && ledger_first_due(ledger, STATE_READY, 0);
    const char *const passing[] = {"blind", "queue_problem", "catalog_problem"};
    for (size_t i = 0; i < G_N_ELEMENTS(passing); i++)
        ledger_set_text(ledger, passing[i], NULL);
    note_settings(core);
    tables_configure(core);
    if (!setup->on_request)
        core_relist(core);
    return core;
}

void core_close(struct core *core) {
    g_free(core->dispatch);
    discovery_free(core->discovery);
    moves_free(core->moves);
    open_files_free(core->open_files);
    deliveries_free(core->deliveries);
    tables_free(core->tables);
    journal_free(core->journal);
    g_clear_pointer(&core->trust.overwrites, g_array_unref);
    routing_free(core->routing);
    arena_free(&core->scratch);
    g_free(core);
}

void core_configure(struct core *core, struct routing *routing) {
    struct routing *old = core->routing;
    core->routing = routing;
    note_settings(core);
    tables_configure(core);
    routing_free(old);
    FOR_EACH_TABLE(table, core)
    table->retry_at = table->next_commit_at = 0;
    core_relist(core);
}

void core_begin(struct core *core, struct moment now) {
    struct clock *clock = &core->clock;
    /* Under a tool that fakes the time, even the monotonic clock may go back. */
    if (clock->base + now.monotonic < clock->now - G_TIME_SPAN_SECOND)
        clock->base = clock->now - now.monotonic;
    clock->now = MAX(clock->now + 1, clock->base + now.monotonic);
    clock->wall = now.wall;
    /* The wall clock has stepped. The next run has to know, to read the deadlines in the ledger. */
    if (llabs(clock->now - now.wall - clock->offset) > G_TIME_SPAN_SECOND) {
        clock->offset = clock->now - now.wall;
        ledger_set_number(core->ledger, "clock_offset", clock->offset);
    }
    journal_reserve_numbers(core);
    losses_before_event(core);
}

static void note_fault(struct core *core, int code) {
    struct trust *trust = &core->trust;
    trust->faults++;
    trust->trusted_from = core->clock.last_number + 1;
    /* It may have cut short the recording of the first commit. */
    trust->needs_repair = trust->had_deliveries = trust->has_loads = true;
    FOR_EACH_FEED(feed, core)
    feed->has_ready |= !core->setup.on_request; /* it may have found none only for the fault */
    g_strlcpy(core->status.ledger_problem, trust->fault.message, sizeof core->status.ledger_problem);
    if (!trust->fault_logged_at || core->clock.now - trust->fault_logged_at > G_TIME_SPAN_MINUTE) {
        trust->fault_logged_at = core->clock.now;
        core_problem(core, trust->fault.message);
    }
    if (code == -EUCLEAN && ledger_replace(core->ledger, &trust->fault) == 0)
        *core->status.ledger_problem = 0;
    if (!core->setup.on_request || core->schedule.listing_wanted)
        core->schedule.listing_wanted = core->clock.now;
    core_list_at(core, core->clock.now + G_TIME_SPAN_SECOND);
}

bool core_commit(struct core *core) {
    containers_reconcile(core);
    tables_before_commit(core);
    int rc = ledger_commit(core->ledger, &core->trust.fault);
    tables_after_commit(core, rc);
    deliveries_after_commit(core, rc);
    losses_after_commit(core, rc);
    if (rc < 0)
        note_fault(core, rc);
    arena_reset(&core->scratch);
    return rc == 0;
}

void core_run(struct core *core, struct task *task) {
    int rc = task_await(core, task);
    if (rc == 0 && task->type->run)
        rc = task->type->run(core, task);
    if (!core_commit(core))
        rc = -ECANCELED;
    if (task->type->finish)
        task->type->finish(core, task, rc, &task->result.error);
    core_commit(core);
    core_wake_at(core, 0);
    arena_free(&task->arena);
    arena_free(&task->replies);
    g_free(task);
}

void core_job_progress(struct core *core, struct task *task, int64_t bytes_done) {
    task->heard_at = core->clock.now;
    if (task->type->take_progress)
        task->type->take_progress(core, task, bytes_done);
}

int core_job_entries(struct core *core, struct task *task, const struct outcome *entries, size_t count,
                     struct error *err) {
    task->heard_at = core->clock.now;
    if (task->faults != core->trust.faults)
        return error_set(err, -ECANCELED, "the ledger could not be written");
    return task->type->take_entries ? task->type->take_entries(core, task, entries, count, err) : 0;
}

bool core_job_input(struct core *core, struct task *task, size_t input, struct delivery *delivery) {
    return task->type->find_input && task->type->find_input(core, task, input, delivery);
}

void core_status(struct core *core, struct keeper_status *status) {
    struct tally stored = ledger_outstanding(core->ledger), unsaved = deliveries_unsaved(core);
    *status = core->status;
    status->listing |= core->schedule.listed_from < core->schedule.listing_wanted;
    status->open_files = (int64_t)open_files_count(core);
    status->outstanding_files = stored.files + unsaved.files;
    status->outstanding_bytes = stored.bytes + unsaved.bytes;
}
