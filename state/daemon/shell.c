#include "state/daemon/shell.h"

#include "base/io.h"
#include "base/log.h"
#include "base/units.h"
#include "state/daemon/runner.h"
#include "state/daemon/syncer.h"
#include "state/source/stat.h"
#include "state/source/watch.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SHORTEST_HAND_OVER = 100, LONGEST_HAND_OVER = 3 * G_TIME_SPAN_MILLISECOND };

/* A process has one keeper. */
static _Thread_local int lock_depth;

struct moment moment_now(void) {
    return (struct moment){g_get_real_time(), g_get_monotonic_time()};
}

static bool end_event(struct keeper *keeper) {
    bool is_committed = core_commit(keeper->core);
    runner_notice(keeper);
    syncer_notice(keeper);
    return is_committed;
}

void keeper_lock(struct keeper *keeper) {
    if (lock_depth++ == 0 && pthread_mutex_trylock(&keeper->lock) != 0) {
        atomic_fetch_add(&keeper->contenders, 1);
        pthread_mutex_lock(&keeper->lock);
        atomic_fetch_sub(&keeper->contenders, 1);
    }
    core_begin(keeper->core, moment_now());
}

void keeper_unlock(struct keeper *keeper) {
    if (--lock_depth > 0)
        return;
    end_event(keeper);
    pthread_mutex_unlock(&keeper->lock);
}

bool keeper_commit(struct keeper *keeper) {
    bool is_committed = end_event(keeper);
    core_begin(keeper->core, moment_now());
    return is_committed;
}

void keeper_yield(struct keeper *keeper) {
    const struct clock *clock = &keeper->core->clock;
    int64_t began = clock->now - clock->base;
    keeper_unlock(keeper);
    /* A mutex is not fair: without the pause, this thread would have it back before the other has woken. After a long
     * slice the pause lasts for all the calls of a small file, which would otherwise wait for one slice each. */
    if (atomic_load(&keeper->contenders) > 0)
        g_usleep(CLAMP((g_get_monotonic_time() - began) / 3, SHORTEST_HAND_OVER, LONGEST_HAND_OVER));
    keeper_lock(keeper);
    syncer_make_way(keeper);
}

void keeper_pace(struct keeper *keeper, size_t index) {
    if ((index + 1) % core_slice(keeper->core) == 0)
        keeper_yield(keeper);
}

void keeper_sleep(struct keeper *keeper, pthread_cond_t *condition, int64_t duration) {
    g_assert(lock_depth == 1);
    /* After a fault, the caller's reckoning of what to wait for is out of date. */
    if (!end_event(keeper))
        duration = MIN(duration, G_TIME_SPAN_SECOND);
    if (duration == NEVER) {
        pthread_cond_wait(condition, &keeper->lock);
    } else {
        struct timespec until = timespec_of_time(g_get_monotonic_time() + duration);
        pthread_cond_clockwait(condition, &keeper->lock, CLOCK_MONOTONIC, &until);
    }
    core_begin(keeper->core, moment_now());
}

GThread *shell_thread(const char *name, GThreadFunc run, struct keeper *keeper) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    GThread *thread = g_thread_new(name, run, keeper);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}

void shell_join(struct keeper *keeper, GThread *thread) {
    if (thread)
        WITHOUT_LOCK(keeper, g_thread_join(thread));
}

int shell_open_delivery(const struct keeper *keeper, const struct delivery *delivery) {
    AUTO_FD fd = open_to_read(&keeper->source, delivery_place(delivery));
    struct file_stat file;
    if (fd < 0)
        return fd == -ELOOP || fd == -ENOTDIR ? -ENOENT : fd;
    if (stat_of(&keeper->source, fd, &file) < 0 || !S_ISREG(file.mode) ||
        (delivery->storage == STORAGE_SOURCE && !same_file(&file, &delivery->file)))
        return -ENOENT;
    return io_steal(&fd);
}

static const struct source_dir *source_of(void *keeper) {
    return &((struct keeper *)keeper)->source;
}

static int look(void *keeper, const char *path, struct file_stat *file) {
    return stat_at(source_of(keeper), path, file);
}

static int read_bytes(void *keeper, const char *path, int64_t offset, size_t size, struct buf *bytes) {
    AUTO_FD fd = open_to_read(source_of(keeper), path);
    TRY(fd);
    ssize_t done = TEMP_FAILURE_RETRY(pread(fd, buf_reserve(bytes, size), size, offset));
    bytes->len += MAX(done, 0);
    return done < 0 ? -errno : 0;
}

static enum writers writers(void *keeper, const char *path) {
    AUTO_FD fd = open_to_read(source_of(keeper), path);
    if (fd < 0)
        return WRITERS_NONE;
    if (io_has_writer(fd))
        return WRITERS_SOME;
    if (io_sees_writers(fd))
        return WRITERS_NONE;
    /* A close that was heard proves nothing: it may have been one writer's of two. */
    struct watch *watch = ((struct keeper *)keeper)->watch;
    struct file_stat file;
    bool is_unclosed = watch && stat_of(source_of(keeper), fd, &file) == 0 && watch_is_unclosed(watch, path, &file);
    return is_unclosed ? WRITERS_SOME : WRITERS_UNKNOWN;
}

/* Not a mapping: on a full disk that copies on write, storing into one ends the process. */
static int write_journal(void *keeper, size_t offset, struct span bytes) {
    int fd = ((struct keeper *)keeper)->journal_fd;
    ssize_t done = TEMP_FAILURE_RETRY(pwrite(fd, bytes.data, bytes.len, (off_t)offset));
    return done == (ssize_t)bytes.len ? 0 : done < 0 ? -errno : -ENOSPC;
}

static bool claim(void *keeper, const char *thing, const char *claimant) {
    syncer_note_claim(keeper, thing);
    return source_dir_claim(source_of(keeper), thing, claimant);
}

static void note_table(void *keeper, const char *table, const char *path) {
    source_dir_note_table(source_of(keeper), table, path);
}

static char **noted_paths(void *keeper) {
    return source_dir_noted_paths(source_of(keeper));
}

static char *source_id_for(void *keeper, const char *table) {
    return source_dir_id_for(source_of(keeper), table);
}

static void announce(void *context, const struct keeper_event *event) {
    const struct keeper_setup *setup = &((struct keeper *)context)->setup;
    if (event->kind == KEEPER_COMMIT)
        log_line(LOG_LEVEL_INFO, "commit", "%s: version %lld, %lld file%s, %lld row%s, %lld ms", event->table,
                 (long long)event->version, (long long)event->files, event->files == 1 ? "" : "s",
                 (long long)event->rows, event->rows == 1 ? "" : "s", (long long)event->duration / 1000);
    else if (event->path)
        log_line(LOG_LEVEL_PROBLEM, state_name(event->state), "%s: %s", event->path, event->message);
    else
        log_line(LOG_LEVEL_PROBLEM, event->is_drift ? "drift" : "problem", "%s%s%s", event->table ? event->table : "",
                 event->table ? ": " : "", event->message);
    if (setup->on_event)
        setup->on_event(setup->event_context, event);
}

struct world shell_world(struct keeper *keeper) {
    return (struct world){look,        read_bytes,    writers,  write_journal,  claim, note_table,
                          noted_paths, source_id_for, announce, runner_perform, keeper};
}
