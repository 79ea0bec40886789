#include "fs/holder.h"

#include "base/io.h"
#include "base/lazy.h"
#include "base/log.h"
#include "fs/channel.h"
#include "fs/mounts.h"
#include "fs/verdict.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 10,       /* with a silent keeper, and with keepers that cannot start */
    LONG_PATIENCE_SECONDS = 300, /* with a silent one that is using the disk */
    RETRY_PAUSE = 100 * G_TIME_SPAN_MILLISECOND,
    CANNOT_EXECUTE = 127,
    RUNNING = -1,
};

struct keeper_process {
    pid_t pid; /* 0 if there is none */
    int channel, program;
    bool is_restart; /* it runs the installed program, with the settings as they are now */
    bool checked, serving, idle, leaving, closing;
    unsigned silent_seconds, still_seconds;
    guint disk_use;
    struct message failure;
};

struct holder {
    struct holder_setup setup;
    int signal_fd;
    GHashTable *kept;
    char *program_path;
    int program;                         /* that last served */
    struct keeper_process current, next; /* `next` waits for `current` to end */
    bool has_served, announced, survives_crash, stopping, wants_restart, parks;
    int64_t down_since, retry_at, restart_began;
    struct message restarted;
    int status;
};

static const struct keeper_process no_child = {.channel = -1, .program = -1};

static void tell_supervisor(const char *news, int fd) {
    if (g_getenv("NOTIFY_SOCKET"))
        LIBSYSTEMD(sd_pid_notify_with_fds)(0, false, news, &fd, fd >= 0);
}

int holder_predecessor(const char *directory) {
    if (!g_getenv("LISTEN_FDS") || LIBSYSTEMD(sd_listen_fds)(true) < 1)
        return -1;
    int fd = SD_LISTEN_FDS_START;
    /* The service may have been given another directory since. */
    if (!message_tell(fd, MESSAGE_PROCEED, (int64_t)mounts_find(directory), -1) ||
        recv(fd, &(char){0}, 1, MSG_PEEK) <= 0)
        io_close(&fd);
    return fd;
}

void holder_bind_life(bool bound) {
    prctl(PR_SET_PDEATHSIG, bound ? SIGKILL : 0);
}

static void clear_child(struct keeper_process *child) {
    io_close(&child->channel);
    io_close(&child->program);
    *child = no_child;
}

/* Returns the channel in the child, and 0 in the holder. */
static int fork_child(struct holder *holder, int program, bool is_restart) {
    struct keeper_process *child = &holder->next;
    *child = (struct keeper_process){.channel = -1, .program = program, .is_restart = is_restart};
    int ends[2];
    if (program < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    child->channel = ends[0];
    pid_t pid = fork();
    if (pid == 0) {
        holder_bind_life(true);
        /* GLib would look at $PWD, which may lead into the mount while nobody serves it. */
        g_unsetenv("PWD");
        g_unsetenv("NOTIFY_SOCKET");
        return ends[1];
    }
    int rc = pid < 0 ? -errno : 0;
    close(ends[1]);
    TRY(rc);
    child->pid = pid;
    setsockopt(child->channel, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = PATIENCE_SECONDS},
               sizeof(struct timeval));
    kept_send(holder->kept, child->channel, FIXED_KEYS);
    message_tell(child->channel, MESSAGE_CHECK, is_restart, -1);
    return 0;
}

static void end_restart(struct holder *holder, int code, const char *text) {
    holder->restarted = (struct message){.kind = MESSAGE_RESTARTED, .code = code, .value = holder->restart_began};
    g_strlcpy(holder->restarted.text, text, sizeof holder->restarted.text);
    holder->restart_began = 0;
    if (holder->current.serving)
        message_send(holder->current.channel, &holder->restarted, -1);
}

static void note_failed_start(struct holder *holder, const struct keeper_process *child, int code, const char *why) {
    if (child->is_restart) {
        log_line(LOG_LEVEL_PROBLEM, "restart", "%s; the old program and settings stay in force", why);
        end_restart(holder, code, why);
        return;
    }
    if (!holder->retry_at)
        log_line(LOG_LEVEL_PROBLEM, "keeper", "no new keeper could start: %s", why);
    holder->retry_at = g_get_monotonic_time() + RETRY_PAUSE;
}

static void start_next(struct holder *holder, bool is_restart) {
    int program =
        is_restart ? open(holder->program_path, O_PATH | O_CLOEXEC) : fcntl(holder->program, F_DUPFD_CLOEXEC, 0);
    int channel = fork_child(holder, program, is_restart);
    if (channel > 0) {
        program = fcntl(program, F_DUPFD_CLOEXEC, CHANNEL_FD + 1);
        if (dup2(channel, CHANNEL_FD) >= 0 && fcntl(CHANNEL_FD, F_SETFD, 0) == 0)
            fexecve(program, (char *const *)holder->setup.arguments, environ);
        _exit(CANNOT_EXECUTE);
    }
    if (channel < 0) {
        g_autofree char *why = g_strdup_printf("cannot run %s: %s", holder->program_path, g_strerror(-channel));
        note_failed_start(holder, &holder->next, channel, why);
        clear_child(&holder->next);
    }
}

static void note_serving(struct holder *holder, struct keeper_process *child, bool survives_crash) {
    child->serving = holder->has_served = true;
    holder->survives_crash = survives_crash;
    holder->down_since = holder->retry_at = 0;
    io_close(&holder->program);
    holder->program = io_steal(&child->program);
    if (child->is_restart)
        end_restart(holder, 0, "");
    else
        message_send(child->channel, &holder->restarted, -1);
    if (holder->stopping)
        message_tell(child->channel, MESSAGE_STOP, 0, -1);
}

static void announce(struct holder *holder, int log) {
    dup2(log, STDERR_FILENO);
    if (holder->announced)
        return;
    holder->announced = true;
    tell_supervisor("READY=1", -1);
    if (holder->setup.ready_fd < 0)
        return;
    io_silence(STDIN_FILENO);
    io_silence(STDOUT_FILENO);
    if (write(holder->setup.ready_fd, "!", 1) < 0)
        log_line(LOG_LEVEL_INFO, "mount", "the command that started this mount has gone");
    io_close(&holder->setup.ready_fd);
}

static void take_message(struct holder *holder, struct keeper_process *child, const struct message *message, int *fd) {
    child->silent_seconds = child->still_seconds = 0;
    child->idle = message->kind == MESSAGE_IDLE || (child->idle && message->kind != MESSAGE_ALIVE);
    if (message->kind == MESSAGE_KEEP)
        kept_put(holder->kept, message->value, io_steal(fd));
    else if (message->kind == MESSAGE_DROP)
        g_hash_table_remove(holder->kept, &message->value);
    else if (message->kind == MESSAGE_CHECKED)
        child->checked = true;
    else if (message->kind == MESSAGE_FAILED)
        child->failure = *message;
    else if (message->kind == MESSAGE_SERVING)
        note_serving(holder, child, message->value);
    else if (message->kind == MESSAGE_ANNOUNCED)
        announce(holder, *fd);
    else if (message->kind == MESSAGE_CLOSING)
        child->closing = true;
    else if (message->kind == MESSAGE_CLOSED)
        holder->status = EXIT_SUCCESS;
}

static void listen_to(struct holder *holder, struct keeper_process *child) {
    while (poll(&(struct pollfd){.fd = child->channel, .events = POLLIN}, 1, 0) > 0) {
        struct message message;
        AUTO_FD fd = -1;
        if (message_receive(child->channel, &message, &fd))
            take_message(holder, child, &message, &fd);
        else
            io_close(&child->channel);
    }
}

static void note_end(struct holder *holder, struct keeper_process *child, int status) {
    listen_to(holder, child);
    bool killed = WIFSIGNALED(status), is_current = child == &holder->current;
    g_autofree char *end = verdict_describe_end(killed, killed ? WTERMSIG(status) : WEXITSTATUS(status));
    g_autofree char *story = g_strdup_printf("the keeper (%d) %s", child->pid, end);
    bool crashed = is_current && !child->failure.kind && (status != 0 || !child->leaving);
    if (child->closing || !holder->has_served) {
        if (killed)
            log_line(LOG_LEVEL_PROBLEM, "keeper", "%s", story);
        holder->status = killed ? EXIT_FAILURE : WEXITSTATUS(status);
    } else if (crashed && !holder->survives_crash) {
        log_line(LOG_LEVEL_PROBLEM, "keeper", "%s, and before Linux 6.9 no other can carry on", story);
        holder->status = EXIT_FAILURE;
    } else if (!child->serving) {
        note_failed_start(holder, child, child->failure.kind ? child->failure.code : -ECHILD,
                          child->failure.kind ? child->failure.text : story);
    } else if (crashed) {
        log_line(LOG_LEVEL_PROBLEM, "keeper", "%s; another takes over", story);
    }
    if (is_current && !holder->down_since)
        holder->down_since = g_get_monotonic_time();
    clear_child(child);
}

static void reap(struct holder *holder) {
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == holder->current.pid || pid == holder->next.pid)
            note_end(holder, pid == holder->current.pid ? &holder->current : &holder->next, status);
}

static void take_signal(struct holder *holder) {
    struct signalfd_siginfo info;
    if (read(holder->signal_fd, &info, sizeof info) != sizeof info)
        return;
    int number = (int)info.ssi_signo, channel = holder->current.serving ? holder->current.channel : -1;
    if (number == SIGCHLD) {
        reap(holder);
    } else if (number == SIGUSR1 || (number == SIGHUP && (channel < 0 || holder->restart_began))) {
        holder->wants_restart = true;
    } else if (number == SIGHUP) {
        message_tell(channel, MESSAGE_RELOAD, 0, -1);
    } else if (number == SIGUSR2) {
        holder->parks = g_getenv("NOTIFY_SOCKET") != NULL;
    } else {
        holder->stopping = true;
        tell_supervisor("STOPPING=1", -1);
        message_tell(channel, MESSAGE_STOP, 0, -1);
    }
}

/* A number that changes while the process reads or writes a disk. */
static guint disk_use_of(pid_t process) {
    g_autofree char *file = g_strdup_printf("/proc/%d/io", process), *text = NULL;
    const char *counts = g_file_get_contents(file, &text, NULL, NULL) ? strstr(text, "read_bytes") : NULL;
    return counts ? g_str_hash(counts) : 0;
}

static bool is_resting(const struct holder *holder, const struct keeper_process *child) {
    return child->idle && !child->leaving && !holder->stopping;
}

/* Once a second. Seconds are counted, not read off a clock, so that a machine that was suspended kills nobody. */
static void watch(const struct holder *holder, struct keeper_process *child) {
    if (!child->pid || child->closing || is_resting(holder, child) || !holder->has_served ||
        (child == &holder->next && child->checked) || ++child->silent_seconds < 2)
        return;
    guint disk_use = disk_use_of(child->pid);
    child->still_seconds = disk_use == child->disk_use && holder->survives_crash ? child->still_seconds + 1 : 0;
    child->disk_use = disk_use;
    if (child->still_seconds != PATIENCE_SECONDS - 1 && child->silent_seconds != LONG_PATIENCE_SECONDS)
        return;
    log_line(LOG_LEVEL_PROBLEM, "keeper", "the keeper (%d) has hung for %u s", child->pid, child->silent_seconds);
    kill(child->pid, SIGKILL);
}

/* systemd wants this process to end before it starts the next. So a copy waits with the descriptors, and systemd keeps
 * only the way to it: if no holder comes, the copy gives the plain directory back. */
static void park(struct holder *holder) {
    int ends[2];
    pid_t copy = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    holder->status = copy < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    if (copy < 0)
        return;
    if (copy > 0)
        tell_supervisor("FDSTORE=1", ends[1]);
    close(ends[1]);
    AUTO_FD successor = ends[0];
    if (copy > 0)
        return;
    struct message message;
    if (poll(&(struct pollfd){.fd = successor, .events = POLLIN}, 1, PATIENCE_SECONDS * 1000) > 0 &&
        kept_receive(holder->kept, successor, &message) &&
        (dev_t)message.value == mounts_find(holder->setup.directory) && kept_send(holder->kept, successor, INT64_MAX) &&
        message_tell(successor, MESSAGE_PROCEED, 0, -1))
        return;
    log_line(LOG_LEVEL_PROBLEM, "restart", "no new landfs took over; producers get the plain directory back");
    holder->status = EXIT_FAILURE;
}

static void advance(struct holder *holder) {
    struct keeper_process *current = &holder->current, *next = &holder->next;
    int64_t now = g_get_monotonic_time();
    bool parks = holder->parks && holder->has_served && !holder->stopping;
    if (current->serving && !current->leaving && !holder->stopping && (next->checked || parks))
        current->leaving = message_tell(current->channel, MESSAGE_HAND_OVER, 0, -1);
    if (current->serving && !next->pid && holder->wants_restart && !holder->stopping && !parks) {
        holder->wants_restart = false;
        holder->restart_began = now;
        start_next(holder, true);
    }
    if (current->pid)
        return;
    if (parks) {
        park(holder);
    } else if (next->checked) {
        *current = *next;
        *next = no_child;
        if (kept_send(holder->kept, current->channel, INT64_MAX))
            message_tell(current->channel, MESSAGE_PROCEED, 0, -1);
    } else if (!next->pid && holder->retry_at && now - holder->down_since > PATIENCE_SECONDS * G_TIME_SPAN_SECOND) {
        log_line(LOG_LEVEL_PROBLEM, "keeper", "none has started for %d s; producers get the plain directory back",
                 PATIENCE_SECONDS);
        holder->status = EXIT_FAILURE;
    } else if (!next->pid && now >= holder->retry_at) {
        start_next(holder, false);
    }
}

static void hold(struct holder *holder) {
    for (int64_t watch_at = 0; holder->status == RUNNING;) {
        int64_t now = g_get_monotonic_time();
        if (now >= watch_at) {
            watch_at = now + G_TIME_SPAN_SECOND;
            watch(holder, &holder->current);
            watch(holder, &holder->next);
        }
        bool rests = is_resting(holder, &holder->current);
        struct pollfd sources[] = {{.fd = holder->signal_fd, .events = POLLIN},
                                   {.fd = rests ? kept_get(holder->kept, KEY_DEVICE) : -1, .events = POLLIN},
                                   {.fd = holder->current.channel, .events = POLLIN},
                                   {.fd = holder->next.channel, .events = POLLIN}};
        int64_t pause = holder->current.pid ? watch_at - now : RETRY_PAUSE;
        poll(sources, G_N_ELEMENTS(sources),
             rests && !holder->next.pid ? -1 : (int)(pause / G_TIME_SPAN_MILLISECOND) + 1);
        holder->current.idle &= !sources[1].revents;
        listen_to(holder, &holder->current);
        listen_to(holder, &holder->next);
        if (sources[0].revents)
            take_signal(holder);
        if (holder->status == RUNNING)
            advance(holder);
    }
}

static void free_holder(struct holder *holder) {
    clear_child(&holder->current);
    clear_child(&holder->next);
    g_clear_pointer(&holder->kept, g_hash_table_unref);
    io_close(&holder->setup.ready_fd);
    io_close(&holder->signal_fd);
    io_close(&holder->program);
    g_free(holder->program_path);
}

static int open_signals(void) {
    static const int taken[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(taken); i++)
        sigaddset(&signals, taken[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

int holder_run(const struct holder_setup *setup, int *channel, struct error *err) {
    __attribute__((cleanup(free_holder))) struct holder holder = {
        .setup = *setup,
        .signal_fd = open_signals(),
        .kept = kept_new(),
        .program_path = g_file_read_link("/proc/self/exe", NULL),
        .program = -1,
        .current = no_child,
        .next = no_child,
        .restarted.kind = MESSAGE_RESTARTED,
        .status = RUNNING,
    };
    *channel = -1;
    if (holder.signal_fd < 0)
        return error_errno(err, "cannot listen for signals");
    if (setup->predecessor >= 0 && !kept_receive(holder.kept, setup->predecessor, &(struct message){0}))
        return error_set(err, -EPIPE, "the last landfs on %s ended before it had handed over", setup->directory);
    io_close(&holder.setup.predecessor);
    int forked = fork_child(&holder, open("/proc/self/exe", O_PATH | O_CLOEXEC), false);
    if (forked < 0)
        return error_set(err, forked, "cannot start the keeper: %s", g_strerror(-forked));
    if (forked > 0) {
        *channel = forked;
        return 0;
    }
    hold(&holder);
    if (holder.next.pid) {
        kill(holder.next.pid, SIGKILL);
        waitpid(holder.next.pid, NULL, 0);
    }
    bool was_mounted = kept_get(holder.kept, KEY_DEVICE) >= 0;
    g_hash_table_remove(holder.kept, &(int64_t){KEY_DEVICE});
    g_hash_table_remove_all(holder.kept);
    if (was_mounted && holder.status != EXIT_SUCCESS)
        TRY(mounts_clear_stale(setup->directory, err));
    return holder.status;
}
