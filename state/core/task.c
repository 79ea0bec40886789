#include "state/core/task.h"

#include "state/core/context.h"

void *task_new(struct core *core, size_t size, const struct task_type *type) {
    struct task *task = g_malloc0(size);
    task->step = STEP_YIELD;
    task->type = type;
    task->began = task->heard_at = core->clock.now;
    task->faults = core->trust.faults;
    return task;
}

int task_await(struct core *core, struct task *task) {
    task->result = (struct step_result){0};
    core->world->perform(core->world->context, task);
    core->status.worker_restarts += task->result.code == -EOWNERDEAD;
    task->heard_at = core->clock.now;
    task->paces = 0;
    return task->faults == core->trust.faults ? task->result.code : -ECANCELED;
}

int task_step(struct core *core, struct task *task, enum step step) {
    task->step = step;
    return core->commit(core) ? task_await(core, task) : -ECANCELED;
}

int task_job(struct core *core, struct task *task, enum worker_duty duty) {
    g_assert(!core->setup.dry_run || task->job.kind == JOB_SYNC || task->job.kind == JOB_LIST);
    task->duty = duty;
    task->patience = duty == DUTY_MAINTAIN ? -1 : common_options(core)->worker_timeout;
    return task_step(core, task, STEP_JOB);
}

int task_pace(struct core *core, struct task *task) {
    return ++task->paces < core_slice(core) ? 0 : task_step(core, task, STEP_YIELD);
}
