/* Runs the real core as state/daemon does, on one thread: the seed picks which task takes its next step. */
#pragma once

#include "state/dispatch/core.h"
#include "tests/sim/disk.h"

void shell_reset(void);
/* NULL while none runs. */
struct core *running_core(void);
bool is_mounted(void);

void shell_start(enum keeper_role role);
void shell_stop(void);
void shell_kill(void);
void shell_cut_power(void);

/* As a producer's call takes the lock, and lets it go. */
struct core *event_begin(void);
/* False if the keeper died instead, and another has taken over: the kernel then sends the request again. */
bool event_end(void);
/* The keeper is to die at the end of some event of a producer's, before its commit. */
void shell_doom(void);
void shell_note_closed(void);

/* Starts a task or takes one a step further. False if there is nothing to do at this time. */
bool shell_work(void);
/* In true time; NEVER if nothing is due. */
int64_t shell_next_deadline(void);
/* As `landfs wait`, with no fault. False if the keeper does not come to rest. */
bool shell_come_to_rest(void);
