#include "base/io.h"
#include "base/lazy.h"
#include "base/log.h"
#include "fs/filesystem.h"
#include "fs/mounts.h"
#include "state/paths.h"
#include "tools/ask.h"
#include "tools/dry_run.h"
#include "tools/mount_banner.h"
#include "tools/mount_log.h"
#include "tools/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum { GRACE_STEP_MS = 20 };

struct daemon {
    const struct invocation *call;
    struct banner *banner;
    int ready_fd; /* in the background: tells the verb, which is waiting, that the mount serves */
    int signal_fd;
    int log_watch_fd; /* -1 in the foreground */
    struct control *control;
    struct filesystem *filesystem;
};

static void tell_supervisor(const char *news) {
    if (g_getenv("NOTIFY_SOCKET"))
        LIBSYSTEMD(sd_notify)(false, news);
}

static int open_signals(struct error *err) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return fd < 0 ? error_errno(err, "cannot listen for signals") : fd;
}

/* Returns the signal; 0 if the time passed or the mount is gone. */
static int await_signal(struct daemon *daemon, int timeout_ms) {
    struct pollfd sources[] = {{.fd = daemon->signal_fd, .events = POLLIN},
                               {.fd = filesystem_ended_fd(daemon->filesystem), .events = POLLIN},
                               {.fd = daemon->log_watch_fd, .events = POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(sources, G_N_ELEMENTS(sources), timeout_ms)) == 1 && sources[2].revents)
        mount_log_trim(daemon->log_watch_fd, daemon->banner->log);
    struct signalfd_siginfo info;
    return sources[0].revents && read(daemon->signal_fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

/* A second signal ends the wait for the writers. */
static void shut_down(struct daemon *daemon) {
    tell_supervisor("STOPPING=1");
    filesystem_detach(daemon->filesystem);
    g_autoptr(Config) config = keeper_config(control_keeper(daemon->control));
    int64_t deadline = g_get_monotonic_time() + config->common->unmount_grace;
    control_stop(daemon->control);
    while (filesystem_has_writers(daemon->filesystem) && g_get_monotonic_time() < deadline) {
        int number = await_signal(daemon, GRACE_STEP_MS);
        if (number == SIGTERM || number == SIGINT)
            break;
    }
    filesystem_stop(daemon->filesystem);
}

static int open_log(struct daemon *daemon, struct error *err) {
    daemon->banner->log = g_build_filename(keeper_state_directory(control_keeper(daemon->control)), "log", NULL);
    int fd = open(daemon->banner->log, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd < 0 ? error_errno(err, "cannot open the log %s", daemon->banner->log) : fd;
}

static void leave_terminal(struct daemon *daemon) {
    AUTO_FD nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    struct error err;
    if (io_write_all(daemon->ready_fd, span_of("!"), "the verb", &err) < 0)
        log_line(LOG_LEVEL_INFO, "mount", "the command that started this mount has gone");
    io_close(&daemon->ready_fd);
}

static void allow_many_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static int run_daemon(struct daemon *daemon, struct error *err) {
    const struct invocation *call = daemon->call;
    AUTO_FD signal_fd = daemon->signal_fd = open_signals(err);
    TRY(signal_fd);
    allow_many_descriptors();
    struct control_setup setup = {.keeper = {.role = KEEPER_MOUNT,
                                             .source = daemon->banner->directory,
                                             .destination = call->operands[1],
                                             .config = call->config},
                                  .config_file = call->config_file,
                                  .overrides = call->overrides};
    g_autoptr(Control) control = NULL;
    TRY(control_open(&setup, &control, err));
    daemon->control = control;
    AUTO_FD log_fd = -1;
    if (daemon->ready_fd >= 0)
        TRY(log_fd = open_log(daemon, err));
    TRY(filesystem_start(control, daemon->banner->bronze, &daemon->filesystem, err));
    if (log_fd >= 0)
        dup2(log_fd, STDERR_FILENO);
    AUTO_FD log_watch_fd = log_fd >= 0 ? mount_log_watch(daemon->banner->log) : -1;
    daemon->log_watch_fd = log_watch_fd;
    control_start(control);
    banner_print(daemon->banner, call, control_keeper(control));
    if (daemon->ready_fd >= 0)
        leave_terminal(daemon);
    tell_supervisor("READY=1");
    while (await_signal(daemon, -1) == SIGHUP)
        reconfigure_control(call, control);
    shut_down(daemon);
    return EXIT_DONE;
}

/* Returns in both processes. A daemon that fails to start prints its own error, and the verb ends as it did. */
static int run_in_background(struct daemon *daemon, struct error *err) {
    int ready[2];
    if (pipe2(ready, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start the daemon");
    pid_t child = fork();
    if (child == 0) {
        /* Whatever else the caller left open, such as a pipe or a lock, would be held for as long as the mount. */
        close_range(STDERR_FILENO + 1, ready[1] - 1, 0);
        close_range(ready[1] + 1, ~0U, 0);
        setsid();
        daemon->ready_fd = ready[1];
        return run_daemon(daemon, err);
    }
    AUTO_FD answer = ready[0];
    io_close(&ready[1]);
    if (child < 0)
        return error_errno(err, "cannot start the daemon");
    char byte;
    if (TEMP_FAILURE_RETRY(read(answer, &byte, 1)) == 1)
        return EXIT_DONE;
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return WIFEXITED(status) ? WEXITSTATUS(status) : error_set(err, -EIO, "the daemon was killed while it started");
}

static int run_mount(const struct invocation *call, struct error *err) {
    TRY(verb_check_config(call->config, err));
    __attribute__((cleanup(banner_free))) struct banner banner = {0};
    TRY(mounts_resolve(call->operands[0], &banner.directory, err));
    if (call->flags[FLAG_DRY_RUN])
        return dry_run_source(call, KEEPER_MOUNT, err);
    int cleared = mounts_clear_stale(banner.directory, err);
    TRY(cleared);
    if (mounts_find(banner.directory))
        return error_set(err, -EBUSY, "landfs is already mounted on %s; `landfs unmount` stops it", banner.directory);
    banner.working_directory = g_get_current_dir();
    banner.bronze = path_resolve(call->operands[1], banner.working_directory, NULL);
    banner.cleared_stale = cleared > 0;
    banner.insiders = mounts_insiders(banner.directory);
    struct daemon daemon = {.call = call, .banner = &banner, .ready_fd = -1};
    return call->flags[FLAG_FOREGROUND] ? run_daemon(&daemon, err) : run_in_background(&daemon, err);
}

const struct verb mount_verb = {
    .name = "mount",
    .operands = "DIR BRONZE",
    .least_operands = 2,
    .most_operands = 2,
    .flags = TAKES_COMMON | TAKES(FLAG_FOREGROUND) | TAKES(FLAG_DRY_RUN),
    .summary = "Make a directory a landing zone for the tables in BRONZE",
    .description =
        "The mount covers DIR itself, so its files stay where they are. Each file loads once its writer has "
        "closed it: DIR/orders/ feeds the table BRONZE/orders, and files directly in DIR feed BRONZE/default. "
        "BRONZE is a path or a URL.\n"
        "The command returns once the mount serves. SIGHUP reads the settings again, and SIGTERM unmounts. "
        "Mounted by root, it serves every user; otherwise only the one who mounted it.",
    .examples =
        {{"landfs mount /srv/landing /srv/bronze", "Load what is there, and whatever arrives"},
         {"landfs mount /srv/landing /srv/bronze -o cleanSource=move -o cleanSource.moveDestination=/srv/archive",
          "Archive each file once it is loaded"},
         {"landfs mount /srv/landing s3://lake/bronze -c landing.ini --foreground", "Run under a supervisor"}},
    .run = run_mount,
};
