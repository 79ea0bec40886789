#include "tests/sim/shell.h"

#include "state/operator/waits.h"
#include "tests/sim/calls.h"
#include "tests/sim/fiber.h"
#include "tests/sim/ledger_faults.h"
#include "tests/sim/oracle.h"
#include "tests/sim/parts.h"
#include "tests/sim/spool.h"
#include "tests/sim/steps.h"

#define SOURCE "/source"
#define BRONZE "/bronze"

enum { SYNC_AFTER = 30 * SECOND, MAX_STEPS_TO_REST = 5000 };

/* An operator who waits for everything to come to rest. */
struct sim_waiter {
    struct wait wait;
    struct fiber *fiber; /* NULL until it is asked */
    bool gives_up;
};

static struct {
    struct core *core;
    GPtrArray *runs;
    struct sim_waiter waiter; /* of a single `load` */
    bool is_dying, is_doomed;
    int boots;
    int64_t first_start, sync_at;
    bool has_journal;
    struct journal_image journal, synced_journal;
} shell;

static int look(G_GNUC_UNUSED void *context, const char *path, struct file_stat *file) {
    return disk_look(path, file);
}

static int read_bytes(G_GNUC_UNUSED void *context, const char *path, int64_t offset, size_t size, struct buf *bytes) {
    const struct inode *file = disk_find(path);
    for (int64_t at = offset; file && at < MIN(offset + (int64_t)size, file->bytes.count * CELL_SIZE); at++) {
        const struct cell *cell = &file->bytes.cells[at / CELL_SIZE];
        const uint8_t text[CELL_SIZE] = {cell->kind, cell->value >> 8, cell->value,
                                         cell->kind == CELL_END ? '\n' : ','};
        buf_append_byte(bytes, text[at % CELL_SIZE]);
    }
    return file ? 0 : -ENOENT;
}

static enum writers writers(G_GNUC_UNUSED void *context, const char *path) {
    const struct inode *file = disk_find(path);
    return file && file->writers ? WRITERS_SOME : WRITERS_NONE;
}

static int write_journal(G_GNUC_UNUSED void *context, size_t offset, struct span bytes) {
    if (!shell.is_dying)
        memcpy((char *)&shell.journal + offset, bytes.data, bytes.len);
    return 0;
}

static bool claim(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *thing, G_GNUC_UNUSED const char *claimant) {
    return true;
}

/* No habit moves a file to another table. */
static void note_table(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *table, G_GNUC_UNUSED const char *path) {}

static char **noted_paths(G_GNUC_UNUSED void *context) {
    return g_new0(char *, 1);
}

static char *source_id_for(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *table) {
    return NULL;
}

static void announce(G_GNUC_UNUSED void *context, const struct keeper_event *event) {
    if (event->kind == KEEPER_PROBLEM && !shell.is_dying)
        TELL("  problem: %s %s: %.90s", event->path ? event->path : "", event->id ? event->id : "", event->message);
}

static const struct world world = {look,        read_bytes,    writers,  write_journal, claim, note_table,
                                   noted_paths, source_id_for, announce, run_await,     NULL};

static const char *settings_text(const struct plan *plan) {
    static const char *const clean_up[] = {"", " cleanSource=delete",
                                           " cleanSource=move cleanSource.moveDestination=/archive"};
    static const char *const rewrites[] = {"", " onRewrite=add", " onRewrite=replace", " allowOverwrites=false"};
    static const char *const twins[] = {"", " duplicates=load", " duplicates=content"};
    static const char *const write_modes[] = {"", " writeMode=snapshot", " writeMode=merge keys=id"};
    return FORMAT("format=json%s%s%s%s%s%s%s%s%s",
                  plan->settle == SECOND ? "" : FORMAT(" settle=%dms", (int)(plan->settle / MILLISECOND)),
                  clean_up[plan->clean_up], plan->clean_up ? " cleanSource.retentionDuration=0" : "",
                  rewrites[plan->rewrites], twins[plan->twins], write_modes[plan->write_mode],
                  plan->tails ? " tail=2s" : "", plan->has_small_batches ? " maxFilesPerTrigger=2" : "",
                  plan->is_always_mounted ? "" : " table=t");
}

/* Compiling costs more than a history does, so each is kept. */
static struct routing *routing_for(enum keeper_role role) {
    static GHashTable *compiled;
    compiled = compiled ? compiled : g_hash_table_new(g_str_hash, g_str_equal);
    const char *text = settings_text(&history.plan),
               *key = FORMAT("%s %d %s", text, role == KEEPER_MOUNT, parts_sections());
    struct routing *routing = g_hash_table_lookup(compiled, key);
    if (routing)
        return routing;
    g_auto(GStrv) settings = g_strsplit(text, " ", -1);
    g_autoptr(Config) config = NULL;
    struct routing_setup setup = {SOURCE, role == KEEPER_MOUNT ? BRONZE : BRONZE "/t", "/", role != KEEPER_MOUNT};
    struct error err;
    if (config_parse("sim.ini", span_of(parts_sections()), (const char *const *)settings, &config, &err) < 0 ||
        routing_compile(&setup, config, &routing, &err) < 0)
        g_error("%s", err.message);
    g_hash_table_insert(compiled, g_strdup(key), routing);
    return routing;
}

static int pause_waiter(struct wait *wait, G_GNUC_UNUSED struct error *err) {
    struct sim_waiter *waiter = (struct sim_waiter *)wait;
    fiber_pause(waiter->fiber);
    return waiter->gives_up ? -ECANCELED : 0;
}

static void await_rest(void *wait) {
    G_GNUC_UNUSED int rc = wait_for_rest(shell.core, wait, &(struct error){0});
}

static void give_up(struct sim_waiter *waiter) {
    waiter->gives_up = true;
    if (waiter->fiber && fiber_resume(g_steal_pointer(&waiter->fiber)))
        g_error("a wait went on after it was cancelled");
}

void shell_reset(void) {
    g_assert(!shell.core);
    shell.runs = shell.runs ? shell.runs : g_ptr_array_new_with_free_func(run_free);
    shell.boots = 0;
    shell.first_start = 0;
    shell.has_journal = false;
    TELL("settings: %s%s", settings_text(&history.plan), history.plan.has_parts ? ", and sections for parts" : "");
}

struct core *running_core(void) {
    return shell.core;
}

bool is_mounted(void) {
    return shell.core && shell.core->setup.role == KEEPER_MOUNT;
}

static void sync_journal(void) {
    if (history.plan.faults & 1U << FAULT_POWER_CUT)
        shell.synced_journal = shell.journal;
}

void shell_start(enum keeper_role role) {
    static const char *const names[] = {"a mount", "a load", "a load --watch"};
    TELL("%s starts", names[role]);
    if (role == KEEPER_MOUNT && !shell.has_journal)
        memset(&shell.journal, 0, sizeof shell.journal);
    shell.has_journal |= role == KEEPER_MOUNT;
    shell.first_start = shell.first_start ? shell.first_start : wall_now();
    struct routing *routing = routing_for(role);
    /* A history has too few files to fill a slice of the usual size. */
    const char *slice = g_getenv("SIM_SLICE");
    struct core_setup setup = {.role = role,
                               .source = SOURCE,
                               .label = "host:" SOURCE,
                               .source_id = "source",
                               .destination = routing->setup.destination,
                               .state_directory = "/state",
                               .first_start = shell.first_start,
                               .slice = slice ? (int)g_ascii_strtoll(slice, NULL, 10) : 0,
                               .seed = random_below(1 << 30)};
    struct boot boot = {FORMAT("boot %d", shell.boots), wall_now() - (history.time - history.booted_at)};
    /* A keeper does not start without its ledger. */
    if (ledger_health() != LEDGER_FULL || role != KEEPER_MOUNT)
        ledger_set_health(LEDGER_SOUND);
    shell.core = core_open(&setup, &world, the_ledger(), routing,
                           shell.has_journal ? g_memdup2(&shell.journal, sizeof shell.journal) : NULL, boot,
                           moment_of_history());
    sync_journal();
    shell.sync_at = journal_was_unsynced(shell.core->journal) ? history.time + SYNC_AFTER : NEVER;
    shell.is_doomed = false;
    if (role == KEEPER_LOAD)
        shell.waiter = (struct sim_waiter){.wait = wait_begin(shell.core, true, pause_waiter)};
    core_commit(shell.core);
    oracle_keeper_started();
}

static void cancel_runs(void) {
    give_up(&shell.waiter);
    for (size_t i = 0; i < shell.runs->len; i++) {
        struct run *run = shell.runs->pdata[i];
        run->task->result = (struct step_result){.code = -ECANCELED};
        if (run_resume(run))
            g_error("a task went on after it was cancelled");
    }
    g_ptr_array_set_size(shell.runs, 0);
}

static void close_core(void) {
    shell.core->routing = NULL;
    g_clear_pointer(&shell.core, core_close);
}

/* What was closed through the mount goes to the disk. */
static void sync_files(void) {
    int count;
    const struct name *names = disk_names(&count);
    for (int i = 0; i < count; i++)
        if (!names[i].inode->writers)
            disk_sync(names[i].inode);
    spool_sync();
    oracle_files_synced();
}

void shell_stop(void) {
    TELL("landfs stops");
    cancel_runs();
    if (is_mounted()) {
        sync_files();
        journal_end(event_begin(), true);
        core_commit(shell.core);
        sync_journal();
    }
    if (history.plan.faults & 1U << FAULT_POWER_CUT && ledger_health() == LEDGER_SOUND)
        ledger_save(IMAGE_ON_DISK);
    close_core();
}

/* The tasks are ended only to free them: nothing that they do is kept. */
void shell_kill(void) {
    enum ledger_health health = ledger_health();
    ledger_set_health(LEDGER_FULL);
    shell.is_dying = true;
    core_commit(shell.core);
    cancel_runs();
    close_core();
    shell.is_dying = false;
    ledger_set_health(health);
}

void shell_cut_power(void) {
    if (shell.core)
        shell_kill();
    if (shell.has_journal && one_in(2))
        shell.journal = shell.synced_journal;
    if (one_in(2))
        ledger_restore(IMAGE_ON_DISK);
    ledger_save(IMAGE_ON_DISK);
    sync_journal();
    shell.boots++;
    history.time += 20 * SECOND;
    history.booted_at = history.time - SECOND;
}

struct core *event_begin(void) {
    history.time += 10;
    ledger_arm_faults();
    core_begin(shell.core, moment_of_history());
    return shell.core;
}

bool event_end(void) {
    if (!shell.is_doomed || history.is_calm || !one_in(3)) {
        core_commit(shell.core);
        ledger_tell_changes();
        return true;
    }
    TELL("the keeper dies within this call");
    shell_kill();
    calls_take_over();
    return false;
}

void shell_doom(void) {
    shell.is_doomed = true;
}

void shell_note_closed(void) {
    shell.sync_at = MIN(shell.sync_at, history.time + SYNC_AFTER);
}

static void move_horizon(void) {
    shell.sync_at = history.time + SYNC_AFTER;
    if (ledger_health() != LEDGER_SOUND)
        return;
    TELL("  closed files are synced");
    shell.sync_at = NEVER;
    sync_files();
    if (history.plan.faults & 1U << FAULT_POWER_CUT)
        ledger_save(IMAGE_ON_DISK);
    journal_set_horizon(event_begin(), wall_now());
    core_commit(shell.core);
    sync_journal();
}

static bool start_task(void) {
    if (shell.core->schedule.wake_at > shell.core->clock.base + moment_of_history().monotonic)
        return false;
    history.time += 10;
    ledger_arm_faults();
    struct task *task = core_next_task(shell.core, moment_of_history(), one_in(2));
    core_commit(shell.core);
    if (task)
        g_ptr_array_add(shell.runs, run_new(task));
    return task;
}

static void advance(struct run *run) {
    if (!run->is_performed) {
        run->is_performed = run_perform(run);
        if (!run->is_performed || (!history.is_calm && one_in(3)))
            return;
    }
    history.time += 10;
    ledger_arm_faults();
    if (!run_resume(run))
        g_ptr_array_remove(shell.runs, run);
    ledger_tell_changes();
}

static struct run *pick_run(void) {
    int count = (int)shell.runs->len, first = count ? random_below(count) : 0;
    for (int i = 0; i < count; i++)
        if (!run_is_hung(shell.runs->pdata[(first + i) % count]))
            return shell.runs->pdata[(first + i) % count];
    return NULL;
}

static bool is_at_rest(struct sim_waiter *waiter) {
    struct error err;
    struct core *core = event_begin();
    bool is_done = wait_check_ledger(core, &err) < 0;
    if (!is_done) {
        waiter->fiber = waiter->fiber ? waiter->fiber : fiber_new(await_rest, waiter);
        is_done = !fiber_resume(waiter->fiber);
        waiter->fiber = is_done ? NULL : waiter->fiber;
    }
    return core_commit(core) && is_done;
}

static bool work(void) {
    if (shell.sync_at <= history.time)
        move_horizon();
    struct run *run = pick_run();
    if ((!run || one_in(2)) && start_task())
        return true;
    if (run)
        advance(run);
    return run;
}

bool shell_work(void) {
    if (!shell.core)
        return false;
    if (work())
        return true;
    if (shell.core->setup.role != KEEPER_LOAD)
        return false;
    if (is_at_rest(&shell.waiter))
        shell_stop();
    return shell.core && work();
}

int64_t shell_next_deadline(void) {
    if (!shell.core)
        return NEVER;
    int64_t wake_at = shell.core->schedule.wake_at;
    return MIN(shell.sync_at, wake_at == NEVER ? NEVER : wake_at - shell.core->clock.base + history.booted_at);
}

bool shell_come_to_rest(void) {
    struct core *core = event_begin();
    struct sim_waiter waiter = {.wait = wait_begin(core, true, pause_waiter)};
    /* Only a listing finds what a writer did that was never inside the mount. */
    if (!history.plan.is_always_mounted || history.plan.faults & 1U << FAULT_HOLDER_DIES)
        core_relist(core);
    core_commit(core);
    int steps = 0;
    for (; steps < MAX_STEPS_TO_REST && !history.violation; steps++) {
        if (work())
            continue;
        if (is_at_rest(&waiter))
            break;
        if (!work())
            history.time = CLAMP(shell_next_deadline(), history.time + MILLISECOND, history.time + 600 * SECOND);
    }
    give_up(&waiter);
    wait_end(event_begin(), &waiter.wait);
    core_commit(core);
    return steps < MAX_STEPS_TO_REST;
}
