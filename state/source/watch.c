#include "state/source/watch.h"

#include "base/io.h"
#include "base/lock.h"
#include "base/path.h"
#include "state/keeper.h"

#include <poll.h>
#include <stdalign.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
    EVENTS = IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_MOVE | IN_DELETE | IN_EXCL_UNLINK | IN_ONLYDIR,
    /* The kernel reports a close a moment before a lease stops showing the writer. A burst also shares the pause. */
    GATHERING = 4 * G_TIME_SPAN_MILLISECOND,
    WRITES_TOLD_EVERY = 250 * G_TIME_SPAN_MILLISECOND,
    MOST_READS_AT_ONCE = 64,
};
/* truncate(2) is heard as a write that no close follows. */
#define LONGEST_STALL G_TIME_SPAN_HOUR

struct folder {
    int descriptor;
    char *path;
    unsigned walk;        /* the last to add it */
    GHashTable *unclosed; /* name -> when its last write was heard of */
};

struct watch {
    int fd, wake_fd;
    pthread_mutex_t lock; /* guards the rest */
    GHashTable *by_descriptor, *by_path;
    unsigned walk;
    const char *deafness, *deafness_in_walk;

    /* Not yet told. */
    GHashTable *finished, *written; /* paths; the second are in no hurry */
    int64_t written_due;
    GPtrArray *folders;
    GHashTable *moved_files;   /* cookie -> as in `unclosed` */
    GHashTable *moved_folders; /* cookies of those that have not turned up again */
    bool has_gaps;
};

static GHashTable *new_text_set(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void folder_free(void *pointer) {
    struct folder *folder = pointer;
    g_hash_table_unref(folder->unclosed);
    g_free(folder->path);
    g_free(folder);
}

struct watch *watch_new(void) {
    struct watch watch = {.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                          .wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .by_descriptor = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, folder_free),
                          .by_path = g_hash_table_new(g_str_hash, g_str_equal),
                          .finished = new_text_set(),
                          .written = new_text_set(),
                          .folders = g_ptr_array_new_with_free_func(g_free),
                          .moved_files = g_hash_table_new(NULL, NULL),
                          .moved_folders = g_hash_table_new(NULL, NULL)};
    return g_memdup2(&watch, sizeof watch);
}

void watch_free(struct watch *watch) {
    GHashTable *tables[] = {watch->by_path, watch->by_descriptor, watch->finished,
                            watch->written, watch->moved_files,   watch->moved_folders};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_ptr_array_unref(watch->folders);
    io_close(&watch->fd);
    io_close(&watch->wake_fd);
    g_free(watch);
}

static void forget_path(struct watch *watch, const struct folder *folder) {
    if (folder->path && g_hash_table_lookup(watch->by_path, folder->path) == folder)
        g_hash_table_remove(watch->by_path, folder->path);
}

static const char *start_watching(struct watch *watch, int fd, int *descriptor) {
    if (io_is_shared(fd))
        return "its filesystem can be changed from elsewhere, which sends no event";
    if (watch->fd < 0)
        return "inotify cannot be started; raise fs.inotify.max_user_instances";
    if ((*descriptor = inotify_add_watch(watch->fd, io_link_to(fd).path, EVENTS)) >= 0)
        return NULL;
    return errno == ENOSPC ? "it has too many folders for inotify; raise fs.inotify.max_user_watches"
                           : "inotify cannot watch one of its folders";
}

void watch_add(struct watch *watch, int fd, const char *path) {
    int descriptor = -1;
    const char *deafness = start_watching(watch, fd, &descriptor);
    LOCK_UNTIL_RETURN(&watch->lock);
    if (deafness) {
        watch->deafness = watch->deafness_in_walk = deafness;
        return;
    }
    struct folder *folder = g_hash_table_lookup(watch->by_descriptor, &descriptor);
    if (!folder) {
        folder = g_memdup2(&(struct folder){.descriptor = descriptor, .unclosed = new_text_set()}, sizeof *folder);
        g_hash_table_insert(watch->by_descriptor, &folder->descriptor, folder);
    }
    forget_path(watch, folder);
    g_free(folder->path);
    folder->path = g_strdup(path);
    folder->walk = watch->walk;
    g_hash_table_replace(watch->by_path, folder->path, folder);
}

void watch_begin_walk(struct watch *watch) {
    LOCK_UNTIL_RETURN(&watch->lock);
    watch->walk++;
    watch->deafness_in_walk = NULL;
}

void watch_end_walk(struct watch *watch) {
    LOCK_UNTIL_RETURN(&watch->lock);
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, watch->by_descriptor);
    for (void *entry; g_hash_table_iter_next(&entries, NULL, &entry);) {
        const struct folder *folder = entry;
        if (folder->walk == watch->walk)
            continue;
        inotify_rm_watch(watch->fd, folder->descriptor);
        forget_path(watch, folder);
        g_hash_table_iter_remove(&entries);
    }
    watch->deafness = watch->deafness_in_walk;
}

const char *watch_deafness(struct watch *watch) {
    LOCK_UNTIL_RETURN(&watch->lock);
    return watch->deafness;
}

/* A time of 0 says that the file is closed. */
static void set_unclosed(struct folder *folder, const char *name, int64_t when) {
    if (when)
        g_hash_table_replace(folder->unclosed, g_strdup(name), GSIZE_TO_POINTER(when));
    else
        g_hash_table_remove(folder->unclosed, name);
}

static int64_t time_in(GHashTable *times, const void *key) {
    return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(times, key));
}

/* Takes `path`. */
static void tell_later(struct watch *watch, char *path) {
    if (g_hash_table_size(watch->written) == 0)
        watch->written_due = g_get_monotonic_time() + WRITES_TOLD_EVERY;
    g_hash_table_add(watch->written, path);
}

void watch_tell_again(struct watch *watch, const char *path) {
    LOCK_UNTIL_RETURN(&watch->lock);
    tell_later(watch, g_strdup(path));
}

static void note_file(struct watch *watch, struct folder *folder, const struct inotify_event *event) {
    void *cookie = GUINT_TO_POINTER(event->cookie);
    if (event->mask & IN_MOVED_FROM)
        g_hash_table_insert(watch->moved_files, cookie, g_hash_table_lookup(folder->unclosed, event->name));
    if (event->mask & IN_MODIFY)
        set_unclosed(folder, event->name, g_get_real_time());
    else if (event->mask & IN_MOVED_TO)
        set_unclosed(folder, event->name, time_in(watch->moved_files, cookie));
    else if (!(event->mask & IN_ATTRIB))
        set_unclosed(folder, event->name, 0);
    char *path = g_strconcat(folder->path, event->name, NULL);
    if (event->mask & (IN_CREATE | IN_MODIFY)) {
        tell_later(watch, path);
    } else {
        g_hash_table_remove(watch->written, path);
        g_hash_table_add(watch->finished, path);
    }
}

static void note_folder(struct watch *watch, const struct folder *parent, const struct inotify_event *event) {
    if (event->mask & IN_MOVED_FROM)
        g_hash_table_add(watch->moved_folders, GUINT_TO_POINTER(event->cookie));
    if (event->mask & IN_MOVED_TO)
        g_hash_table_remove(watch->moved_folders, GUINT_TO_POINTER(event->cookie));
    if (event->mask & (IN_CREATE | IN_MOVED_TO))
        g_ptr_array_add(watch->folders, g_strconcat(parent->path, event->name, "/", NULL));
}

/* The closes may be among what was lost. A writer that goes on is heard again. */
static void note_overflow(struct watch *watch) {
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, watch->by_descriptor);
    for (void *folder; g_hash_table_iter_next(&entries, NULL, &folder);)
        g_hash_table_remove_all(((struct folder *)folder)->unclosed);
    watch->has_gaps = true;
}

static void note_event(struct watch *watch, const struct inotify_event *event) {
    struct folder *folder = g_hash_table_lookup(watch->by_descriptor, &event->wd);
    if (event->mask & IN_Q_OVERFLOW) {
        note_overflow(watch);
    } else if (folder && event->mask & IN_IGNORED) {
        forget_path(watch, folder);
        g_hash_table_remove(watch->by_descriptor, &event->wd);
    } else if (event->mask & IN_UNMOUNT) {
        watch->has_gaps = true;
    } else if (folder && event->len > 0 && !g_str_equal(event->name, PRIVATE_DIRECTORY)) {
        if (event->mask & IN_ISDIR)
            note_folder(watch, folder, event);
        else
            note_file(watch, folder, event);
    }
}

static bool read_events(struct watch *watch) {
    alignas(struct inotify_event) char events[1 << 15];
    int reads = 0;
    for (ssize_t size; reads < MOST_READS_AT_ONCE && (size = read(watch->fd, events, sizeof events)) > 0; reads++)
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;
            note_event(watch, event);
            at += sizeof *event + event->len;
        }
    return reads > 0;
}

static void move_paths(GHashTable *from, GPtrArray *to) {
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, from);
    for (void *path; g_hash_table_iter_next(&entries, &path, NULL);)
        g_ptr_array_add(to, path);
    g_hash_table_steal_all(from);
}

static struct watch_news take_news(struct watch *watch) {
    LOCK_UNTIL_RETURN(&watch->lock);
    eventfd_read(watch->wake_fd, &(eventfd_t){0});
    read_events(watch);
    struct watch_news news = {g_ptr_array_new_with_free_func(g_free), watch->folders,
                              watch->has_gaps || g_hash_table_size(watch->moved_folders) > 0};
    move_paths(watch->finished, news.files);
    if (g_get_monotonic_time() >= watch->written_due)
        move_paths(watch->written, news.files);
    g_ptr_array_sort(news.files, compare_paths);
    watch->folders = g_ptr_array_new_with_free_func(g_free);
    g_hash_table_remove_all(watch->moved_files);
    g_hash_table_remove_all(watch->moved_folders);
    watch->has_gaps = false;
    return news;
}

static int milliseconds_until_due(struct watch *watch) {
    LOCK_UNTIL_RETURN(&watch->lock);
    if (g_hash_table_size(watch->written) == 0)
        return -1;
    return (int)(MAX(watch->written_due - g_get_monotonic_time(), 0) / G_TIME_SPAN_MILLISECOND);
}

bool watch_next(struct watch *watch, int stop_fd, struct watch_news *news) {
    struct pollfd sources[] = {{stop_fd, POLLIN, 0}, {watch->fd, POLLIN, 0}, {watch->wake_fd, POLLIN, 0}};
    poll(sources, G_N_ELEMENTS(sources), milliseconds_until_due(watch));
    if (sources[0].revents)
        return false;
    g_usleep(GATHERING);
    *news = take_news(watch);
    return true;
}

bool watch_is_unclosed(struct watch *watch, const char *path, const struct file_stat *file) {
    const char *name = path_name(path);
    g_autofree char *folder = g_strndup(path, name - path);
    LOCK_UNTIL_RETURN(&watch->lock);
    /* A listing may have come upon the file before its events were read. */
    if (read_events(watch))
        eventfd_write(watch->wake_fd, 1);
    const struct folder *parent = g_hash_table_lookup(watch->by_path, folder);
    int64_t heard = parent ? time_in(parent->unclosed, name) : 0;
    if (!heard || g_get_real_time() - heard > LONGEST_STALL)
        return false;
    /* Setting the modification time alone is heard as a write too. */
    return file->modified == file->changed || ABS(file->modified - heard) < G_TIME_SPAN_SECOND;
}
