#include "state/source/walk.h"

#include "base/path.h"
#include "state/model/spool_entry.h"
#include "state/source/source_dir.h"
#include "state/source/watch.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SORTED_AT_ONCE = 65536, FILES_AT_ONCE = 256 };

struct walk {
    const struct source_dir *source;
    const struct walker *walker;
    GQueue folders; /* still to be read: each path ends in a slash, but for the root's */
    GPtrArray *paths;
    struct arena arena;
};

static int take_paths(struct walk *walk, int directory, size_t name_at) {
    struct found_file files[FILES_AT_ONCE];
    size_t count = 0;
    int rc = 0;
    g_ptr_array_sort(walk->paths, compare_paths);
    for (size_t i = 0; i < walk->paths->len; i++) {
        struct found_file *file = &files[count];
        file->path = walk->paths->pdata[i];
        int found = stat_in(walk->source, directory, file->path + name_at, &file->stat);
        if (found < 0 && found != -ENOENT)
            rc = found;
        if (found == 0 && S_ISDIR(file->stat.mode))
            g_queue_push_tail(&walk->folders, g_strconcat(file->path, "/", NULL));
        count += found == 0 && S_ISREG(file->stat.mode);
        if (count == FILES_AT_ONCE || (count > 0 && i + 1 == walk->paths->len)) {
            if (!walk->walker->take(walk->walker->context, files, count))
                return -ECANCELED;
            count = 0;
        }
    }
    g_ptr_array_set_size(walk->paths, 0);
    arena_reset(&walk->arena);
    return rc;
}

static int read_entries(struct walk *walk, DIR *stream, const char *folder) {
    size_t folder_length = strlen(folder);
    int rc = 0;
    for (bool more = true; more && rc != -ECANCELED;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        more = entry != NULL;
        rc = !more && errno ? -errno : rc;
        if (more && !g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, "..") &&
            !g_str_equal(entry->d_name, PRIVATE_DIRECTORY)) {
            char *path = (char *)arena_bytes(&walk->arena, folder_length + strlen(entry->d_name) + 1);
            g_stpcpy(g_stpcpy(path, folder), entry->d_name);
            g_ptr_array_add(walk->paths, path);
        }
        int taken = !more || walk->paths->len == SORTED_AT_ONCE ? take_paths(walk, dirfd(stream), folder_length) : 0;
        rc = taken < 0 ? taken : rc;
    }
    return rc;
}

static int read_folder(struct walk *walk, const char *folder) {
    int fd = io_open_beneath(walk->source->fd, folder, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0)
        return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP ? 0 : fd;
    if (walk->walker->watch)
        watch_add(walk->walker->watch, fd, folder);
    DIR *stream = fdopendir(fd);
    if (!stream) {
        io_close(&fd);
        return -errno;
    }
    int rc = read_entries(walk, stream, folder);
    closedir(stream);
    return rc;
}

int walk_directory(const struct source_dir *source, const char *top, const struct walker *walker, struct error *err) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    struct walk walk = {.source = source, .walker = walker, .paths = paths};
    int result = 0;
    g_queue_push_tail(&walk.folders, g_strdup(top));
    while (result != -ECANCELED && !g_queue_is_empty(&walk.folders)) {
        g_autofree char *folder = g_queue_pop_head(&walk.folders);
        int rc = read_folder(&walk, folder);
        if (rc == -ECANCELED)
            result = error_set(err, rc, "the listing was stopped");
        else if (rc < 0 && result == 0 && !g_str_equal(folder, "lost+found/") &&
                 walker->is_wanted(walker->context, folder))
            result = error_set(err, rc, "cannot list the folder %s: %s; make it readable, or `ignore` it",
                               *folder ? folder : ".", g_strerror(-rc));
    }
    g_queue_clear_full(&walk.folders, g_free);
    arena_free(&walk.arena);
    return result;
}
