#include "base/io.h"
#include "fs/mounts.h"
#include "state/control/command.h"
#include "tools/mount_holder.h"
#include "tools/terminal.h"

#include <signal.h>

static int detach(const char *path, struct error *err) {
    int rc = mounts_detach(path, false, err);
    if (rc == 0 || !strstr(err->message, g_strerror(EBUSY)))
        return rc;
    g_autoptr(GArray) insiders = mounts_insiders(path);
    g_autofree char *names = mounts_name_insiders(insiders);
    return error_set(err, -EBUSY,
                     "%s is in use by %s. Try again later, or add --force: files that are still being written then "
                     "become incomplete. `landfs restart` changes the program or the settings without unmounting",
                     path, *names ? names : "another mount within it, or a program that this user cannot see");
}

static int stop_daemon(const char *path, bool force, struct error *err) {
    AUTO_FD daemon = mount_holder_open(path, "stop", err);
    TRY(daemon);
    if (!force)
        TRY(detach(path, err));
    /* The keeper would go on loading if another mount namespace had a copy of the mount. */
    TRY(mount_holder_signal(daemon, SIGTERM, path, err));
    mount_holder_await_end(daemon, -1);
    return 0;
}

static int rehearse(const struct invocation *call, const char *path, struct error *err) {
    if (!mounts_find(path))
        return error_set(err, -EINVAL, NOT_MOUNTED, path);
    g_autoptr(GArray) insiders = mounts_insiders(path);
    g_autofree char *names = mounts_name_insiders(insiders);
    g_autofree char *step = g_strconcat(!*names                   ? "unmount it"
                                        : call->flags[FLAG_FORCE] ? "unmount it, though it is in use by "
                                                                  : "leave it mounted, since it is in use by ",
                                        names, NULL);
    AUTO_PAGE page = terminal_page(call);
    command_put_step(&page, NULL, path, step);
    command_put_dry_run(&page);
    return terminal_finish(&page, EXIT_DONE, err);
}

static int run_unmount(const struct invocation *call, struct error *err) {
    g_autofree char *path = NULL;
    TRY(mounts_resolve(call->operands[0], &path, err));
    if (call->flags[FLAG_DRY_RUN])
        return rehearse(call, path, err);
    int cleared = mounts_clear_stale(path, err);
    TRY(cleared);
    if (call->flags[FLAG_IF_DEAD] && !cleared)
        return EXIT_DONE;
    if (!call->flags[FLAG_IF_DEAD] && mounts_find(path))
        TRY(stop_daemon(path, call->flags[FLAG_FORCE], err));
    else if (!cleared)
        return error_set(err, -EINVAL, NOT_MOUNTED, path);
    AUTO_PAGE page = terminal_page(call);
    if (page.style.json) {
        page_begin(&page);
        page_string(&page, "directory", path);
        page_bool(&page, "cleared_stale_mount", cleared);
        page_end(&page);
    } else {
        page_line(&page, TONE_PLAIN, "Unmounted %s%s", path, cleared ? ", whose daemon had died" : "");
    }
    return terminal_finish(&page, EXIT_DONE, err);
}

const struct verb unmount_verb = {
    .name = "unmount",
    .operands = "DIR",
    .least_operands = 1,
    .most_operands = 1,
    .flags = TAKES_COMMON | TAKES(FLAG_FORCE) | TAKES(FLAG_IF_DEAD) | TAKES(FLAG_DRY_RUN),
    .summary = "Stop a mount, and give producers the plain directory back",
    .description =
        "It returns once the commit in flight is finished and the daemon has ended. Files that are not yet "
        "loaded stay, and load at the next start; run `landfs wait` first to load them now.\n"
        "A mount that is in use is left alone, and the programs that use it are named. With --force, new "
        "users get the plain directory, and those programs are served until they leave. Files that are being "
        "written get the time set by unmountGrace to be closed, and are incomplete after that.",
    .examples = {{"landfs wait /srv/landing && landfs unmount /srv/landing", "Load everything, then stop"},
                 {"landfs unmount /srv/landing --force", "Stop although programs are inside"}},
    .run = run_unmount,
};
