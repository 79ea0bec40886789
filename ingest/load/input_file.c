#include "ingest/load/input_file.h"

#include "base/filesystem_tag.h"
#include "base/io.h"
#include "base/units.h"
#include "ingest/load/prefetch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_IN_MEMORY = 256 << 10,
    SECTOR_SIZE = 512,
    MAX_SYNCED_SINGLY = 16, /* more are quicker to sync with their whole filesystem */
    READ_FLAGS = O_RDONLY | O_NONBLOCK | O_CLOEXEC,
};

static int changed(struct error *err) {
    return error_set(err, -ESTALE, "it changed while it was read");
}

static bool held_still(const struct job_input *input, int fd) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    if (input->guarded || input->growing)
        return status.st_size >= input->size;
    return status.st_size == input->size && time_of_timespec(status.st_mtim) == input->modified && !io_has_writer(fd);
}

static bool is_input(int source, int fd, const struct job_input *input) {
    struct statx status;
    uint64_t tag;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_INO | STATX_BTIME | STATX_MNT_ID, &status) < 0 ||
        !S_ISREG(status.stx_mode))
        return false;
    int64_t born = time_of_timespec((struct timespec){status.stx_btime.tv_sec, status.stx_btime.tv_nsec});
    return (input->born <= 0 || born == input->born) &&
           (status.stx_ino == input->inode ||
            (filesystem_tag(source, fd, "", &status, &tag) == 0 && (status.stx_ino ^ tag) == input->inode));
}

static int open_input(const struct load_host *host, const struct job *job, size_t number, struct error *err) {
    const struct job_input *input = &job->inputs[number];
    if (host->source == AT_FDCWD) {
        int fd = open(input->location, READ_FLAGS);
        return fd < 0 ? error_errno(err, "cannot open the file") : fd;
    }
    int fd = input->location ? io_open_beneath(host->source, input->location, READ_FLAGS, 0) : -1;
    if (fd >= 0 && is_input(host->source, fd, input))
        return fd;
    io_close(&fd);
    return host->ask_for_input(host->context, number, err);
}

static bool ends_in_hole(const struct source_file *file) {
    off_t last = file->input->size - 1;
    return file->fd >= 0 && lseek(file->fd, last, SEEK_HOLE) == last;
}

/* Most gzip files end in a NUL or two, but a hole is whole sectors. */
static bool may_end_in_hole(struct span bytes) {
    size_t at = bytes.len;
    while (at > 0 && bytes.data[at - 1] == 0)
        if (--at % SECTOR_SIZE == 0)
            return true;
    return false;
}

int input_file_open(const struct load_host *host, const struct job *job, size_t number, struct buf *memory,
                    struct source_file *file, struct error *err) {
    const struct job_input *input = &job->inputs[number];
    *file = (struct source_file){.input = input, .fd = -1};
    if (strlen(input->path) >= PATH_MAX)
        return error_set(err, ERR_BAD_DATA,
                         "its path is longer than %d bytes, which few programs can open; move it to "
                         "a shorter one",
                         PATH_MAX - 1);
    if (!host->fetch)
        TRY(file->fd = open_input(host, job, number, err));
    file->blob = host->fetch ? prefetch_blob(host->fetch, number) : blob_of_file(file->fd, input->size, "the file");
    if (!memory || input->size > LARGEST_IN_MEMORY) {
        file->ends_in_hole = ends_in_hole(file);
        return 0;
    }
    struct span bytes = {0};
    int rc = blob_view(&file->blob, 0, input->size, memory, &bytes, err);
    file->ends_in_hole = may_end_in_hole(bytes) && ends_in_hole(file);
    TRY(input_file_close(file, err));
    file->blob = blob_of_memory(bytes, file->blob.name);
    return rc;
}

int input_file_close(struct source_file *file, struct error *err) {
    bool still = file->fd < 0 || held_still(file->input, file->fd);
    io_close(&file->fd);
    return still ? 0 : changed(err);
}

/* A filesystem that cannot be written, or has nothing to sync, says so with these. */
static int check_synced(int rc, struct error *err) {
    return rc < 0 && errno != EINVAL && errno != EROFS ? error_errno(err, "cannot sync the source files") : 0;
}

/* 1 if it is not there to be synced by name. */
static int sync_path(int source, const char *path, struct error *err) {
    AUTO_FD fd = io_open_beneath(source, path, READ_FLAGS, 0);
    return fd < 0 ? 1 : check_synced(fsync(fd), err);
}

static int sync_singly(int source, const struct job *job, struct error *err) {
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < job->input_count; i++) {
        if (!job->inputs[i].location)
            return 1;
        g_autofree char *folder = g_path_get_dirname(job->inputs[i].location);
        rc = sync_path(source, job->inputs[i].location, err);
        if (rc == 0)
            rc = sync_path(source, folder, err);
    }
    return rc;
}

/* Another filesystem may be mounted on any folder of the source. */
static int sync_filesystems(int source, const struct job *job, struct error *err) {
    g_autoptr(GHashTable) folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) devices = g_hash_table_new(NULL, NULL);
    g_hash_table_add(folders, g_strdup("."));
    for (size_t i = 0; i < job->input_count; i++)
        if (job->inputs[i].location)
            g_hash_table_add(folders, g_path_get_dirname(job->inputs[i].location));
    GHashTableIter each;
    g_hash_table_iter_init(&each, folders);
    for (void *folder; g_hash_table_iter_next(&each, &folder, NULL);) {
        AUTO_FD fd = io_open_beneath(source, folder, READ_FLAGS, 0);
        struct stat status;
        if (fd < 0 && g_str_equal(folder, "."))
            TRY(check_synced(syncfs(source), err));
        else if (fd >= 0 && fstat(fd, &status) == 0 && g_hash_table_add(devices, GSIZE_TO_POINTER(status.st_dev)))
            TRY(check_synced(syncfs(fd), err));
    }
    return 0;
}

int input_file_sync(const struct load_host *host, const struct job *job, struct error *err) {
    if (host->fetch || job->input_count == 0)
        return 0;
    int rc = job->input_count <= MAX_SYNCED_SINGLY ? sync_singly(host->source, job, err) : 1;
    return rc <= 0 ? rc : sync_filesystems(host->source, job, err);
}
