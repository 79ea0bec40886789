#include "fs/mounts.h"

#include "base/filesystem_tag.h"
#include "base/io.h"
#include "base/path.h"
#include "fs/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#define HELPER "fusermount3"
#define DEVICE "/dev/fuse"

enum { HELPER_STEPS = 50, HELPER_STEP = 10000, HELPER_CHANNEL = 3, MAX_NAMED = 8, DEVICE_FIELD = 2, PATH_FIELD = 4 };

static int resolve_once(const char *directory, char **path, struct error *err) {
    AUTO_FD fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return error_set(err, ERR_SETTING, "the directory %s does not exist; make it first", directory);
    if (fd < 0 && errno == ENOTDIR)
        return error_set(err, ERR_SETTING, "%s is not a directory", directory);
    if (fd < 0)
        return error_errno(err, "cannot open the directory %s", directory);
    struct fd_link link = io_link_to(fd);
    *path = g_file_read_link(link.path, NULL);
    return *path ? 0 : error_set(err, -ENOENT, "cannot read %s; landfs needs /proc to be mounted", link.path);
}

/* A dead daemon's mount may be detached between the open and the readlink, which then gives a path from that mount's
 * own root. It cannot be opened again, so two looks in a row agree only on the true path. */
int mounts_resolve(const char *directory, char **path, struct error *err) {
    g_autofree char *earlier = NULL;
    for (;;) {
        g_autofree char *found = NULL;
        TRY(resolve_once(directory, &found, err));
        if (g_strcmp0(found, earlier) == 0) {
            *path = g_steal_pointer(&found);
            return 0;
        }
        g_free(earlier);
        earlier = g_steal_pointer(&found);
    }
}

/* A line is "36 35 0:52 / /srv/in rw,nosuid shared:1 - fuse.landfs /srv/bronze rw", and a later one covers an earlier.
 */
dev_t mounts_find(const char *path) {
    g_autofree char *table = NULL;
    if (!g_file_get_contents("/proc/self/mountinfo", &table, NULL, NULL))
        return 0;
    dev_t device = 0;
    for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
        g_auto(GStrv) fields = g_strsplit(line, " ", PATH_FIELD + 2);
        g_autofree char *mounted = g_strv_length(fields) > PATH_FIELD ? g_strcompress(fields[PATH_FIELD]) : NULL;
        if (g_strcmp0(mounted, path) != 0)
            continue;
        char *minor_text;
        unsigned major_number = strtoul(fields[DEVICE_FIELD], &minor_text, 10);
        device = strstr(line, " - fuse.landfs ") ? makedev(major_number, strtoul(minor_text + 1, NULL, 10)) : 0;
    }
    return device;
}

static bool is_stale(const char *path) {
    struct statfs space;
    return mounts_find(path) && statfs(path, &space) < 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

int mounts_clear_stale(const char *path, struct error *err) {
    int cleared = 0;
    for (; is_stale(path); cleared++) {
        /* The dead daemon's helper may be about to do it, and the second of us would unmount something else. */
        for (int step = 0; step < HELPER_STEPS && mounts_find(path); step++)
            g_usleep(HELPER_STEP);
        if (is_stale(path))
            TRY(error_prefix(err, mounts_detach(path, true, err), "a dead mount covers %s", path));
    }
    return cleared;
}

static int check_device(struct error *err) {
    AUTO_FD fd = open(DEVICE, O_RDWR | O_CLOEXEC);
    if (fd >= 0)
        return 0;
    int code = errno;
    const char *advice = "run `modprobe fuse`, or give a container --device " DEVICE " --cap-add SYS_ADMIN";
    if (code == EACCES)
        advice = "mount as root, or let root open it to all users with `chmod 666 " DEVICE "`";
    return error_set(err, -code, "cannot open " DEVICE ": %s; %s. `landfs load --watch` needs no mount",
                     g_strerror(code), advice);
}

/* `channel` may be -1. What it says goes to `*complaints`, a file in memory, since it can outlive the verb. */
static int start_helper(const char *const *arguments, int channel, int *complaints, GPid *helper, struct error *err) {
    *complaints = memfd_create(HELPER, MFD_CLOEXEC);
    if (*complaints < 0)
        return error_errno(err, "cannot run " HELPER);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "_FUSE_COMMFD", "3", true);
    g_autoptr(GError) failure = NULL;
    if (g_spawn_async_with_pipes_and_fds("/", arguments, (const char *const *)environment,
                                         G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, -1, *complaints,
                                         *complaints, &channel, &(int){HELPER_CHANNEL}, channel >= 0, helper, NULL,
                                         NULL, NULL, &failure))
        return 0;
    return error_set(err, -ENOENT, "%s; install the package fuse3", failure->message);
}

static int finish_helper(GPid helper, int complaints, struct error *err) {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(helper, &status, 0));
    if (status == 0)
        return 0;
    char text[512] = {0};
    if (pread(complaints, text, sizeof text - 1, 0) <= 0)
        return error_set(err, -EIO, HELPER " failed");
    return error_set(err, -EIO, "%s", g_strdelimit(g_strchomp(text), "\n", ' '));
}

static char *mount_options(const char *path, const char *source) {
    GString *options = g_string_new(source);
    if (is_url(source))
        g_string_truncate(options, strcspn(source, "?")); /* a signature is not for all to read */
    g_string_replace(options, "\\", "\\\\", 0);
    g_string_replace(options, ",", "\\,", 0);
    g_string_prepend(options, "subtype=landfs,default_permissions,auto_unmount,fsname=");
    struct statvfs underneath;
    if (statvfs(path, &underneath) == 0 && underneath.f_flag & ST_NOEXEC)
        g_string_prepend(options, "noexec,");
    if (geteuid() == 0)
        g_string_prepend(options, "allow_other,");
    return g_string_free(options, false);
}

/* libfuse would leave the helper holding our standard error, and the channel open across exec. */
int mounts_attach(const char *path, const char *source, struct connection *connection, struct error *err) {
    TRY(check_device(err));
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0)
        return error_errno(err, "cannot mount %s", path);
    connection->helper_fd = channel[0];
    g_autofree char *options = mount_options(path, source);
    AUTO_FD complaints = -1;
    GPid helper;
    int rc =
        start_helper((const char *[]){HELPER, "-o", options, "--", path, NULL}, channel[1], &complaints, &helper, err);
    io_close(&channel[1]);
    TRY(rc);
    io_receive_with_fd(channel[0], &(char){0}, 1, &connection->device_fd);
    if (connection->device_fd >= 0)
        return 0;
    io_close(&connection->helper_fd);
    if (finish_helper(helper, complaints, err) == 0)
        error_set(err, -EIO, HELPER " gave no connection");
    return error_prefix(err, -EIO, "cannot mount %s", path);
}

int mounts_detach(const char *path, bool lazily, struct error *err) {
    AUTO_FD complaints = -1;
    GPid helper;
    TRY(start_helper((const char *[]){HELPER, lazily ? "-uz" : "-u", "--", path, NULL}, -1, &complaints, &helper, err));
    return finish_helper(helper, complaints, err);
}

static bool leads_inside(const char *link, const char *path, dev_t device) {
    g_autofree char *content = g_file_read_link(link, NULL);
    if (!content || !path_is_within(content, path))
        return false;
    struct statx found;
    return !device || (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, 0, &found) == 0 && device_of(&found) == device);
}

static bool lists_inside(pid_t process, const char *folder, const char *path, dev_t device) {
    g_autofree char *fds = g_strdup_printf("/proc/%d/%s", process, folder);
    g_autoptr(GDir) descriptors = g_dir_open(fds, 0, NULL);
    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        g_autofree char *link = g_build_filename(fds, name, NULL);
        if (leads_inside(link, path, device))
            return true;
    }
    return false;
}

static bool is_inside(pid_t process, const char *path, dev_t device) {
    static const char *const places[] = {"cwd", "root", "exe"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *link = g_strdup_printf("/proc/%d/%s", process, places[i]);
        if (leads_inside(link, path, device))
            return true;
    }
    return lists_inside(process, "fd", path, device) || (device && lists_inside(process, "map_files", path, 0));
}

GArray *mounts_insiders(const char *path) {
    GArray *insiders = g_array_new(false, false, sizeof(struct insider));
    dev_t device = mounts_find(path);
    g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
    for (const char *name; proc && (name = g_dir_read_name(proc));) {
        struct insider insider = {.process = (pid_t)strtol(name, NULL, 10)};
        if (insider.process <= 0 || insider.process == getpid() || !is_inside(insider.process, path, device))
            continue;
        process_program(insider.process, insider.program);
        g_array_append_val(insiders, insider);
    }
    return insiders;
}

char *mounts_name_insiders(const GArray *insiders) {
    GString *names = g_string_new(NULL);
    for (unsigned i = 0; i < MIN(insiders->len, MAX_NAMED); i++) {
        const struct insider *insider = &g_array_index(insiders, struct insider, i);
        g_string_append_printf(names, "%s%s (%d)", i ? ", " : "", insider->program, insider->process);
    }
    if (insiders->len > MAX_NAMED)
        g_string_append_printf(names, " and %u more", insiders->len - MAX_NAMED);
    return g_string_free(names, false);
}
