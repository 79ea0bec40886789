#include "state/control/site.h"

#include "base/io.h"
#include "base/path.h"
#include "state/control/socket.h"
#include "state/report/tree.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { LONGEST_ADDRESS = 200, MOUNT_PATIENCE_MILLISECONDS = 10000 };

void site_free(struct site *site) {
    g_free(site->source);
    g_free(site->state_directory);
    g_free(site->address);
    *site = (struct site){0};
}

/* The file itself may be a link: landfs has something to say of those too. */
static char *resolve_file(const char *path) {
    if (is_url(path))
        return g_strdup(path);
    g_autofree char *parent = g_path_get_dirname(path), *folder = path_resolve(parent, NULL, NULL);
    const char *slash = strrchr(path, '/');
    return g_canonicalize_filename(slash ? slash + 1 : path, folder);
}

/* What follows the folder in a path beneath it, or NULL. */
static const char *path_within(const char *folder, const char *path) {
    size_t len = strlen(folder);
    return strncmp(folder, path, len) != 0 ? NULL : path[len] == '/' ? path + len + 1 : !path[len] ? "" : NULL;
}

/* -ENOENT unless the source is a mount. In a plain directory any producer could have put a file of this name. */
static int read_mount_address(const char *source, struct site *site, struct error *err) {
    struct statfs filesystem;
    if (statfs(source, &filesystem) < 0 && errno == ENOTCONN)
        return error_set(err, -ENOTCONN,
                         "the landfs that served %s has died; `landfs mount` clears what it left and starts again",
                         source);
    if (statfs(source, &filesystem) < 0 || filesystem.f_type != FUSE_SUPER_MAGIC)
        return -ENOENT;
    g_autofree char *file = g_build_filename(source, ".state", CONTROL_ENTRY, NULL);
    AUTO_FD fd = open(file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 && errno == EACCES)
        return error_set(err, -EACCES, "%s: " ONLY_OPERATORS, source);
    char address[LONGEST_ADDRESS + 1] = "";
    struct stat published;
    if (fd < 0 || fstat(fd, &published) < 0 || read(fd, address, LONGEST_ADDRESS) <= 0)
        return -ENOENT;
    site->address = g_strdup(address);
    site->publisher = published.st_uid;
    return 0;
}

static void read_state_address(struct site *site) {
    g_autofree char *link = g_build_filename(site->state_directory, CONTROL_ENTRY, NULL);
    struct stat published;
    if (lstat(link, &published) < 0)
        return;
    site->address = g_file_read_link(link, NULL);
    site->publisher = published.st_uid;
}

static int find_at(const char *source, const char *stated, struct site *site, struct error *err) {
    int rc = is_url(source) ? -ENOENT : read_mount_address(source, site, err);
    if (rc == -ENOENT) {
        rc = keeper_find_state(source, stated, &site->state_directory, err);
        g_autofree char *unaided = NULL;
        struct error none;
        site->state_stated =
            rc == 0 && stated &&
            (keeper_find_state(source, NULL, &unaided, &none) < 0 || !g_str_equal(unaided, site->state_directory));
        if (rc == 0)
            read_state_address(site);
    }
    if (rc == 0)
        site->source = g_strdup(source);
    return rc;
}

/* The nearest source at or above a folder. */
static int find_above(const char *folder, struct site *site, struct error *err) {
    g_autofree char *candidate = g_strdup(folder);
    for (char *end = candidate + strlen(candidate); end && end > candidate && end[-1] != '/';
         end = strrchr(candidate, '/')) {
        *end = 0;
        int rc = find_at(candidate, NULL, site, err);
        if (rc != -ENOENT)
            return rc;
    }
    return -ENOENT;
}

/* The source that a ledger serves. The caller frees it. */
static int source_of_state(const char *stated, char **source, struct error *err) {
    g_autoptr(Report) report = NULL;
    TRY(report_open(&(struct report_origin){stated, NULL, true}, &report, err));
    *source = g_strdup(report->source);
    return 0;
}

int site_of_source(const char *source, const char *stated, struct site *site, struct error *err) {
    g_autofree char *resolved = path_resolve(source, NULL, NULL), *served = NULL;
    if (stated && source_of_state(stated, &served, err) == 0 && !g_str_equal(served, resolved) &&
        access(served, F_OK) == 0)
        return error_set(err, ERR_SETTING, "the ledger in %s is that of %s, not of %s", stated, served, resolved);
    int rc = find_at(resolved, stated, site, err);
    if (rc != -ENOENT || stated)
        return rc;
    AUTO_SITE above = {0};
    if (find_above(resolved, &above, err) == 0)
        return error_set(err, ERR_SETTING, "%s is a folder within the source %s; name that, and choose with --table",
                         resolved, above.source);
    if (!is_url(source) && access(resolved, F_OK) < 0)
        return error_errno(err, "%s", source);
    return error_set(err, -ENOENT,
                     "landfs has not mounted or loaded %s as this user; if it ran with --state, give that here too",
                     resolved);
}

static bool is_id(const char *name) {
    return name[0] == '@' && !strchr(name, '/') && access(name, F_OK) < 0;
}

static bool knows_id(const struct site *site, const char *id) {
    AUTO_PAGE unread = {0};
    struct command command = {COMMAND_WHY, .file_count = 1, .files = &id};
    struct error err;
    return site_ask(site, &command, &(struct command_output){.page = &unread}, &err) == 0;
}

/* Writes `index` to `answers` if the mount has that delivery. Even a look at a mount that hangs may never return, not
 * for SIGKILL either. So a process of its own asks, and keeps none of the caller's descriptors. */
static void ask_mount(const char *mount, guint index, const char *id, int answers) {
    if (fork() != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(answers, STDOUT_FILENO);
    io_silence(STDIN_FILENO);
    io_silence(STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    struct site site = {0};
    bool has_it = find_at(mount, NULL, &site, &(struct error){0}) == 0 && knows_id(&site, id);
    _exit(has_it && write(STDOUT_FILENO, &index, sizeof index) < 0);
}

/* Asks all mounts at once, and takes the first that has the delivery. */
static int find_mount_of_id(const char *id, struct site *site, struct error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot ask the mounts");
    AUTO_FD answers = ends[0];
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (struct mntent *mount; mounts && (mount = getmntent(mounts));)
        if (g_str_equal(mount->mnt_type, "fuse.landfs"))
            g_ptr_array_add(places, g_strdup(mount->mnt_dir));
    if (mounts)
        endmntent(mounts);
    for (guint i = 0; i < places->len; i++)
        ask_mount(places->pdata[i], i, id, ends[1]);
    io_close(&ends[1]);
    guint index;
    bool is_over = poll(&(struct pollfd){.fd = answers, .events = POLLIN}, 1, MOUNT_PATIENCE_MILLISECONDS) > 0;
    if (is_over && read(answers, &index, sizeof index) == sizeof index)
        return find_at(places->pdata[index], NULL, site, err);
    return error_set(err, -ENOENT, "no %s has the delivery %s; name its source with --source DIR",
                     is_over ? "running mount" : "mount that answers", id);
}

/* Asks the source that the working directory is in, then the mounts. */
static int site_of_id(const char *id, struct site *site, struct error *err) {
    g_autofree char *working = path_resolve(".", NULL, NULL);
    if (find_above(working, site, err) == 0 && knows_id(site, id))
        return 0;
    site_free(site);
    return find_mount_of_id(id, site, err);
}

int site_of_file(const char *file, const char *stated, struct site *site, struct error *err) {
    g_autofree char *served = NULL;
    int stated_rc = stated ? source_of_state(stated, &served, err) : -EACCES;
    if (stated_rc == 0)
        return find_at(served, stated, site, err);
    if (stated_rc != -EACCES)
        return stated_rc;
    if (is_id(file))
        return site_of_id(file, site, err);
    g_autofree char *path = resolve_file(file);
    int rc = find_above(path, site, err);
    if (rc != -ENOENT)
        return rc;
    return error_set(err, rc,
                     "%s is not in a directory that landfs has mounted or loaded as this user; give the path "
                     "that the file arrived under, and --state if landfs ran with it",
                     path);
}

int site_name_file(const struct site *site, const char *file, char **name, struct error *err) {
    g_autofree char *path = resolve_file(file);
    const char *within = path_within(site->source, path);
    bool as_listed = !within && !g_path_is_absolute(file) && !is_url(file) && !g_str_has_prefix(file, "../");
    if (is_id(file) || as_listed)
        within = file;
    if (!within)
        return error_set(err, ERR_SETTING, "%s is not in %s; name the files of one source at a time", path,
                         site->source);
    *name = g_strdup(within);
    return 0;
}

int site_call(const struct site *site, const struct command *command, const struct command_output *output,
              struct error *err) {
    AUTO_FD connection = site->address ? command_connect(site->address, site->publisher, err) : -ECONNREFUSED;
    if (connection == -ECONNREFUSED && site->state_directory)
        return error_set(err, connection, "landfs is not running on %s", site->source);
    TRY(error_prefix(err, connection == -ECONNREFUSED ? -EHOSTDOWN : connection, "%s", site->source));
    return command_call(connection, command, output, err);
}

int site_ask(const struct site *site, const struct command *command, const struct command_output *output,
             struct error *err) {
    int rc = site_call(site, command, output, err);
    if ((rc != -ECONNREFUSED && rc != -ESHUTDOWN) || !site->state_directory)
        return rc;
    return command_perform(command, &(struct report_origin){site->state_directory, NULL, site->state_stated}, geteuid(),
                           output, err);
}
