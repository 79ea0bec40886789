#include "tests/sim/faults.h"

#include "tests/sim/ledger_faults.h"
#include "tests/sim/oracle.h"
#include "tests/sim/shell.h"
#include "tests/sim/spool.h"

void faults_start_landfs(void) {
    shell_start(history.plan.is_always_mounted || one_in(2) ? KEEPER_MOUNT : one_in(2) ? KEEPER_LOAD : KEEPER_WATCH);
}

static void lose_ledger(void) {
    bool has_backup = one_in(3) && !calls_are_watched();
    TELL("FAULT: the ledger is %s", has_backup ? "put back from a backup" : "lost");
    history.has_faulted |= has_backup;
    if (has_backup) {
        ledger_restore(IMAGE_BACKUP);
        oracle_ledger_put_back();
    } else {
        ledger_lose();
    }
    ledger_save(IMAGE_ON_DISK);
    oracle_ledger_failed();
}

static void restart(void) {
    if (history.plan.is_always_mounted || one_in(2))
        faults_start_landfs();
}

static void kill_keeper(bool loses_ledger) {
    bool was_mounted = is_mounted();
    TELL("FAULT: the keeper is killed");
    if (running_core())
        shell_kill();
    if (loses_ledger)
        lose_ledger();
    if (was_mounted)
        calls_take_over();
    else
        restart();
}

static void kill_holder(void) {
    TELL("FAULT: the holder is killed");
    if (running_core())
        shell_kill();
    calls_break(false);
    restart();
}

static void cut_power(void) {
    TELL("FAULT: the power is cut");
    shell_cut_power();
    calls_break(true);
    disk_cut_power();
    spool_cut_power();
    oracle_power_cut();
    restart();
}

static void change_ledger_health(void) {
    static const char *const names[] = {"works again", "is full", "fails now and then", "fails"};
    enum ledger_health health = ledger_health() == LEDGER_SOUND ? 1 + random_below(3) : LEDGER_SOUND;
    TELL("FAULT: the ledger's disk %s", names[health]);
    history.has_faulted = true;
    ledger_set_health(health);
    oracle_ledger_failed();
}

static void step_clock(void) {
    int seconds = (one_in(2) ? 3600 : 5) * (one_in(2) ? 1 : -1);
    TELL("FAULT: the clock steps by %d s", seconds);
    history.wall_offset += (int64_t)seconds * SECOND;
    history.was_set_back |= seconds < 0;
    /* Only its time tells whether a part in the spool is behind a load that a lost ledger knew. */
    history.has_faulted |= history.plan.has_parts && times_may_mislead();
    oracle_clock_stepped();
}

static void strike(enum fault fault) {
    struct sim_table *table = table_by_index(0);
    bool is_full = one_in(2);
    switch (fault) {
    case FAULT_KEEPER_DIES:
        if (one_in(2))
            shell_doom();
        else
            kill_keeper(false);
        break;
    case FAULT_HOLDER_DIES:
        kill_holder();
        break;
    case FAULT_STOP:
        /* A mount serves those that are inside until they leave. */
        if (running_core() && !calls_are_watched())
            shell_stop();
        if (!running_core())
            restart();
        break;
    case FAULT_POWER_CUT:
        cut_power();
        break;
    case FAULT_LEDGER_LOST:
        if (one_in(4))
            ledger_save(IMAGE_BACKUP);
        else
            kill_keeper(true);
        break;
    case FAULT_LEDGER_FAILS:
        change_ledger_health();
        break;
    case FAULT_DISK_FULL:
        TELL("FAULT: the spool %s", is_full ? "is full" : "has room");
        spool_set_full(is_full);
        break;
    case FAULT_CLOCK_STEPS:
        step_clock();
        break;
    case FAULT_TABLE_HANGS:
        if (table && (table->is_hung = !table->is_hung, true))
            TELL("FAULT: %s %s", table->location, table->is_hung ? "hangs" : "answers again");
        break;
    default: /* it comes where a worker or a writer is at work */
        break;
    }
}

void faults_strike(void) {
    if (history.is_calm || !history.plan.faults)
        return;
    enum fault fault;
    do
        fault = random_below(FAULT_COUNT);
    while (!may_fault(fault));
    strike(fault);
}

void faults_end(void) {
    TELL("faults stop");
    history.is_calm = true;
    ledger_set_health(LEDGER_SOUND);
    spool_set_full(false);
}

void faults_rebuild_ledger(void) {
    shell_stop();
    TELL("the ledger is deleted");
    ledger_lose();
    shell_start(KEEPER_MOUNT);
}
