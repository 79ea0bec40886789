#include "base/io.h"
#include "fs/ioctl.h"
#include "fs/mounts.h"
#include "state/control/command.h"
#include "tools/mount_holder.h"
#include "tools/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>

enum { ASKING_PAUSE_MS = 10 };

static int ask_outcome(const char *path, struct ioctl_restart *outcome) {
    AUTO_FD directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory < 0 || ioctl(directory, IOCTL_RESTART, outcome) < 0 ? -errno : 0;
}

static int check_restartable(const char *path, struct error *err) {
    if (!mounts_find(path))
        return error_set(err, -EINVAL, NOT_MOUNTED "; `landfs mount` starts it", path);
    int rc = ask_outcome(path, &(struct ioctl_restart){0});
    if (rc == -ENOTTY) /* the signal would kill it */
        return error_set(err, rc, "the mount on %s is of a release that cannot restart; unmount, and mount again",
                         path);
    if (rc == -EPERM || rc == -EACCES)
        return error_set(err, rc, "only the user who mounted %s can restart it", path);
    if (rc == -ENOTCONN)
        return error_set(err, rc, "the landfs that served %s has died; `landfs mount` starts it again", path);
    return rc < 0 ? error_set(err, rc, "cannot reach the mount on %s: %s", path, g_strerror(-rc)) : 0;
}

static int restart(const char *path, struct ioctl_restart *outcome, struct error *err) {
    AUTO_FD holder = mount_holder_open(path, "restart", err);
    TRY(holder);
    int64_t asked = g_get_monotonic_time();
    TRY(mount_holder_signal(holder, SIGUSR1, path, err));
    while (outcome->began < asked)
        if (mount_holder_await_end(holder, ASKING_PAUSE_MS) || ask_outcome(path, outcome) < 0)
            return error_set(err, -EIO, "the mount on %s ended instead of restarting; its log says why", path);
    return outcome->code < 0
               ? error_set(err, outcome->code, "%s; the old program and settings stay in force", outcome->message)
               : 0;
}

static int run_restart(const struct invocation *call, struct error *err) {
    g_autofree char *path = NULL;
    TRY(mounts_resolve(call->operands[0], &path, err));
    TRY(check_restartable(path, err));
    AUTO_PAGE page = terminal_page(call);
    if (call->flags[FLAG_DRY_RUN]) {
        command_put_step(&page, NULL, path,
                         "replace its keeper with the installed program, and read the settings again");
        command_put_dry_run(&page);
        return terminal_finish(&page, EXIT_DONE, err);
    }
    struct ioctl_restart outcome = {0};
    TRY(restart(path, &outcome, err));
    if (page.style.json) {
        page_begin(&page);
        page_string(&page, "directory", path);
        page_number(&page, "pid", outcome.keeper);
        page_end(&page);
    } else {
        page_line(&page, TONE_PLAIN, "Restarted %s; its keeper is now process %d", path, outcome.keeper);
    }
    return terminal_finish(&page, EXIT_DONE, err);
}

const struct verb restart_verb = {
    .name = "restart",
    .operands = "DIR",
    .least_operands = 1,
    .most_operands = 1,
    .flags = TAKES(FLAG_STATE) | TAKES(FLAG_JSON) | TAKES(FLAG_DRY_RUN),
    .summary = "Switch a mount to the installed program and to changed settings",
    .description = "Producers see a short pause and no error: open files, working directories and bind mounts carry "
                   "on. The settings are read again from the mount's own -c and -o.\n"
                   "If they are bad, it exits with status 2 and the mount goes on as it was.",
    .examples = {{"landfs restart /srv/landing", "After an upgrade, or a change that SIGHUP refuses"}},
    .run = run_restart,
};
