/* The core makes every decision of the keeper. It reads no clock and makes no system call, so the simulator can run it.
 *
 * One thread at a time may be in it. Each event is one transaction: core_begin with the time, any function whose name
 * starts with `core_` or `wait_`, and core_commit. A task or a wait spans several events. Nothing that an event asks
 * for is done unless its commit went well, but for the orders of a struct loss, which are safe in any case. */
#pragma once

#include "state/core/journal.h"
#include "state/core/task.h"

/* Takes `routing` and `journal`, which may be NULL. It is an event, so core_commit follows. */
struct core *core_open(const struct core_setup *setup, const struct world *world, struct ledger *ledger,
                       struct routing *routing, struct journal_image *journal, struct boot boot, struct moment now);
/* Every task must have ended. */
void core_close(struct core *core);
/* Takes `routing`. */
void core_configure(struct core *core, struct routing *routing);

void core_begin(struct core *core, struct moment now);
/* False if the ledger failed, so that the event is lost. A listing makes up for it. */
bool core_commit(struct core *core);

/* A task that should start now, or NULL: `schedule.wake_at` then says when to ask again, and any event may bring that
 * forward. `has_idle_worker`: a table's task could start without a new process. It begins an event, which the caller
 * commits. */
struct task *core_next_task(struct core *core, struct moment now, bool has_idle_worker);
/* Runs the task to its end, commits its last event, and frees it. Other events come in between its steps. */
void core_run(struct core *core, struct task *task);
/* What a worker says during a task's job. */
void core_job_progress(struct core *core, struct task *task, int64_t bytes_done);
MUST_CHECK int core_job_entries(struct core *core, struct task *task, const struct outcome *entries, size_t count,
                                struct error *err);
/* The delivery whose bytes it asks for. */
bool core_job_input(struct core *core, struct task *task, size_t input, struct delivery *delivery);

void core_status(struct core *core, struct keeper_status *status);
