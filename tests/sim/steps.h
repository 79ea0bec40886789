/* The steps of a task, as state/daemon/steps.c and removal.c perform them, in parts between which anything may happen.
 */
#pragma once

#include "state/core/task.h"

struct run {
    struct task *task;
    struct step_result result;
    bool is_performed;  /* and the core has yet to hear of it */
    GPtrArray *pending; /* the names that a listing has yet to look at; NULL before it begins */
    GArray *entries;    /* struct entry: what the worker has prepared */
    bool is_reading;
};

struct run *run_new(struct task *task);
void run_free(void *pointer);
bool run_is_hung(const struct run *run);
/* Does the next part of its step. True once that has its result. */
bool run_perform(struct run *run);
