/* A store on local disk. It holds no directory open, so one that is removed, replaced or unmounted is seen as it is. */
#include "base/io.h"
#include "base/units.h"
#include "ingest/store/backend.h"
#include "ingest/store/unsynced.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WRITE_BACK_STEP = 1 << 20 };

struct local_store {
    struct store store;
    struct unsynced *unsynced;
};

struct local_upload {
    struct upload upload;
    char *path;
    int fd;
    int64_t written, written_back;
};

struct local_object {
    struct object object;
    char *path;
};

static struct unsynced *unsynced_of(struct store *store) {
    return ((struct local_store *)store)->unsynced;
}

/* Every operation starts here. */
static char *request_path(struct store *store, const char *key) {
    store_count_request(store);
    return g_build_filename(store->location, key, NULL);
}

static void describe(const struct stat *status, struct object_info *info) {
    info->size = status->st_size;
    info->modified = time_of_timespec(status->st_mtim);
    snprintf(info->version, sizeof info->version, "%jx-%" PRIx64 "-%" PRIx64, (uintmax_t)status->st_ino, info->size,
             info->modified);
}

static int describe_open(int fd, const char *path, struct object_info *info, struct error *err) {
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "cannot open %s", path);
    describe(&status, info);
    return 0;
}

static int local_open(const char *location, G_GNUC_UNUSED const struct options *options, struct store **store,
                      G_GNUC_UNUSED struct error *err) {
    struct local_store *local = g_new0(struct local_store, 1);
    local->unsynced = unsynced_new(location);
    *store = &local->store;
    return 0;
}

static void local_close(struct store *store) {
    unsynced_free(unsynced_of(store));
    g_free(store);
}

static int local_begin(struct store *store, const char *key, G_GNUC_UNUSED bool exclusive, struct upload **upload,
                       struct error *err) {
    g_autofree char *path = request_path(store, key);
    int fd = unsynced_create(unsynced_of(store), path, err);
    TRY(fd);
    struct local_upload *local = g_new(struct local_upload, 1);
    *local = (struct local_upload){.upload = {store}, .path = g_steal_pointer(&path), .fd = fd};
    *upload = &local->upload;
    return 0;
}

static int local_write(struct upload *upload, struct span data, struct error *err) {
    struct local_upload *local = (struct local_upload *)upload;
    TRY(io_write_all(local->fd, data, local->path, err));
    local->written += (int64_t)data.len;
    int64_t whole_steps = local->written - local->written % WRITE_BACK_STEP;
    if (whole_steps > local->written_back) {
        (void)sync_file_range(local->fd, local->written_back, whole_steps - local->written_back, SYNC_FILE_RANGE_WRITE);
        local->written_back = whole_steps;
    }
    return 0;
}

static int local_finish(struct upload *upload, struct error *err) {
    g_autofree struct local_upload *local = (struct local_upload *)upload;
    g_autofree char *path = local->path;
    int rc = unsynced_add(unsynced_of(upload->store), local->fd, path, true, err);
    if (rc < 0)
        unlink(path);
    return rc;
}

static void local_abort(struct upload *upload) {
    struct local_upload *local = (struct local_upload *)upload;
    close(local->fd);
    unlink(local->path);
    g_free(local->path);
    g_free(local);
}

static int local_sync(struct store *store, struct error *err) {
    return unsynced_flush(unsynced_of(store), err);
}

/* Only its name can be in doubt: store_put links nothing that is not synced. */
static int local_secure(struct store *store, const char *key, struct error *err) {
    g_autofree char *path = request_path(store, key);
    return sync_name(path, err);
}

/* The content is synced in one flush with the finished uploads, so that a commit waits for the journal only twice. */
static int write_durably(struct store *store, const char *path, struct span data, struct object_info *info,
                         struct error *err) {
    AUTO_FD fd = unsynced_create(unsynced_of(store), path, err);
    TRY(fd);
    TRY(io_write_all(fd, data, path, err));
    TRY(describe_open(fd, path, info, err));
    TRY(unsynced_add(unsynced_of(store), io_steal(&fd), path, false, err));
    return local_sync(store, err);
}

static int local_put(struct store *store, const char *key, struct span data, bool if_absent, struct object_info *info,
                     struct error *err) {
    g_autofree char *path = request_path(store, key);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *temporary = g_strconcat(folder, "/.", unique, ".tmp", NULL);
    int rc = write_durably(store, temporary, data, info, err);
    if (rc == 0 && (if_absent ? link(temporary, path) : rename(temporary, path)) < 0)
        rc = error_errno(err, "cannot create %s", path);
    if (rc < 0 || if_absent)
        unlink(temporary);
    return rc < 0 ? rc : sync_name(path, err);
}

static int local_get(struct store *store, const char *key, struct buf *out, struct object_info *info,
                     struct error *err) {
    g_autofree char *path = request_path(store, key);
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    TRY(describe_open(fd, path, info, err));
    TRY(io_read_at(fd, 0, buf_reserve(out, info->size), info->size, path, err));
    out->len += info->size;
    return 0;
}

static int local_stat(struct store *store, const char *key, struct object_info *info, struct error *err) {
    g_autofree char *path = request_path(store, key);
    struct stat status;
    if (stat(path, &status) < 0)
        return error_errno(err, "cannot find %s", path);
    describe(&status, info);
    return 0;
}

static int local_remove(struct store *store, const char *key, struct error *err) {
    g_autofree char *path = request_path(store, key);
    unsynced_forget(unsynced_of(store), path);
    return unlink(path) < 0 && errno != ENOENT ? error_errno(err, "cannot delete %s", path) : 0;
}

static int list_folder(const char *top, const char *within, const struct store_listing *listing, struct error *err);

static int list_entry(const char *top, const char *within, DIR *folder, const struct dirent *entry,
                      const struct store_listing *listing, struct error *err) {
    g_autofree char *name = g_build_filename(within, entry->d_name, NULL);
    bool wanted = !listing->after || strcmp(name, listing->after) > 0;
    if (!wanted && entry->d_type == DT_REG)
        return 0;
    struct stat status;
    if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : error_errno(err, "cannot list %s/%s", top, name);
    if (S_ISDIR(status.st_mode) && listing->recursive)
        return list_folder(top, name, listing, err);
    if (!wanted || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return 0;
    struct object_info info;
    describe(&status, &info);
    return listing->visit(listing->context, name, S_ISREG(status.st_mode) ? &info : NULL, err);
}

static int list_folder(const char *top, const char *within, const struct store_listing *listing, struct error *err) {
    g_autofree char *path = g_build_filename(top, within, NULL);
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT ? 0 : error_errno(err, "cannot list %s", path);
    int rc = 0;
    while (rc >= 0) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            rc = errno ? error_errno(err, "cannot list %s", path) : 0;
            break;
        }
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            rc = list_entry(top, within, folder, entry, listing, err);
    }
    closedir(folder);
    return rc;
}

static int local_list(struct store *store, const struct store_listing *listing, struct error *err) {
    g_autofree char *top = request_path(store, listing->folder);
    return list_folder(top, "", listing, err);
}

static void local_close_object(struct object *object) {
    close(object->blob.fd);
    g_free(((struct local_object *)object)->path);
    g_free(object);
}

static int local_open_object(struct store *store, const char *key, G_GNUC_UNUSED int64_t size, struct object **object,
                             struct error *err) {
    g_autofree char *path = request_path(store, key);
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    struct object_info info = {0};
    TRY(describe_open(fd, path, &info, err));
    struct local_object *local = g_new(struct local_object, 1);
    local->path = g_steal_pointer(&path);
    local->object = (struct object){blob_of_file(io_steal(&fd), info.size, local->path), local_close_object};
    *object = &local->object;
    return 0;
}

const struct store_backend local_backend = {
    .open = local_open,
    .close = local_close,
    .begin = local_begin,
    .write = local_write,
    .finish = local_finish,
    .abort = local_abort,
    .sync = local_sync,
    .secure = local_secure,
    .put = local_put,
    .get = local_get,
    .stat = local_stat,
    .remove = local_remove,
    .list = local_list,
    .open_object = local_open_object,
};
