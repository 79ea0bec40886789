/* The steps of a task, as state/daemon/steps.c and removal.c perform them, in parts between which anything may happen.
 */
#pragma once

#include "state/core/task.h"

struct run {
    struct task *task;
    struct fiber *fiber; /* on which the task waits for its step */
    bool is_performed;   /* and the core has yet to hear of it */
    GPtrArray *pending;  /* the names that a listing has yet to look at; NULL before it begins */
    GArray *entries;     /* struct entry: what the worker has prepared */
    bool is_reading;
};

/* The task goes as far as its first step. */
struct run *run_new(struct task *task);
void run_free(void *pointer);
/* See `perform` in state/core/world.h. */
void run_await(void *context, struct task *task);
/* Lets the task go on with its `result`. False if it has ended. */
bool run_resume(struct run *run);
bool run_is_hung(const struct run *run);
/* Does the next part of its step. True once that has its result. */
bool run_perform(struct run *run);
