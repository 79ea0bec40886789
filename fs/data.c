/* The handlers for the bytes of open files. Locks are the kernel's own. So is seeking for holes, which finds none: the
 * file underneath has one wherever cached bytes have yet to arrive. */
#include "base/io.h"
#include "base/lock.h"
#include "fs/handle.h"

#include <fcntl.h>
#include <unistd.h>

static ssize_t read_state(struct handle *handle, void *out, size_t size, off_t offset) {
    LOCK_UNTIL_RETURN(&handle->lock);
    return state_handle_read(handle->state, offset, out, size);
}

static void on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *info) {
    (void)id;
    struct handle *handle = handle_of(info);
    if (!handle->state) {
        struct fuse_bufvec source = FUSE_BUFVEC_INIT(size);
        source.buf[0].flags = FUSE_BUF_IS_FD | FUSE_BUF_FD_SEEK | FUSE_BUF_FD_RETRY;
        source.buf[0].fd = handle->fd;
        source.buf[0].pos = offset;
        fuse_reply_data(request, &source, 0);
        return;
    }
    g_autofree char *bytes = g_malloc(size);
    ssize_t len = read_state(handle, bytes, size, offset);
    if (len < 0)
        reply_status(request, (int)len);
    else
        fuse_reply_buf(request, bytes, len);
}

static int sync_file(struct zone *zone, const struct handle *handle, bool only_data) {
    if ((only_data ? fdatasync(handle->fd) : fsync(handle->fd)) < 0)
        return -errno;
    keeper_file_synced(zone->keeper, handle->fd);
    return 0;
}

static int write_all(struct zone *zone, struct handle *handle, struct span data, off_t offset) {
    TRY(keeper_file_write(zone->keeper, handle->file, handle->fd, offset, data));
    handle_will_change(zone, handle);
    for (size_t done = 0; done < data.len;) {
        ssize_t wrote = TEMP_FAILURE_RETRY(pwrite(handle->fd, data.data + done, data.len - done, offset + done));
        if (wrote < 0)
            return -errno;
        done += wrote;
    }
    return handle->synchronous ? sync_file(zone, handle, false) : 0;
}

/* Recorded at once: the kernel sends no FLUSH after a failed cached write, and few programs check close(). */
static void note_failure(struct zone *zone, struct handle *handle, const char *what, int rc) {
    g_autofree char *evidence = g_strdup_printf("%s failed: %s", what, g_strerror(-rc));
    keeper_file_suspect(zone->keeper, handle->file, evidence);
}

/* A short write is an error, never a count: the kernel would take it for success. */
static void on_write(fuse_req_t request, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
                     struct fuse_file_info *info) {
    struct zone *zone = zone_of(request);
    struct handle *handle = handle_of(info);
    int rc = write_all(zone, handle, (struct span){(const uint8_t *)bytes, size}, offset);
    if (rc == 0 || info->writepage)
        nodes_wrote(zone->nodes, id, offset + size, !info->writepage);
    if (rc == 0) {
        fuse_reply_write(request, size);
        return;
    }
    note_failure(zone, handle, "a write", rc);
    reply_status(request, rc);
}

static void on_fsync(fuse_req_t request, fuse_ino_t id, int only_data, struct fuse_file_info *info) {
    (void)id;
    struct handle *handle = handle_of(info);
    int rc = handle->fd < 0 ? 0 : sync_file(zone_of(request), handle, only_data);
    if (rc < 0 && handle->file)
        note_failure(zone_of(request), handle, "a sync", rc);
    reply_status(request, rc);
}

static int allocate(struct zone *zone, struct handle *handle, int mode, off_t offset, off_t len) {
    struct stat st;
    if (fstat(handle->fd, &st) < 0)
        return -errno;
    bool erases = mode & ~FALLOC_FL_KEEP_SIZE, grows = !(mode & FALLOC_FL_KEEP_SIZE) && offset + len > st.st_size;
    if (erases || grows) {
        TRY(keeper_file_change(zone->keeper, handle->file, handle->fd, erases ? MIN(offset, st.st_size) : st.st_size));
        handle_will_change(zone, handle);
    }
    if (fallocate(handle->fd, mode, offset, len) < 0)
        return -errno;
    if (grows)
        nodes_wrote(zone->nodes, handle->node, offset + len, false);
    return 0;
}

static void on_fallocate(fuse_req_t request, fuse_ino_t id, int mode, off_t offset, off_t len,
                         struct fuse_file_info *info) {
    (void)id;
    reply_status(request, allocate(zone_of(request), handle_of(info), mode, offset, len));
}

void add_data_handlers(struct fuse_lowlevel_ops *handlers) {
    handlers->read = on_read;
    handlers->write = on_write;
    handlers->fsync = on_fsync;
    handlers->fsyncdir = on_fsync;
    handlers->fallocate = on_fallocate;
}
