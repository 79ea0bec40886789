#include "state/core/task.h"

#include "state/core/context.h"

void *task_new(struct core *core, size_t size, const struct task_type *type, continuation *first) {
    struct task *task = g_malloc0(size);
    *task = (struct task){.step = STEP_YIELD,
                          .type = type,
                          .next = first,
                          .began = core->clock.now,
                          .heard_at = core->clock.now,
                          .faults = core->trust.faults};
    return task;
}

int task_perform(struct task *task, enum step step, continuation *next) {
    task->step = step;
    task->next = next;
    return 0;
}

int task_yield(struct task *task, continuation *next) {
    return task_perform(task, STEP_YIELD, next);
}

int task_run_job(struct core *core, struct task *task, enum worker_duty duty, continuation *next) {
    g_assert(!core->setup.dry_run || task->job.kind == JOB_SYNC || task->job.kind == JOB_LIST);
    task->duty = duty;
    task->patience = duty == DUTY_MAINTAIN ? -1 : common_options(core)->worker_timeout;
    return task_perform(task, STEP_JOB, next);
}
