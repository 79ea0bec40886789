#include "state/source/source_dir.h"

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "state/ledger/schema.h"
#include "state/model/spool_entry.h"
#include "state/source/stand_in.h"
#include "state/source/stat.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <xxhash.h>

#define SYSTEM_STATE "/var/lib/landfs"
#define LATEST "latest"
#define NOTED_TABLE "table"

/* A file name that stands for a path or URL. */
static char *name_for(const char *prefix, const char *location) {
    g_autofree char *readable = g_strndup(prefix, 40);
    g_strcanon(readable, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_", '_');
    return g_strdup_printf("%s-%016" G_GINT64_MODIFIER "x", readable, (guint64)XXH3_64bits(location, strlen(location)));
}

/* What is held once for each destination and shard. */
static char *name_for_load(const char *prefix, const struct source_dir *source) {
    g_autofree char *name = name_for(prefix, source->destination);
    return shard_name(source->shard, name);
}

static char *folder_of_homes(bool system) {
    const char *stated = g_getenv(system ? "LANDFS_STATE_HOME" : "XDG_STATE_HOME");
    if (system)
        return g_strdup(stated && *stated == '/' ? stated : SYSTEM_STATE);
    return stated && *stated ? g_build_filename(stated, "landfs", NULL)
                             : g_build_filename(g_get_home_dir(), ".local/state/landfs", NULL);
}

/* Holds a state directory for each destination of the source, and a link to the one that was used last. */
static char *home_of(const char *source, bool system) {
    g_autofree char *name = name_for(path_name(source), source);
    g_autofree char *homes = folder_of_homes(system);
    return g_build_filename(homes, name, NULL);
}

int keeper_find_state(const char *source, const char *stated, char **directory, struct error *err) {
    g_autofree char *resolved = path_resolve(source, NULL, NULL);
    for (int system = geteuid() == 0; system < 2; system++) {
        g_autofree char *home = home_of(resolved, system);
        g_autofree char *link = g_build_filename(home, LATEST, NULL);
        g_autofree char *found = path_resolve(stated ? stated : link, NULL, NULL);
        g_autofree char *ledger = g_build_filename(found, LEDGER_FILE, NULL);
        if (access(ledger, F_OK) == 0 || (errno == EACCES && (stated || access(home, F_OK) == 0))) {
            *directory = g_steal_pointer(&found);
            return 0;
        }
    }
    if (stated)
        return error_set(err, -ENOENT, "there is no ledger in %s", stated);
    return error_set(err, -ENOENT, "landfs has no record of %s; if it was given --state, give that here too", source);
}

/* A mount with --state leaves only a link here. Once that leads nowhere it goes, with its folder if that is empty. */
static void remove_dead_links(void) {
    g_autofree char *homes = folder_of_homes(geteuid() == 0);
    g_autoptr(GDir) names = g_dir_open(homes, 0, NULL);
    for (const char *name; names && (name = g_dir_read_name(names));) {
        g_autofree char *home = g_build_filename(homes, name, NULL), *link = g_build_filename(home, LATEST, NULL);
        if (access(link, F_OK) < 0 && errno == ENOENT && unlink(link) == 0)
            rmdir(home);
    }
}

/* A convenience, so a failure is no reason not to serve. */
static void point_to_state(const struct source_dir *source) {
    g_autofree char *home = home_of(source->path, geteuid() == 0);
    struct error ignored;
    AUTO_FD directory = io_make_directories(AT_FDCWD, home, 0755, &ignored);
    unlinkat(directory, LATEST ".new", 0);
    if (symlinkat(source->state_directory, directory, LATEST ".new") == 0)
        renameat(directory, LATEST ".new", directory, LATEST);
}

static int lock(int fd, int how, const struct source_dir *source, struct error *err) {
    if (flock(fd, how | LOCK_NB) == 0)
        return 0;
    if (errno != EWOULDBLOCK)
        return error_errno(err, "cannot lock %s", source->path);
    return error_set(err, -EBUSY, "another landfs process is already serving %s; let it finish, or unmount it",
                     source->path);
}

static int locate_state(struct source_dir *source, const struct keeper_setup *setup, struct error *err) {
    const char *stated = setup->config->common->checkpoint_location;
    g_autofree char *home = home_of(source->path, geteuid() == 0);
    g_autofree char *name = name_for_load(path_name(source->destination), source);
    if (stated && is_url(stated))
        return error_set(err, ERR_SETTING, "checkpointLocation must be a local folder: SQLite needs a local disk");
    source->state_directory = stated ? path_resolve(stated, NULL, NULL) : g_build_filename(home, name, NULL);
    if (path_is_within(source->state_directory, source->path))
        return error_set(err, ERR_SETTING, "the state %s is inside %s; put it elsewhere with --state",
                         source->state_directory, source->path);
    return 0;
}

static int open_state(struct source_dir *source, const struct keeper_setup *setup, struct error *err) {
    bool stated = setup->config->common->checkpoint_location;
    g_autofree char *parent = g_path_get_dirname(source->state_directory);
    AUTO_FD parent_fd = io_make_directories(AT_FDCWD, parent, 0755, err);
    source->state_fd = parent_fd < 0 ? parent_fd : io_make_directories(AT_FDCWD, source->state_directory, 0700, err);
    TRY(error_prefix(err, source->state_fd, "no place for the ledger (choose one with --state)"));
    TRY(lock(source->state_fd, LOCK_EX, source, err));
    /* SQLite gives its other files the mode of this one. Closing it later would drop SQLite's locks. */
    AUTO_FD ledger = openat(source->state_fd, LEDGER_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (ledger < 0)
        return error_errno(err, "cannot open the ledger in %s", source->state_directory);
    if (stated && setup->role == KEEPER_MOUNT)
        remove_dead_links();
    if (!stated || setup->role == KEEPER_MOUNT)
        point_to_state(source);
    return 0;
}

static bool is_mounted(int fd) {
    struct statfs filesystem;
    return fstatfs(fd, &filesystem) == 0 && filesystem.f_type == FUSE_SUPER_MAGIC &&
           (faccessat(fd, ".state/status.json", F_OK, 0) == 0 || errno == EACCES);
}

static int open_private(struct source_dir *source, enum keeper_role role, struct error *err) {
    if (mkdirat(source->fd, PRIVATE_DIRECTORY, 0700) == 0)
        TRY(io_sync(source->fd, source->path, err));
    else if (errno != EEXIST && role != KEEPER_MOUNT && (errno == EROFS || errno == EACCES || errno == EPERM))
        return 0;
    else if (errno != EEXIST)
        return error_errno(err, "cannot make %s/" PRIVATE_DIRECTORY, source->path);
    source->private_fd = openat(source->fd, PRIVATE_DIRECTORY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (source->private_fd < 0 || fstat(source->private_fd, &status) < 0)
        return error_errno(err, "cannot open %s/" PRIVATE_DIRECTORY " (run landfs as its owner)", source->path);
    /* Whoever owns it could make landfs load or delete what it should not. */
    if (status.st_uid != geteuid())
        return error_set(err, -EPERM,
                         "%s/" PRIVATE_DIRECTORY " belongs to user %u; run landfs as that user, or chown -R it",
                         source->path, status.st_uid);
    return 0;
}

/* A mount may feed any table, so it excludes every other process; loads exclude each other per table. */
static int lock_source(struct source_dir *source, enum keeper_role role, struct error *err) {
    source->source_lock = openat(source->private_fd < 0 ? source->fd : source->private_fd, ".", O_RDONLY | O_CLOEXEC);
    TRY(lock(source->source_lock, role == KEEPER_MOUNT ? LOCK_EX : LOCK_SH, source, err));
    if (source->private_fd < 0 || role == KEEPER_MOUNT)
        return 0;
    g_autofree char *name = name_for_load("lock", source);
    source->destination_lock = openat(source->private_fd, name, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    return source->destination_lock < 0 ? 0 : lock(source->destination_lock, LOCK_EX, source, err);
}

int source_dir_resolve(struct source_dir *source, const struct keeper_setup *setup, struct error *err) {
    *source = (struct source_dir){
        .fd = -1, .private_fd = -1, .spool_fd = -1, .state_fd = -1, .source_lock = -1, .destination_lock = -1};
    bool is_bucket = is_url(setup->source);
    if (is_bucket && setup->role == KEEPER_MOUNT)
        return error_set(err, ERR_SETTING, "%s cannot be mounted over; use `landfs load --watch`", setup->source);
    TRY(shard_parse(setup->config->common->shard, &source->shard, err));
    source->path = path_resolve(setup->source, NULL, NULL);
    source->label = is_bucket ? g_strdup(source->path) : g_strconcat(g_get_host_name(), ":", source->path, NULL);
    source->destination = path_resolve(setup->destination, NULL, NULL);
    source->fd = is_bucket ? -1
                           : openat(setup->takes_over ? setup->source_fd : AT_FDCWD,
                                    setup->takes_over ? "." : source->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status = {0};
    if (!is_bucket && (source->fd < 0 || fstat(source->fd, &status) < 0))
        return error_errno(err, "cannot open the directory %s", setup->source);
    source->device = status.st_dev;
    if (path_is_within(source->destination, source->path))
        return error_set(err, ERR_SETTING, "%s is inside %s and would be loaded into itself; put it elsewhere",
                         source->destination, source->path);
    return 0;
}

static void note_birth(struct source_dir *source) {
    struct file_stat top, private;
    if (stat_of(source, source->fd, &top) == 0 && stat_in(source, source->fd, PRIVATE_DIRECTORY, &private) == 0)
        source->born = MAX(MIN(top.born, private.born), 0);
}

static int open_spool(struct source_dir *source, enum keeper_role role, struct error *err) {
    if (source->private_fd < 0)
        return 0;
    mkdirat(source->private_fd, SPOOL_DIRECTORY, 0700);
    source->spool_fd = openat(source->private_fd, SPOOL_DIRECTORY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return source->spool_fd < 0 && role == KEEPER_MOUNT ? error_errno(err, "cannot open %s/" SPOOL_PATH, source->path)
                                                        : 0;
}

int source_dir_open(struct source_dir *source, const struct keeper_setup *setup, struct error *err) {
    if (source->fd >= 0 && is_mounted(source->fd))
        return error_set(err, -EBUSY, "another landfs process is already serving %s, which it has mounted",
                         source->path);
    TRY(locate_state(source, setup, err));
    note_birth(source);
    if (setup->dry_run)
        return stand_in_open(source, err);
    if (source->fd >= 0) {
        TRY(open_private(source, setup->role, err));
        TRY(lock_source(source, setup->role, err));
        TRY(open_spool(source, setup->role, err));
    }
    return open_state(source, setup, err);
}

/* Small files of the private folder hold the format and one word. `value` stays NULL if there is no such file.
 * Returns the format, or 0 for none. */
static int read_value(const struct source_dir *source, const char *name, char **value, struct error *err) {
    AUTO_FD fd = source->private_fd < 0 ? -ENOENT : io_open_beneath(source->private_fd, name, O_RDONLY, 0);
    if (fd == -ENOENT)
        return 0;
    errno = -fd;
    if (fd < 0)
        return error_errno(err, "cannot read %s/" PRIVATE_DIRECTORY "/%s", source->path, name);
    AUTO_BUF text = {0};
    TRY(io_read_all(fd, 4096, &text, name, err));
    char *rest;
    long format = strtol(buf_text(&text), &rest, 10);
    if (format > SOURCE_FORMAT)
        return error_set(err, -ENOTSUP,
                         "%s/" PRIVATE_DIRECTORY
                         " and its spool have format %ld, and this landfs reads format %d; upgrade it",
                         source->path, format, SOURCE_FORMAT);
    if (format < 1 || !*g_strstrip(rest))
        return error_set(err, -EUCLEAN,
                         "%s/" PRIVATE_DIRECTORY "/%s is damaged; restore it, or remove it if the ledger is intact",
                         source->path, name);
    *value = g_strdup(rest);
    return (int)format;
}

static int write_value(const struct source_dir *source, const char *name, const char *value, enum publish_mode how,
                       struct error *err) {
    g_autofree char *text = g_strdup_printf("%d %s\n", SOURCE_FORMAT, value);
    int rc = source->private_fd < 0 ? 0 : io_publish(source->private_fd, name, span_of(text), 0600, how, err);
    return rc == -EROFS || rc == -EEXIST ? 0 : rc;
}

/* Reads a value, which `proposal` becomes if there is none yet. */
static int establish(const struct source_dir *source, const char *name, const char *proposal, enum publish_mode how,
                     char **value, struct error *err) {
    int format = read_value(source, name, value, err);
    TRY(format);
    /* An earlier release would misread what this one adds to the folder, and refuses a format that it does not know. */
    if (*value)
        return format < SOURCE_FORMAT && how != PUBLISH_UNSYNCED
                   ? write_value(source, name, *value, PUBLISH_REPLACING, err)
                   : 0;
    TRY(write_value(source, name, proposal, how, err));
    TRY(read_value(source, name, value, err));
    return 0;
}

/* s3 and s3a are one store, as are the four schemes for Azure. */
static char *id_of_location(const char *location) {
    if (!is_url(location))
        return name_for("dir", location);
    char scheme = g_ascii_tolower(*location);
    return name_for(scheme == 's' ? "s3" : scheme == 'g' ? "gs" : "azure", strstr(location, "://"));
}

int source_dir_identify(struct source_dir *source, const char *stated_id, const char *ledger_id,
                        int64_t remembered_start, struct error *err) {
    if (stated_id && (!*stated_id || strlen(stated_id) > 100 ||
                      stated_id[strspn(stated_id, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_")]))
        return error_set(err, ERR_SETTING, "sourceId: use up to 100 letters, digits, dashes and underscores");
    g_autofree char *random = g_uuid_string_random();
    g_autofree char *remembered_id =
        ledger_id && source->fd >= 0 ? g_strndup(ledger_id, shard_base_length(ledger_id)) : NULL;
    const char *known = stated_id ? stated_id : remembered_id;
    g_autofree char *kept = NULL, *derived = id_of_location(source->path);
    TRY(establish(source, "id", known ? known : random, PUBLISH_IF_ABSENT, &kept, err));
    source->id = shard_name(source->shard, kept && !stated_id ? kept : known ? known : derived);
    source->first_start = remembered_start ? remembered_start : g_get_real_time();
    return 0;
}

int source_dir_keep_first_start(struct source_dir *source, struct error *err) {
    g_autofree char *name = name_for("start", source->destination);
    g_autofree char *proposal = g_strdup_printf("%" G_GINT64_FORMAT, source->first_start);
    g_autofree char *kept = NULL;
    TRY(establish(source, name, proposal, PUBLISH_IF_ABSENT, &kept, err));
    if (kept)
        source->first_start = g_ascii_strtoll(kept, NULL, 10);
    return 0;
}

bool source_dir_claim(const struct source_dir *source, const char *thing, const char *claimant) {
    g_autofree char *name = name_for("claim", thing), *proposal = name_for("by", claimant), *owner = NULL;
    struct error ignored;
    return establish(source, name, proposal, PUBLISH_UNSYNCED, &owner, &ignored) < 0 || !owner ||
           g_str_equal(owner, proposal);
}

void source_dir_sync_claim(const struct source_dir *source, const char *thing) {
    g_autofree char *name = name_for("claim", thing);
    AUTO_FD fd = io_open_beneath(source->private_fd, name, O_RDONLY, 0);
    if (fd >= 0 && fsync(fd) == 0)
        fsync(source->private_fd);
}

void source_dir_note_table(const struct source_dir *source, const char *table, const char *path) {
    g_autofree char *name = name_for(NOTED_TABLE, table), *escaped = g_uri_escape_string(path, "/", false),
                    *kept = NULL;
    struct error ignored;
    if (establish(source, name, escaped, PUBLISH_UNSYNCED, &kept, &ignored) < 0)
        log_line(LOG_LEVEL_INFO, "note", "%s", ignored.message);
}

char **source_dir_noted_paths(const struct source_dir *source) {
    GPtrArray *paths = g_ptr_array_new();
    g_autoptr(GDir) folder = g_dir_open(io_link_to(source->private_fd).path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *escaped = NULL;
        struct error ignored;
        char *path = g_str_has_prefix(name, NOTED_TABLE "-") && read_value(source, name, &escaped, &ignored) > 0
                         ? g_uri_unescape_string(escaped, NULL)
                         : NULL;
        if (path)
            g_ptr_array_add(paths, path);
    }
    g_ptr_array_add(paths, NULL);
    return (char **)g_ptr_array_free(paths, false);
}

char *source_dir_id_for(const struct source_dir *source, const char *table) {
    g_autofree char *name = name_for("id", table);
    char *id = NULL;
    struct error ignored;
    return read_value(source, name, &id, &ignored) < 0 ? NULL : id;
}

int source_dir_part(const struct source_dir *source, const char *table, char **id, struct error *err) {
    g_autofree char *name = name_for("id", table);
    g_autofree char *random = g_uuid_string_random();
    TRY(write_value(source, name, random, PUBLISH_REPLACING, err));
    *id = g_steal_pointer(&random);
    return 0;
}

void source_dir_close(struct source_dir *source) {
    io_close(&source->destination_lock);
    io_close(&source->source_lock);
    io_close(&source->state_fd);
    io_close(&source->spool_fd);
    io_close(&source->private_fd);
    io_close(&source->fd);
    stand_in_remove(source);
    g_free(source->path);
    g_free(source->label);
    g_free(source->destination);
    g_free(source->state_directory);
    g_free(source->id);
}
