#include "ingest/confinement.h"

#include "base/path.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Landlock's second and third versions added these. */
#define ACCESS_REFER (UINT64_C(1) << 13)
#define ACCESS_TRUNCATE (UINT64_C(1) << 14)
/* Access to devices, which no rule grants. */
#define ACCESS_DEVICES (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK)
#define ACCESS_WRITING                                                                                \
    (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE | \
     LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK |       \
     LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SYM)

enum { TABLE_FOLDER_MODE = 0770, PRIVATE_FOLDER_MODE = 0700 };

typedef bool folder_test(const struct stat *folder, const struct confinement *confinement);

/* Whether the test holds for the place or for a folder above it, as far as they exist. */
static bool any_on_the_way(const char *place, folder_test *test, const struct confinement *confinement) {
    g_autofree char *path = path_resolve(place, NULL, NULL);
    for (;;) {
        struct stat status;
        if (stat(path, &status) == 0 && test(&status, confinement))
            return true;
        char *slash = strrchr(path, '/');
        if (g_str_equal(path, "/"))
            return false;
        slash[slash == path] = 0;
    }
}

static bool is_another_users(const struct stat *folder, G_GNUC_UNUSED const struct confinement *confinement) {
    return folder->st_uid != 0;
}

static bool root_may(const struct stat *folder, mode_t owners_bits) {
    mode_t bits = folder->st_uid == 0 ? owners_bits : folder->st_gid == getegid() ? owners_bits >> 3 : owners_bits >> 6;
    return (folder->st_mode & bits) == bits;
}

static bool bars_root(const struct stat *folder, G_GNUC_UNUSED const struct confinement *confinement) {
    return !root_may(folder, S_IRUSR | S_IXUSR);
}

/* Whether root needs its power over permissions there. What others may write in can hold folders of theirs. */
static bool must_pass_permissions(const struct confinement *confinement, const char *place, bool is_written) {
    struct stat own;
    if (geteuid() != 0 || !any_on_the_way(place, is_another_users, confinement))
        return false;
    bool is_roots = stat(place, &own) < 0 ? !is_written : own.st_uid == 0 && !(own.st_mode & (S_IWGRP | S_IWOTH));
    return !is_roots || any_on_the_way(place, bars_root, confinement);
}

/* By identity, since Landlock's rule stays with a folder that is deleted, replaced or mounted over. */
static bool is_granted(const struct stat *folder, const struct confinement *confinement) {
    struct stat granted;
    for (guint i = 0; i < confinement->granted->len; i++)
        if (fstat(g_array_index(confinement->granted, int, i), &granted) == 0 && granted.st_dev == folder->st_dev &&
            granted.st_ino == folder->st_ino)
            return true;
    return false;
}

/* With no way back: an executed program gets no capability either, even as root. */
static int drop_capabilities(bool passes_permissions, struct error *err) {
    uint32_t kept = passes_permissions ? CAP_TO_MASK(CAP_DAC_OVERRIDE) : 0;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) < 0)
        return error_errno(err, "cannot read the worker's capabilities");
    /* Only a process with CAP_SETPCAP may do this, and no_new_privs keeps any other from using its bounding set. */
    for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
        if (!passes_permissions || capability != CAP_DAC_OVERRIDE)
            prctl(PR_CAPBSET_DROP, capability);
    kept &= sets[0].permitted;
    memset(sets, 0, sizeof sets);
    sets[0].effective = sets[0].permitted = kept;
    if (syscall(SYS_capset, &header, sets) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(err, "cannot give up the worker's capabilities (confineWorker=false keeps them)");
    return 0;
}

/* A place that does not exist, or is out of this user's reach, needs no rule. */
static int grant(struct confinement *confinement, int ruleset, const char *path, uint64_t access, struct error *err) {
    struct landlock_path_beneath_attr rule = {access, open(path, O_PATH | O_CLOEXEC)};
    struct stat status;
    if (rule.parent_fd < 0)
        return 0;
    int fd = rule.parent_fd;
    g_array_append_val(confinement->granted, fd);
    if (fstat(fd, &status) == 0 && !S_ISDIR(status.st_mode))
        rule.allowed_access &= LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE;
    return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0
               ? error_errno(err, "cannot let the worker write in %s", path)
               : 0;
}

static int restrict_writing(struct confinement *confinement, long version, char *const *places, struct error *err) {
    uint64_t access = ACCESS_WRITING | (version >= 2 ? ACCESS_REFER : 0) | (version >= 3 ? ACCESS_TRUNCATE : 0);
    struct landlock_ruleset_attr handled = {.handled_access_fs = access | ACCESS_DEVICES};
    AUTO_FD ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0)
        return error_errno(err, "cannot confine the worker");
    confinement->granted = g_array_new(false, false, sizeof(int));
    /* So that `mktemp` in a `decode` command finds the folder. */
    g_setenv("TMPDIR", "/var/tmp", false);
    TRY(grant(confinement, ruleset, g_getenv("TMPDIR"), access, err));
    TRY(grant(confinement, ruleset, "/dev/null", access, err));
    for (char *const *folder = confinement->folders; *folder; folder++) {
        /* gpg makes its folder at its first use, which it could not do from here on. */
        if (g_str_has_suffix(*folder, "/.gnupg"))
            mkdir(*folder, PRIVATE_FOLDER_MODE);
        TRY(grant(confinement, ruleset, *folder, access, err));
    }
    /* A table may be a link that leads out of its folder. */
    for (; *places; places++)
        TRY(grant(confinement, ruleset, *places, access, err));
    return syscall(SYS_landlock_restrict_self, ruleset, 0) < 0 ? error_errno(err, "cannot confine the worker") : 0;
}

/* Landlock can only grant what exists. */
static int make_folder_for(const struct confinement *confinement, const char *place, struct error *err) {
    char *const *folder = confinement->folders;
    while (*folder && !path_is_within(place, *folder))
        folder++;
    const char *made = *folder ? *folder : place;
    AUTO_FD fd = access(made, F_OK) == 0 ? -1 : io_make_directories(AT_FDCWD, made, TABLE_FOLDER_MODE, err);
    return access(made, F_OK) == 0 ? 0 : fd;
}

static int admit_to_landlock(struct confinement *confinement, const struct job *job, char *const *places,
                             struct error *err) {
    for (char *const *place = places; confinement->granted && *place; place++)
        if ((job->kind == JOB_LOAD || access(*place, F_OK) == 0) && !any_on_the_way(*place, is_granted, confinement))
            return error_set(err, ERR_OTHER_WORKER, "this worker may not write in %s", *place);
    /* A sync reads only its table, and must not make the folder of one that is missing. */
    if (confinement->granted || job->kind == JOB_SYNC)
        return 0;
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 1)
        return 0;
    for (char *const *place = places; job->kind == JOB_LOAD && *place; place++)
        TRY(make_folder_for(confinement, *place, err));
    int rc = restrict_writing(confinement, version, places, err);
    if (rc < 0)
        confinement_free(confinement);
    return rc;
}

int confinement_admit(struct confinement *confinement, const struct job *job, const char *bad_records_path,
                      struct error *err) {
    if (!confinement->folders || job->kind == JOB_COMMIT || job->kind == JOB_DISCARD)
        return 0;
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
    const char *written[] = {job->table, bad_records_path};
    bool must_pass = false;
    for (size_t i = 0; i < G_N_ELEMENTS(written); i++) {
        if (!written[i] || is_url(written[i]))
            continue;
        g_ptr_array_add(places, g_canonicalize_filename(written[i], NULL));
        /* Making the folder is often all that it needs the power for. A failure shows when the load writes. */
        if (!confinement->has_begun && job->kind == JOB_LOAD && must_pass_permissions(confinement, written[i], true)) {
            int made = io_make_directories(AT_FDCWD, written[i], TABLE_FOLDER_MODE, err);
            if (made >= 0)
                close(made);
        }
        must_pass |= must_pass_permissions(confinement, written[i], job->kind == JOB_LOAD);
    }
    g_ptr_array_add(places, NULL);
    if (!confinement->has_begun) {
        TRY(drop_capabilities(must_pass, err));
        confinement->has_begun = true;
        confinement->passes_permissions = must_pass;
    }
    if (must_pass && !confinement->passes_permissions)
        return error_set(err, ERR_OTHER_WORKER, "this worker may not write in another user's folder");
    return admit_to_landlock(confinement, job, (char *const *)places->pdata, err);
}

void confinement_free(struct confinement *confinement) {
    for (guint i = 0; confinement->granted && i < confinement->granted->len; i++)
        close(g_array_index(confinement->granted, int, i));
    g_clear_pointer(&confinement->granted, g_array_unref);
}
