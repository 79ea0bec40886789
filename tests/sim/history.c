#include "tests/sim/faults.h"
#include "tests/sim/habits.h"
#include "tests/sim/ledger_faults.h"
#include "tests/sim/operator.h"
#include "tests/sim/oracle.h"
#include "tests/sim/shell.h"
#include "tests/sim/spool.h"

#include <stdio.h>

#define FIRST_TIME INT64_C(1800000000000000)
#define UNDER_WAY                                                                                               \
    (STAGES(OPEN) | STAGES(OPEN_ELSEWHERE) | STAGES(SETTLING) | STAGES(AWAITS_JOB) | STAGES(AWAITS_SUCCESSOR) | \
     STAGES(READY))

enum { MOST_ACTS = 10, MAX_STEPS_AT_ONCE = 3000, MAX_RELEASES = 100 };

struct history history;
static uint64_t random_state;

/* SplitMix64. */
int random_below(int bound) {
    uint64_t bits = random_state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (int)((bits ^ bits >> 31) % (uint64_t)bound);
}

bool one_in(int odds) {
    return random_below(odds) == 0;
}

bool may_fault(enum fault fault) {
    return !history.is_calm && history.plan.faults >> fault & 1;
}

bool times_may_mislead(void) {
    return history.was_set_back && history.plan.faults & 1U << FAULT_LEDGER_LOST;
}

int64_t wall_now(void) {
    return history.time + history.wall_offset;
}

struct moment moment_of_history(void) {
    return (struct moment){wall_now(), history.time - history.booted_at};
}

void history_mark(int line) {
    history.digest = (history.digest ^ (uint64_t)(history.time + line)) * UINT64_C(0x100000001b3);
}

void history_tell(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    printf("%10.6f  %s\n", (double)(history.time - FIRST_TIME) / SECOND, text);
}

void violate(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (history.violation)
        return;
    TELL("VIOLATION: %s", text);
    history.violation = COPY(text);
    history.is_told = false;
    history.is_calm = true;
}

void pass_time(int64_t duration) {
    int64_t until = history.time + duration;
    for (int steps = 0; history.time < until && !history.violation; steps++) {
        if (steps == MAX_STEPS_AT_ONCE)
            violate("the keeper is busy without end");
        if (shell_work())
            continue;
        oracle_check();
        history.time = CLAMP(shell_next_deadline(), history.time + MILLISECOND, until);
    }
}

void meanwhile(void) {
    oracle_check();
    history.time += 1 + random_below(2 * MILLISECOND);
    if (one_in(10))
        pass_time(random_below(2 * SECOND));
    for (int steps = one_in(2) ? random_below(12) : 0; steps > 0; steps--)
        shell_work();
    oracle_check();
    if (one_in(history.plan.calls_per_fault))
        faults_strike();
    if (!history.is_calm && one_in(10))
        habits_act();
}

static struct plan choose_plan(void) {
    struct plan plan = {.settle = one_in(4) ? 0 : SECOND,
                        .clean_up = one_in(2)   ? CLEAN_UP_OFF
                                    : one_in(3) ? CLEAN_UP_MOVE
                                                : CLEAN_UP_DELETE,
                        .rewrites = one_in(4) ? 1 + random_below(3) : REWRITES_ASK,
                        .twins = one_in(6) ? 1 + random_below(2) : TWINS_BY_PATH,
                        .tails = one_in(6),
                        .has_small_batches = one_in(5),
                        .has_passthrough = one_in(2),
                        .is_always_mounted = !one_in(3),
                        .has_operator = one_in(4),
                        .copies_logs = one_in(2),
                        .calls_per_fault = one_in(2) ? 6 : 16};
    for (int count = random_below(4); count > 0; count--)
        plan.faults |= 1U << random_below(FAULT_COUNT);
    /* Only its time shows that a file was being written when everything stopped. */
    if (plan.faults & (1U << FAULT_POWER_CUT | 1U << FAULT_HOLDER_DIES))
        plan.faults &= ~(1U << FAULT_CLOCK_STEPS);
    plan.faults |= plan.is_always_mounted ? 0 : 1U << FAULT_STOP;
    bool may_displace = plan.rewrites != REWRITES_REPLACE && history.seed % 4 == 3;
    plan.write_mode = !may_displace                         ? WRITE_MODE_APPEND
                      : plan.tails || history.seed % 3 == 0 ? WRITE_MODE_MERGE
                                                            : WRITE_MODE_SNAPSHOT;
    plan.has_parts = history.seed % 5 == 0 && plan.write_mode != WRITE_MODE_SNAPSHOT;
    plan.has_past = !plan.is_always_mounted && history.seed % 7 == 6;
    return plan;
}

static void act(void) {
    habits_act();
    if (one_in(3))
        pass_time(one_in(8) ? 35 * SECOND : random_below(3 * SECOND));
    else if (one_in(4))
        history.time += 2 * SECOND; /* on a machine too busy for the keeper to run */
    meanwhile();
    if (history.plan.has_operator && one_in(2))
        operator_decide();
    if (!running_core() && one_in(3))
        faults_start_landfs();
}

/* A directory has a past when landfs first meets it. */
static void live_without_landfs(void) {
    history.is_calm = true;
    for (int acts = 2 + random_below(MOST_ACTS - 1); acts > 0; acts--) {
        habits_act();
        history.time += random_below(3 * SECOND);
    }
    history.is_calm = history.violation;
}

static void come_to_rest(void) {
    if (!history.violation && !shell_come_to_rest())
        violate("the keeper does not come to rest");
    oracle_check();
    const char *unfinished = history.violation ? NULL : operator_find(UNDER_WAY, false);
    if (unfinished)
        violate("%s is left though the keeper is at rest", unfinished);
}

static void check_hung_table(void) {
    struct sim_table *hung = table_by_index(0);
    if (!hung || !hung->is_hung)
        return;
    if (is_mounted() && table_by_index(1)) {
        pass_time(60 * SECOND);
        const char *waiting = operator_find(STAGES(READY), true);
        if (waiting)
            violate("%s is held up by a table that hangs", waiting);
    }
    hung->is_hung = false;
}

static void check_rebuilt_ledger(void) {
    int rows = oracle_rows();
    /* A copy that is still growing is recorded in no manifest, so only the ledger relates it to a renamed original. */
    bool may_miss_copy = history.plan.tails && !history.plan.is_always_mounted && habits_have_renamed();
    faults_rebuild_ledger();
    come_to_rest();
    /* Only the ledger knows that a crash put a spooled version in doubt, or that a producer took a path's file away,
     * or only touched it. */
    if (oracle_rows() != rows && !history.has_faulted && !may_miss_copy && history.plan.rewrites != REWRITES_REFUSED &&
        history.plan.twins != TWINS_LOAD && history.plan.write_mode != WRITE_MODE_SNAPSHOT)
        violate("a rebuilt ledger loads what the live one did not");
}

/* What has not loaded must be held for a reason, and load once it is released. */
static void check_owed_lines(void) {
    g_autoptr(GHashTable) tried = g_hash_table_new(g_str_hash, g_str_equal);
    if (oracle_first_missing() && !oracle_allows_holding())
        violate("line %d has not loaded, and nothing speaks against it", oracle_first_missing());
    for (int i = 0; i < MAX_RELEASES && !history.violation && oracle_first_missing() && operator_release_next(tried);
         i++)
        come_to_rest();
    if (oracle_first_missing())
        violate("line %d is owed, and no order makes it load", oracle_first_missing());
}

static void conclude(void) {
    faults_end();
    habits_end();
    check_hung_table();
    if (running_core() && !is_mounted())
        shell_stop();
    if (!running_core())
        shell_start(KEEPER_MOUNT);
    /* A file that grew outside the mount may need the next listing too. */
    if (!history.plan.is_always_mounted && history.plan.tails && !history.violation)
        shell_come_to_rest();
    come_to_rest();
    /* Dismissals go with the ledger, and so do the renames that tell which file waits behind which, or is like which.
     */
    stage_set undecided = STAGES(AWAITS_DECISION) | (habits_have_renamed() ? STAGES(UNDECIDED) : 0);
    if (!history.violation && !history.has_orders && !operator_find(undecided, false) && one_in(2))
        check_rebuilt_ledger();
    if (!history.violation)
        check_owed_lines();
}

const char *history_run(uint64_t seed, bool is_told) {
    arena_reset(&history.strings);
    history = (struct history){.seed = seed,
                               .strings = history.strings,
                               .time = FIRST_TIME,
                               .booted_at = FIRST_TIME - 100 * SECOND,
                               .is_told = is_told};
    random_state = seed * UINT64_C(0xd1342543de82ef95);
    history.plan = choose_plan();
    history.plan.habits = habits_choose();
    disk_reset();
    spool_reset();
    tables_reset();
    ledger_reset();
    calls_reset();
    oracle_reset();
    habits_reset();
    shell_reset();
    if (history.plan.has_past)
        live_without_landfs();
    faults_start_landfs();
    for (int acts = 2 + random_below(MOST_ACTS - 1); acts > 0 && !history.violation; acts--)
        act();
    conclude();
    shell_kill();
    return history.violation;
}
