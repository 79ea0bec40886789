#include "base/io.h"
#include "base/path.h"
#include "fs/holder.h"
#include "fs/mounts.h"
#include "tools/dry_run.h"
#include "tools/keeper.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct daemon {
    const struct invocation *call;
    struct banner *banner;
    int ready_fd; /* in the background: tells the verb, which is waiting, that the mount serves */
    int predecessor;
};

static void allow_many_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* Returns in the holder and in its first keeper. */
static int run_daemon(const struct daemon *daemon, struct error *err) {
    allow_many_descriptors();
    const char *arguments[] = {"landfs",
                               KEEPER_VERB,
                               daemon->banner->directory,
                               daemon->banner->bronze,
                               daemon->ready_fd < 0 ? "--foreground" : NULL,
                               NULL};
    struct holder_setup setup = {daemon->banner->directory, arguments, daemon->ready_fd, daemon->predecessor};
    int channel, status = holder_run(&setup, &channel, err);
    return channel < 0 ? status : keeper_process_run(daemon->call, daemon->banner, channel, err);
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

static int clear_the_way(struct banner *banner, struct error *err) {
    int cleared = mounts_clear_stale(banner->directory, err);
    TRY(cleared);
    if (mounts_find(banner->directory))
        return error_set(err, -EBUSY,
                         "landfs is already mounted on %s; `landfs restart` renews it, and `landfs unmount` stops it",
                         banner->directory);
    keeper_process_await_last(banner->directory);
    banner->cleared_stale = cleared > 0;
    banner->insiders = mounts_insiders(banner->directory);
    return 0;
}

static int run_mount(const struct invocation *call, struct error *err) {
    TRY(verb_check_config(call->config, err));
    __attribute__((cleanup(banner_free))) struct banner banner = {0};
    TRY(mounts_resolve(call->operands[0], &banner.directory, err));
    if (call->flags[FLAG_DRY_RUN])
        return dry_run_source(call, KEEPER_MOUNT, err);
    bool in_foreground = call->flags[FLAG_FOREGROUND];
    struct daemon daemon = {call, &banner, -1, in_foreground ? holder_predecessor(banner.directory) : -1};
    if (daemon.predecessor < 0)
        TRY(clear_the_way(&banner, err));
    else
        banner.insiders = g_array_new(false, false, sizeof(struct insider));
    banner.working_directory = g_get_current_dir();
    banner.bronze = path_resolve(call->operands[1], banner.working_directory, NULL);
    return in_foreground ? run_daemon(&daemon, err) : run_in_background(&daemon, err);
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
        "A keeper that crashes or hangs is replaced, and producers see only a pause. "
        "Mounted by root, it serves every user; otherwise only the one who mounted it.",
    .examples =
        {{"landfs mount /srv/landing /srv/bronze", "Load what is there, and whatever arrives"},
         {"landfs mount /srv/landing /srv/bronze -o cleanSource=move -o cleanSource.moveDestination=/srv/archive",
          "Archive each file once it is loaded"},
         {"landfs mount /srv/landing s3://lake/bronze -c landing.ini --foreground", "Run under a supervisor"}},
    .run = run_mount,
};
