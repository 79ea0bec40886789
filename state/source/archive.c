#include "state/source/archive.h"

#include "base/io.h"
#include "base/path.h"
#include "base/units.h"
#include "state/model/delivery.h"
#include "state/source/spool.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_MODE = 0750 };

int archive_entry_open(struct archive_entry *entry, const char *archive, const char *path, const char *id,
                       struct error *err) {
    const char *name = path_name(path);
    *entry = (struct archive_entry){.fd = -1, .names = {g_strdup(name), name_with_id(name, id)}};
    g_autofree char *folder = g_strndup(path, name - path);
    entry->folder = g_build_filename(archive, folder, NULL);
    entry->fd = io_make_directories(AT_FDCWD, entry->folder, FOLDER_MODE, err);
    if (entry->fd == -ENOTDIR && *folder) {
        /* An archived file has the name that one of its folders needs. */
        g_free(entry->folder);
        entry->folder = g_build_filename(archive, id, folder, NULL);
        entry->fd = io_make_directories(AT_FDCWD, entry->folder, FOLDER_MODE, err);
    }
    return MIN(entry->fd, 0);
}

void archive_entry_close(struct archive_entry *entry) {
    io_close(&entry->fd);
    g_free(entry->folder);
    g_free(entry->names[0]);
    g_free(entry->names[1]);
}

char *archive_entry_location(const struct archive_entry *entry) {
    return g_build_filename(entry->folder, entry->names[entry->chosen], NULL);
}

static int rename_if_absent(int from_directory, const char *from, int to_directory, const char *to) {
    if (renameat2(from_directory, from, to_directory, to, RENAME_NOREPLACE) == 0)
        return 0;
    /* NFS does not know that flag. */
    if (errno != EINVAL || linkat(from_directory, from, to_directory, to, 0) < 0)
        return -errno;
    return unlinkat(from_directory, from, 0) < 0 ? -errno : 0;
}

int archive_move_in(struct archive_entry *entry, int directory, const char *name) {
    entry->chosen = 0;
    int rc = rename_if_absent(directory, name, entry->fd, entry->names[0]);
    return rc == -EEXIST ? rename_if_absent(directory, name, entry->fd, entry->names[entry->chosen = 1]) : rc;
}

static int fill_copy(int from, int to, const struct file_stat *file) {
    struct stat status;
    TRY(copy_file(from, to, file->size, file->modified));
    if (fstat(from, &status) < 0)
        return -errno;
    /* Only root can give a file away, and some filesystems keep no owner or mode: the bytes are what matters. */
    if (fchown(to, status.st_uid, status.st_gid) == 0 || errno == EPERM)
        fchmod(to, status.st_mode & 0777);
    TRY(io_copy_attributes(from, to));
    return futimens(to, (struct timespec[]){status.st_atim, status.st_mtim}) < 0 || fsync(to) < 0 ? -errno : 0;
}

int archive_copy_in(struct archive_entry *entry, int fd, const struct file_stat *file, struct error *err) {
    g_autofree char *temporary = g_strdup_printf(".landfs-%x.tmp", g_str_hash(entry->names[1]));
    unlinkat(entry->fd, temporary, 0);
    AUTO_FD copy = io_open_beneath(entry->fd, temporary, O_WRONLY | O_CREAT | O_EXCL, 0600);
    int rc = copy < 0 ? copy : fill_copy(fd, copy, file);
    if (rc == 0)
        rc = archive_move_in(entry, entry->fd, temporary);
    /* The name with its id can be taken only by this very delivery's copy, from before a crash. */
    if (rc == -EEXIST)
        rc = renameat(entry->fd, temporary, entry->fd, entry->names[1]) < 0 ? -errno : 0;
    if (rc == 0)
        return io_sync(entry->fd, entry->folder, err);
    unlinkat(entry->fd, temporary, 0);
    return error_set(err, rc, "cannot copy it to %s: %s", entry->folder, g_strerror(-rc));
}

bool archive_has_file(struct archive_entry *entry, const struct file_stat *file) {
    struct stat there;
    for (entry->chosen = 1; entry->chosen >= 0; entry->chosen--)
        if (fstatat(entry->fd, entry->names[entry->chosen], &there, AT_SYMLINK_NOFOLLOW) == 0 &&
            there.st_size == file->size && time_of_timespec(there.st_mtim) == file->modified)
            return true;
    return false;
}
