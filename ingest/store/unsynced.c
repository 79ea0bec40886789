/* U1. A file stays open from its last write to its sync, so that no write-back error goes unseen.
 * U2. A flush covers the name of every folder from the root down to a new file, unless this process has synced it:
 *     whoever made a folder may have died before that.
 * U3. A flush that was forced early and failed also fails the next one that is asked for: it covered others' files. */
#include "ingest/store/unsynced.h"

#include "base/io.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

/* Closed to others; the umask says what the group may do. */
enum { FOLDER_MODE = 0770, FILE_MODE = 0660 };
enum { MAX_OPEN_FILES = 128, MAX_KNOWN_FOLDERS = 4096 };

struct unsynced {
    char *root;
    pthread_mutex_t flushing; /* held through a flush, so that a second one cannot overtake it; taken before `lock` */
    pthread_mutex_t lock;     /* guards the three sets; never held across a sync */
    GHashTable *files;        /* path to descriptor */
    GHashTable *changed;      /* folders with a new name in them */
    GHashTable *known;        /* folders whose own name is durable, or will be after a flush */
    int early_code;
    struct error early_error;
};

static void close_descriptor(void *fd) {
    close(GPOINTER_TO_INT(fd));
}

static GHashTable *new_set(GDestroyNotify free_value) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

struct unsynced *unsynced_new(const char *root) {
    struct unsynced *unsynced = g_new(struct unsynced, 1);
    *unsynced = (struct unsynced){
        .root = g_strdup(root),
        .flushing = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .files = new_set(close_descriptor),
        .changed = new_set(NULL),
        .known = new_set(NULL),
    };
    return unsynced;
}

void unsynced_free(struct unsynced *unsynced) {
    g_hash_table_destroy(unsynced->files);
    g_hash_table_destroy(unsynced->changed);
    g_hash_table_destroy(unsynced->known);
    g_free(unsynced->root);
    g_free(unsynced);
}

static int make_folder(struct unsynced *unsynced, const char *folder, struct error *err) {
    g_autofree char *parent = g_path_get_dirname(folder);
    int made = mkdir(folder, FOLDER_MODE);
    if (made < 0 && errno == ENOENT && !g_str_equal(parent, folder)) {
        TRY(make_folder(unsynced, parent, err));
        made = mkdir(folder, FOLDER_MODE);
    }
    if (made < 0 && errno != EEXIST)
        return error_errno(err, "cannot make the directory %s", folder);
    g_hash_table_add(unsynced->changed, g_steal_pointer(&parent));
    return 0;
}

int unsynced_create(struct unsynced *unsynced, const char *path, struct error *err) {
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    int fd = open(path, flags, FILE_MODE);
    if (fd < 0 && errno == ENOENT) {
        g_autofree char *folder = g_path_get_dirname(path);
        pthread_mutex_lock(&unsynced->lock);
        int rc = make_folder(unsynced, folder, err);
        pthread_mutex_unlock(&unsynced->lock);
        TRY(rc);
        fd = open(path, flags, FILE_MODE);
    }
    return fd < 0 ? error_errno(err, "cannot create %s", path) : fd;
}

static void note_folders(struct unsynced *unsynced, const char *path) {
    if (g_hash_table_size(unsynced->known) > MAX_KNOWN_FOLDERS)
        g_hash_table_remove_all(unsynced->known);
    char *folder = g_path_get_dirname(path);
    while (strlen(folder) >= strlen(unsynced->root) && !g_hash_table_contains(unsynced->known, folder)) {
        g_hash_table_add(unsynced->known, folder);
        folder = g_path_get_dirname(folder);
        g_hash_table_add(unsynced->changed, g_strdup(folder));
    }
    g_free(folder);
}

static int sync_folder(const char *folder, struct error *err) {
    AUTO_FD fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "cannot open the directory %s", folder) : io_sync(fd, folder, err);
}

int sync_name(const char *path, struct error *err) {
    g_autofree char *folder = g_path_get_dirname(path);
    return sync_folder(folder, err);
}

static int sync_files(GHashTable *files, struct error *err) {
    GHashTableIter each;
    void *path, *fd;
    /* With all the data written first, the first fsync commits the journal for every file. */
    for (g_hash_table_iter_init(&each, files); g_hash_table_iter_next(&each, &path, &fd);)
        if (sync_file_range(GPOINTER_TO_INT(fd), 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE) < 0 && errno != ENOSYS)
            return error_errno(err, "cannot write %s", (char *)path);
    for (g_hash_table_iter_init(&each, files); g_hash_table_iter_next(&each, &path, &fd);) {
        TRY(io_sync(GPOINTER_TO_INT(fd), path, err));
        struct stat status;
        if (fstat(GPOINTER_TO_INT(fd), &status) == 0 && status.st_nlink == 0)
            return error_set(err, -ENOENT,
                             "%s was deleted before it could be committed; is a vacuum keeping too little?",
                             (char *)path);
    }
    return 0;
}

static int sync_folders(const struct unsynced *unsynced, GHashTable *folders, struct error *err) {
    GHashTableIter each;
    void *folder;
    for (g_hash_table_iter_init(&each, folders); g_hash_table_iter_next(&each, &folder, NULL);) {
        int rc = sync_folder(folder, err);
        /* A folder above the root may be open only for passing through; then nothing in it is ours. */
        if (rc < 0 && !(rc == -EACCES && strlen(folder) < strlen(unsynced->root)))
            return rc;
    }
    return 0;
}

/* With `flushing` held. What is added meanwhile is left to the next flush. */
static int flush(struct unsynced *unsynced, struct error *err) {
    pthread_mutex_lock(&unsynced->lock);
    g_autoptr(GHashTable) files = unsynced->files;
    g_autoptr(GHashTable) folders = unsynced->changed;
    unsynced->files = new_set(close_descriptor);
    unsynced->changed = new_set(NULL);
    pthread_mutex_unlock(&unsynced->lock);
    int rc = sync_files(files, err);
    if (rc == 0)
        rc = sync_folders(unsynced, folders, err);
    if (rc == 0)
        return 0;
    pthread_mutex_lock(&unsynced->lock);
    GHashTableIter each;
    g_hash_table_iter_init(&each, folders);
    for (void *folder; rc != -ENOENT && g_hash_table_iter_next(&each, &folder, NULL);)
        g_hash_table_add(unsynced->changed, g_strdup(folder));
    g_hash_table_remove_all(unsynced->known);
    pthread_mutex_unlock(&unsynced->lock);
    return rc;
}

int unsynced_add(struct unsynced *unsynced, int fd, const char *path, bool with_name, struct error *err) {
    (void)sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    pthread_mutex_lock(&unsynced->lock);
    g_hash_table_insert(unsynced->files, g_strdup(path), GINT_TO_POINTER(fd));
    if (with_name)
        g_hash_table_add(unsynced->changed, g_path_get_dirname(path));
    note_folders(unsynced, path);
    bool full = g_hash_table_size(unsynced->files) >= MAX_OPEN_FILES;
    pthread_mutex_unlock(&unsynced->lock);
    if (!full)
        return 0;
    pthread_mutex_lock(&unsynced->flushing);
    int rc = flush(unsynced, err);
    if (rc < 0) {
        unsynced->early_code = rc;
        unsynced->early_error = *err;
    }
    pthread_mutex_unlock(&unsynced->flushing);
    return rc;
}

/* It waits for a flush, which would take the file's deletion for a vacuum's. */
void unsynced_forget(struct unsynced *unsynced, const char *path) {
    pthread_mutex_lock(&unsynced->flushing);
    pthread_mutex_lock(&unsynced->lock);
    g_hash_table_remove(unsynced->files, path);
    pthread_mutex_unlock(&unsynced->lock);
    pthread_mutex_unlock(&unsynced->flushing);
}

int unsynced_flush(struct unsynced *unsynced, struct error *err) {
    pthread_mutex_lock(&unsynced->flushing);
    int rc = flush(unsynced, err);
    if (unsynced->early_code < 0) {
        rc = unsynced->early_code;
        *err = unsynced->early_error;
        unsynced->early_code = 0;
    }
    pthread_mutex_unlock(&unsynced->flushing);
    return rc;
}
