#include "state/source/walk.h"

#include "base/path.h"
#include "base/side_jobs.h"
#include "state/model/spool_entry.h"
#include "state/source/source_dir.h"
#include "state/source/watch.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SORTED_AT_ONCE = 65536, FILES_AT_ONCE = 256, WORTH_A_HELPER = 4 * FILES_AT_ONCE };

/* Some entries of a folder, which another thread may look at while the walker takes those before them. */
struct look {
    struct side_job job;
    const struct walk *walk;
    size_t first, count;
    int rc;
    struct found_file entries[FILES_AT_ONCE]; /* the mode is 0 for one that could not be seen */
};

struct walk {
    const struct source_dir *source;
    const struct walker *walker;
    GQueue folders; /* still to be read: each path ends in a slash, but for the root's */
    /* Of the folder that is being read. */
    int directory;
    size_t name_at; /* in each of `paths` */
    GPtrArray *paths;
    struct arena arena;
    int rc;
    struct look looks[WALK_AHEAD + 1];
};

static void look_at_entries(struct side_job *job) {
    struct look *look = (struct look *)job;
    const struct walk *walk = look->walk;
    look->rc = 0;
    for (size_t i = 0; i < look->count; i++) {
        struct found_file *entry = &look->entries[i];
        *entry = (struct found_file){.path = walk->paths->pdata[look->first + i]};
        int rc = stat_in(walk->source, walk->directory, entry->path + walk->name_at, &entry->stat);
        look->rc = rc < 0 && rc != -ENOENT ? rc : look->rc;
    }
}

static struct look *look_from(struct walk *walk, size_t first) {
    return &walk->looks[first / FILES_AT_ONCE % G_N_ELEMENTS(walk->looks)];
}

static void take_entries(struct walk *walk, struct look *look) {
    size_t files = 0;
    for (const struct found_file *entry = look->entries; entry < look->entries + look->count; entry++) {
        if (S_ISDIR(entry->stat.mode))
            g_queue_push_tail(&walk->folders, g_strconcat(entry->path, "/", NULL));
        else if (S_ISREG(entry->stat.mode))
            look->entries[files++] = *entry;
    }
    if (files > 0 && !walk->walker->take(walk->walker->context, look->entries, files))
        walk->rc = -ECANCELED;
    else if (look->rc < 0)
        walk->rc = look->rc;
}

static void look_and_take(void *context) {
    struct walk *walk = context;
    size_t count = walk->paths->len, offered = 0;
    for (size_t next = 0; next < count && walk->rc != -ECANCELED; next += FILES_AT_ONCE) {
        for (; offered < count && offered <= next + WALK_AHEAD * FILES_AT_ONCE; offered += FILES_AT_ONCE) {
            struct look *look = look_from(walk, offered);
            look->walk = walk;
            look->first = offered;
            look->count = MIN(count - offered, FILES_AT_ONCE);
            side_job_offer(&look->job, look_at_entries, false);
        }
        side_job_finish(&look_from(walk, next)->job);
        take_entries(walk, look_from(walk, next));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(walk->looks); i++)
        side_job_cancel(&walk->looks[i].job);
}

static void take_paths(struct walk *walk) {
    g_ptr_array_sort(walk->paths, compare_paths);
    if (walk->paths->len >= WORTH_A_HELPER)
        side_jobs_run_helped(look_and_take, walk);
    else
        look_and_take(walk);
    g_ptr_array_set_size(walk->paths, 0);
    arena_reset(&walk->arena);
}

static int read_entries(struct walk *walk, DIR *stream, const char *folder) {
    walk->directory = dirfd(stream);
    walk->name_at = strlen(folder);
    walk->rc = 0;
    for (bool more = true; more && walk->rc != -ECANCELED;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        more = entry != NULL;
        walk->rc = !more && errno ? -errno : walk->rc;
        if (more && !g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, "..") &&
            !g_str_equal(entry->d_name, PRIVATE_DIRECTORY)) {
            char *path = (char *)arena_bytes(&walk->arena, walk->name_at + strlen(entry->d_name) + 1);
            g_stpcpy(g_stpcpy(path, folder), entry->d_name);
            g_ptr_array_add(walk->paths, path);
        }
        if (!more || walk->paths->len == SORTED_AT_ONCE)
            take_paths(walk);
    }
    return walk->rc;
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
