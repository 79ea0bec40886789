#include "state/core/context.h"

#include <sys/stat.h>

int64_t clock_steady_at(const struct clock *clock, int64_t time) {
    return MAX(clock->now - MAX(clock->wall - time, 0), 1);
}

int64_t clock_next_number(struct clock *clock) {
    /* Neighbours get consecutive numbers, which pack well. A number far behind the clock could meet an old one. */
    bool is_behind = clock->last_number < clock->wall - G_TIME_SPAN_SECOND;
    return clock->last_number = is_behind ? clock->wall : clock->last_number + 1;
}

int core_look(const struct core *core, const char *path, struct file_stat *file) {
    int rc = core->world->look(core->world->context, path, file);
    if (rc < 0)
        *file = (struct file_stat){0};
    return rc;
}

bool core_has_file(const struct core *core, const char *path, struct file_stat *file) {
    return core_look(core, path, file) == 0 && S_ISREG(file->mode);
}

bool core_finds(const struct core *core, const char *path, const struct file_stat *file) {
    struct file_stat there;
    return core_look(core, path, &there) == 0 && same_file(&there, file);
}

bool core_has_left(const struct core *core, const char *path, const struct file_stat *file, struct file_stat *now) {
    int rc = core_look(core, path, now);
    return rc == 0 ? !same_file(now, file) : rc == -ENOENT || rc == -ENOTDIR || rc == -ELOOP;
}

enum writers core_writers(const struct core *core, const char *path) {
    return core->world->writers(core->world->context, path);
}

void core_wake_at(struct core *core, int64_t time) {
    core->schedule.wake_at = MIN(core->schedule.wake_at, time);
}

void core_timers_at(struct core *core, int64_t time) {
    if (time < core->schedule.timers_at)
        core_wake_at(core, core->schedule.timers_at = time);
}

void core_list_at(struct core *core, int64_t time) {
    if (time < core->schedule.list_at)
        core_wake_at(core, core->schedule.list_at = time);
}

bool core_has_come(struct core *core, int64_t time) {
    if (time > core->clock.now)
        core_wake_at(core, time);
    return time <= core->clock.now;
}

void core_relist(struct core *core) {
    core->schedule.listing_wanted = core->clock.now + 1;
    core_list_at(core, core->clock.now);
}

void core_announce(struct core *core, struct keeper_event event) {
    event.time = core->clock.wall;
    event.options = event.options ? event.options : common_options(core);
    core->world->announce(core->world->context, &event);
}

void core_problem(struct core *core, const char *message) {
    core_announce(core, (struct keeper_event){.kind = KEEPER_PROBLEM, .message = message, .state = STATE_NONE});
}
