#include "state/loading/replay.h"

#include "state/core/history.h"
#include "state/intake/observe.h"
#include "state/intake/readiness.h"
#include "state/loading/containers.h"
#include "state/loading/outcomes.h"
#include "state/loading/reload.h"
#include "state/model/keys.h"
#include "state/model/log_names.h"

enum { ERR_CLONED = -EXDEV };

struct sync {
    struct task task;
    struct reply reply; /* the last about the table's own manifests */
    struct arena reply_strings;
    bool is_reset;
    bool has_recovered; /* loads that the ledger did not know */
    bool is_of_peer;    /* the entries that are coming */
    int64_t batch;      /* that `figures` are of */
    struct commit_figures figures;
};

static void count_batch(struct core *core, struct sync *sync, const struct outcome *next) {
    if (sync->figures.files)
        ledger_count_commit(core->ledger, sync->task.table->row.number, &sync->figures);
    sync->batch = next ? next->batch : 0;
    sync->figures = next ? (struct commit_figures){.version = next->table_version, .time = next->commit_time}
                         : (struct commit_figures){0};
}

static void assign_feed(struct core *core, const struct sync *sync, struct delivery *delivery) {
    const struct feed *feed = feed_numbered(core, delivery->feed);
    if (!feed || feed->table != sync->task.table)
        feed = feed_for_section(core, sync->task.table, core_route(core, delivery->path).route->section);
    delivery->feed = feed->row.number;
    delivery->table = sync->task.table->row.number;
}

static struct delivery delivery_of_entry(struct core *core, struct sync *sync, const struct outcome *entry,
                                         int64_t number, enum origin origin) {
    struct delivery delivery = {.number = number,
                                .id = entry->id,
                                .path = entry->path,
                                .file = {.size = entry->mark.size, .modified = entry->modified},
                                .origin = origin,
                                .presence = PRESENCE_UNKNOWN,
                                .discovery_time = number,
                                .expected_rows = -1};
    assign_feed(core, sync, &delivery);
    sync->has_recovered = core->trust.has_loads = true;
    return delivery;
}

static bool has_as_late(struct core *core, const struct sync *sync, const struct outcome *entry) {
    struct search search = {.stages = STAGES_HISTORY, .table = sync->task.table->row.number};
    struct delivery known;
    if (!history_last_named(core, path_stem(entry->path, &core->scratch), search, &known))
        return false;
    return known.table_version >= 0 && entry->table_version >= 0 ? known.table_version >= entry->table_version
                                                                 : known.commit_time >= entry->commit_time;
}

/* It gets a number of this ledger's, since two processes may have given out the same ones. */
static void inherit(struct core *core, struct sync *sync, const struct outcome *entry) {
    if (entry->kind == OUTCOME_REMOVED ||
        !shard_owns(core->setup.shard, routing_container_of(core->routing, entry->path, &core->scratch)) ||
        has_as_late(core, sync, entry))
        return;
    struct delivery delivery = delivery_of_entry(core, sync, entry, clock_next_number(&core->clock), ORIGIN_PEER);
    delivery.id = delivery_id_for(delivery.number, core->setup.seed, &core->scratch);
    struct outcome adopted = {
        .kind = OUTCOME_ADOPTED,
        .reason = arena_printf(&core->scratch, "another run of this source loaded it, as @%s", entry->id),
        .mark = entry->mark,
        .file_key = entry->file_key,
        .table_version = entry->table_version,
        .commit_time = entry->commit_time};
    outcome_commit(core, &delivery, &adopted, &(struct commit_figures){0});
}

/* The clock was set back while the ledger was lost. What this run has found since must still come after the load. */
static void pass_number(struct core *core, int64_t number) {
    int64_t last = core->clock.last_number;
    deliveries_save_all(core);
    core->clock.last_number = MAX(last, number) + G_TIME_SPAN_SECOND;
    for (struct delivery delivery = {.number = core->clock.first_number - 1};
         ledger_get_next(core->ledger, &delivery, &core->scratch) && delivery.number <= last;) {
        struct delivery moved = delivery;
        if (delivery_is(&delivery, STAGES_PENDING))
            delivery_renumber(core, &moved);
    }
    core->clock.first_number = MAX(last, number) + G_TIME_SPAN_SECOND;
}

/* Frees its number. The later versions of its path stay behind it. */
static void make_way(struct core *core, const struct delivery *delivery) {
    int64_t last = core->clock.last_number;
    struct delivery version = *delivery;
    do {
        struct delivery moved = version;
        delivery_renumber(core, &moved);
    } while (ledger_next_under(core->ledger, delivery->path, STAGES_PENDING, &version, &core->scratch) &&
             g_str_equal(version.path, delivery->path) && version.number <= last);
}

/* Whether the row is the version that was loaded, and not one that its file has become since. */
static bool is_loaded_version(const struct delivery *delivery, const struct outcome *entry) {
    return g_str_equal(delivery->id, entry->id) &&
           (delivery->commit_time || (delivery->file.modified == entry->modified &&
                                      (delivery->file.size == entry->mark.size || delivery->extent == EXTENT_LINES)));
}

static void confirm(struct core *core, struct sync *sync, struct delivery *load, const struct outcome *entry) {
    bool is_refiled = sync->task.table->row.repair == REPAIR_REFILE;
    load->unconfirmed = false;
    if (is_refiled) {
        load->continues = entry->continues;
        load->file_key = entry->file_key;
        load->mark.open_ended = entry->mark.open_ended;
        delivery_file_under(core, load, entry->path);
        delivery_file_under(core, load, load->path);
        history_file(core, load, entry->alias);
    }
    outcome_restate(core, load, entry);
}

static int take_entry(struct core *core, struct sync *sync, const struct outcome *entry, struct error *err) {
    const struct table *table = sync->task.table;
    int64_t number = delivery_number_of(entry->id);
    struct delivery delivery;
    bool has_row = delivery_get(core, number, &delivery), is_known = has_row && g_str_equal(delivery.id, entry->id);
    /* Two processes on one bucket or shard read the same files, so they follow each other and never part. */
    bool is_shared = core->setup.is_bucket || core->setup.shard.count > 1;
    if (sync->is_of_peer || (is_shared && has_row && !is_known)) {
        inherit(core, sync, entry);
        return 0;
    }
    if (!is_shared && !is_known && table->sync != SYNC_NEVER && entry->batch != table->attempted_batch &&
        entry->batch > table->row.batch && ledger_sound(core->ledger))
        return error_set(err, ERR_CLONED, "another host is writing to the table as this source");
    if (entry->kind == OUTCOME_REMOVED) {
        outcome_remove(core, is_known ? number : 0, "its rows were retracted or replaced");
        return 0;
    }
    if (!is_known && number >= core->clock.first_number && !is_shared && table->sync == SYNC_NEVER)
        pass_number(core, number);
    core->clock.last_number = MAX(core->clock.last_number, number);
    has_row = delivery_get(core, number, &delivery);
    if (has_row && !is_loaded_version(&delivery, entry) && !delivery.commit_time) {
        make_way(core, &delivery);
        has_row = false;
    }
    if (!number || (has_row && !is_loaded_version(&delivery, entry)))
        return error_set(
            err, -EPROTO,
            "the ledger cannot hold the table's delivery %s; stop landfs and remove %s, to have it rebuilt", entry->id,
            core->setup.state_directory);
    if (entry->batch != sync->batch)
        count_batch(core, sync, entry);
    if (has_row && delivery.commit_time) {
        confirm(core, sync, &delivery, entry);
        return 0;
    }
    /* A ledger that is only being refiled has forgotten these on purpose. */
    if (!has_row && entry->batch <= table->row.batch && table->row.repair == REPAIR_REFILE)
        return 0;
    if (!has_row)
        delivery = delivery_of_entry(core, sync, entry, number, ORIGIN_MANIFEST);
    else /* the ledger may have missed a rename, or seen a later one */
        delivery_file_under(core, &delivery, entry->path);
    assign_feed(core, sync, &delivery);
    core->trust.has_loads = true;
    outcome_commit(core, &delivery, entry, &sync->figures);
    return 0;
}

static int take_entries(struct core *core, struct task *task, const struct outcome *entries, size_t count,
                        struct error *err) {
    for (size_t i = 0; i < count; i++)
        TRY(take_entry(core, (struct sync *)task, &entries[i], err));
    return 0;
}

static int follow_peer(struct core *core, struct sync *sync, const struct kin *peer) {
    struct task *task = &sync->task;
    const char *key = arena_printf(&task->arena, "kin %s %s", sync->reply.table.id, peer->source_id);
    int64_t known = sync->is_reset ? 0 : ledger_number(core->ledger, key);
    if (known >= peer->batch)
        return 0;
    task->job = table_job(core, sync->task.table, NULL, JOB_SYNC, &task->arena);
    task->job.table_id = sync->reply.table.id;
    task->job.source_id = peer->source_id;
    task->job.previous_batch = known;
    sync->is_of_peer = true;
    TRY(task_job(core, task, DUTY_LOAD));
    ledger_set_number(core->ledger, key, peer->batch);
    return 0;
}

/* Names the batch up to which the table's commits are known to be landfs's own for good. */
static const char *audit_key(struct core *core, const struct table *table) {
    return arena_printf(&core->scratch, "audited %lld", (long long)table->row.number);
}

/* A batch's number is the time at which it was committed. */
static void finish_audit(struct core *core, const struct sync *sync) {
    const struct reply *reply = &sync->reply;
    int64_t began = core->clock.wall - (core->clock.now - sync->task.began);
    int64_t audited = sync->is_reset ? reply->table.batch : MIN(reply->table.batch, began - OVERWRITE_WINDOW);
    if (!sync->is_reset && reply->outcome_count && !core->setup.dry_run) {
        reload_overwritten(core, sync->task.table, reply->outcomes, reply->outcome_count);
        audited = reply->outcomes[reply->outcome_count - 1].batch;
    }
    if (audited > ledger_number(core->ledger, audit_key(core, sync->task.table)))
        ledger_set_number(core->ledger, audit_key(core, sync->task.table), audited);
}

static int visit_loads(struct core *core, struct task *task, void (*visit)(struct core *, struct delivery *)) {
    for (struct delivery delivery = {0}; ledger_get_next(core->ledger, &delivery, &core->scratch);) {
        if (delivery.table == task->table->row.number && delivery_is(&delivery, STAGES_IN_TABLE))
            visit(core, &delivery);
        TRY(task_pace(core, task));
    }
    return 0;
}

/* The replay then confirms whatever the table still has. */
static void put_in_question(struct core *core, struct delivery *load) {
    load->unconfirmed = true;
    delivery_save(core, load);
}

/* The next listing takes its file, if that is still there, for a new one. */
static void drop_if_unconfirmed(struct core *core, struct delivery *load) {
    if (!load->unconfirmed)
        return;
    load->unconfirmed = false;
    load->presence = PRESENCE_UNKNOWN;
    load->commit_time = load->marker_stamp = load->rows = load->rescued_rows = load->corrupt_rows = load->start = 0;
    struct delivery container;
    bool is_part = delivery_get(core, load->container, &container) && delivery_is_head(&container);
    load->container = 0;
    delivery_move(core, load, STAGE_RESET, "its table was reset, and no longer has its rows");
    if (is_part && delivery_is(&container, STAGES_SPLIT)) {
        container_reopen(core, &container);
        readiness_decide(core, &container);
    }
}

static int check_table(const struct core *core, const struct table *table, const struct table_state *state,
                       struct error *err) {
    const struct table_row *row = &table->row;
    const char *trouble = NULL;
    if (row->repair == REPAIR_RESET)
        return 0;
    if (!state->exists && (row->table_id || row->batch))
        trouble = "is missing";
    else if (row->table_id && g_strcmp0(row->table_id, state->id) != 0)
        trouble = "has been replaced by another table";
    else if ((state->batch < row->batch && !state->overwritten) ||
             (state->rolled_back && row->repair != REPAIR_ACCEPTED))
        trouble = "has been rolled back to before this source's last commit";
    if (trouble)
        return error_set(
            err, ERR_PAUSED,
            "the table %s %s, so loading and clean-up are paused; bring it back or, if that was on purpose, "
            "run `landfs reset %s`",
            row->location, trouble, core->setup.source);
    const struct options *options = table->last_feed ? feed_options(table->last_feed) : common_options(core);
    if (state->has_foreign_rows && !options->given.include_existing_files && !core->schedule.adopting &&
        row->repair != REPAIR_ACCEPTED)
        return error_set(err, ERR_SETTING, "the table %s " FOREIGN_ROWS_PROBLEM, row->location);
    return 0;
}

/* Asks for the table's state, and the entries after that batch. */
static int ask(struct core *core, struct sync *sync, int64_t after) {
    struct task *task = &sync->task;
    task->job = table_job(core, sync->task.table, NULL, JOB_SYNC, &task->arena);
    task->job.table_id = NULL;
    task->job.previous_batch = after;
    task->job.audit = !sync->is_reset;
    task->job.batch = sync->task.table->row.batch;
    task->job.audited_batch = ledger_number(core->ledger, audit_key(core, sync->task.table));
    int rc = task_job(core, task, DUTY_LOAD);
    if (rc != -ECANCELED)
        count_batch(core, sync, NULL);
    TRY(rc);
    arena_free(&sync->reply_strings);
    sync->reply_strings = task->replies;
    task->replies = (struct arena){0};
    sync->reply = task->result.reply;
    return check_table(core, sync->task.table, &sync->reply.table, &task->result.error);
}

static int take_new_id(struct core *core, struct task *task) {
    struct table *table = task->table;
    if (common_options(core)->source_id)
        return error_set(&task->result.error, ERR_SETTING,
                         "another host is writing to the table with sourceId=%s; give each its own",
                         core->setup.source_id);
    TRY(task_step(core, task, STEP_NEW_SOURCE_ID));
    g_free(table->row.source_id);
    table->row.source_id = g_strdup(task->result.text);
    table->row.batch = 0;
    table->row.carried = 1;
    table_save(core, table);
    table_problem(core, table, "another host was writing to the table as this source; this one has taken a new id");
    return 0;
}

static int replay(struct core *core, struct sync *sync) {
    struct table *table = sync->task.table;
    TRY(ask(core, sync, NEVER));
    if (sync->is_reset) {
        table->sync = SYNC_NEVER;
        TRY(visit_loads(core, &sync->task, put_in_question));
    }
    int64_t known = sync->is_reset || table->row.repair == REPAIR_REFILE ? 0 : table->row.batch;
    int rc = sync->reply.table.batch > known ? ask(core, sync, known) : 0;
    if (rc != ERR_CLONED)
        return rc;
    TRY(take_new_id(core, &sync->task));
    return replay(core, sync);
}

static int run(struct core *core, struct task *task) {
    struct sync *sync = (struct sync *)task;
    const struct table_state *state = &sync->reply.table;
    TRY(replay(core, sync));
    if (sync->is_reset) {
        TRY(visit_loads(core, task, drop_if_unconfirmed));
        core_relist(core);
    }
    finish_audit(core, sync);
    outcome_settle_table(core, sync->task.table, state, false);
    for (size_t i = 0; i < state->kin_count; i++)
        TRY(follow_peer(core, sync, &state->kin[i]));
    sync->task.table->kin_stamp = state->kin_stamp;
    return 0;
}

static void finish(struct core *core, struct task *task, int code, const struct error *err) {
    struct sync *sync = (struct sync *)task;
    struct table *table = sync->task.table;
    if (code == 0) {
        table->sync = table->is_wanted ? SYNC_WANTED : SYNC_DONE;
        table->synced_at = task->began;
    }
    /* Files that were held back may turn out to have loaded. */
    if (sync->has_recovered && (!core->setup.on_request || core->schedule.listing_wanted))
        core_relist(core);
    /* A table that can be read may still be full: only a batch shows that it is well again. */
    outcome_end_task(core, table, table->row.paused || !table_has_ready(table), code, err);
    arena_free(&sync->reply_strings);
}

struct task *sync_task(struct core *core, struct table *table) {
    static const struct task_type type = {run, finish, .take_entries = take_entries};
    struct sync *sync = task_new(core, sizeof *sync, &type);
    sync->task.table = table;
    sync->is_reset = table->row.repair == REPAIR_RESET;
    table->is_wanted = false;
    return &sync->task;
}
