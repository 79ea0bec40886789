/* The handlers for the bytes of open files that do not bypass us. Locks are the kernel's own. So is seeking for holes,
 * which finds none: the file underneath has one wherever a mapping's bytes have yet to arrive. */
#include "base/io.h"
#include "base/lock.h"
#include "fs/credentials.h"
#include "fs/request.h"
#include "fs/state_nodes.h"
#include "fs/writing.h"

#include <unistd.h>

static ssize_t read_state(struct zone *zone, struct handle *handle, void *out, size_t size, off_t offset) {
    LOCK_UNTIL_RETURN(&handle->lock);
    TRY(state_node_resume(zone, handle, offset));
    return state_handle_read(handle->state, offset, out, size);
}

static void on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *info) {
    (void)id;
    struct handle *handle = handle_of(request, info);
    if (handle->fd >= 0) {
        struct fuse_bufvec source = FUSE_BUFVEC_INIT(size);
        source.buf[0].flags = FUSE_BUF_IS_FD | FUSE_BUF_FD_SEEK | FUSE_BUF_FD_RETRY;
        source.buf[0].fd = handle->fd;
        source.buf[0].pos = offset;
        fuse_reply_data(request, &source, 0);
        return;
    }
    g_autofree char *bytes = g_malloc(size);
    ssize_t len = handle->record->is_state ? read_state(zone_of(request), handle, bytes, size, offset) : -ESTALE;
    if (len < 0)
        reply_status(request, (int)len);
    else
        fuse_reply_buf(request, bytes, len);
}

/* Recorded at once, since few programs check close(). */
static void note_failure(struct zone *zone, struct handle *handle, const char *what, int rc) {
    g_autofree char *evidence = g_strdup_printf("%s failed: %s", what, g_strerror(-rc));
    writing_accuse(zone, handle, evidence);
}

/* The kernel's idea of the end is behind if the file grew underneath. It lets one append through at a time. */
static off_t find_end(struct handle *handle) {
    struct handle_record *record = handle->record;
    if (record->append_request != request_id()) {
        record->append_offset = lseek(handle->fd, 0, SEEK_END);
        shared_barrier();
        record->append_request = request_id();
        shared_barrier();
    }
    return record->append_offset;
}

static int write_all(int fd, struct span data, off_t offset) {
    for (size_t done = 0; done < data.len;) {
        ssize_t wrote = TEMP_FAILURE_RETRY(pwrite(fd, data.data + done, data.len - done, offset + done));
        if (wrote < 0)
            return -errno;
        done += wrote;
    }
    return 0;
}

static int write_as_caller(fuse_req_t request, struct handle *handle, struct span data, off_t offset, bool is_mapped) {
    TRY(writing_will_change(zone_of(request), handle, offset, &data));
    AUTO_FD own = -1;
    int fd = writing_descriptor(handle, &own);
    TRY(fd);
    /* The kernel writes a mapping's pages in its own name. */
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    TRY(credentials_borrow(is_mapped ? handle->record->user : caller->uid,
                           is_mapped ? handle->record->group : caller->gid));
    int rc = write_all(fd, data, offset);
    credentials_return();
    return rc;
}

/* A short write is an error, never a count: for a mapping's pages the kernel would take it for success. */
static void on_write(fuse_req_t request, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
                     struct fuse_file_info *info) {
    struct zone *zone = zone_of(request);
    struct handle *handle = handle_of(request, info);
    off_t place = info->flags & O_APPEND && !info->writepage ? find_end(handle) : offset;
    int rc = write_as_caller(request, handle, (struct span){(const uint8_t *)bytes, size}, place, info->writepage);
    if (place != offset)
        zone_expire(zone, id);
    if (rc == 0) {
        fuse_reply_write(request, size);
        return;
    }
    note_failure(zone, handle, "a write", rc);
    reply_status(request, rc);
}

static void on_fsync(fuse_req_t request, fuse_ino_t id, int only_data, struct fuse_file_info *info) {
    (void)id;
    struct zone *zone = zone_of(request);
    struct handle *handle = handle_of(request, info);
    int rc = handle->fd >= 0 && (only_data ? fdatasync(handle->fd) : fsync(handle->fd)) < 0 ? -errno : 0;
    if (handle->fd < 0 && handle_is_writable(handle))
        rc = -ESTALE;
    if (rc == 0 && handle->fd >= 0 && zone->keeper)
        keeper_file_synced(zone->keeper, handle->fd);
    if (rc < 0 && handle_is_writable(handle))
        note_failure(zone, handle, "a sync", rc);
    reply_status(request, rc);
}

static int allocate(fuse_req_t request, struct handle *handle, int mode, off_t offset, off_t len) {
    struct stat st;
    if (fstat(handle->fd, &st) < 0)
        return -errno;
    bool erases = mode & ~FALLOC_FL_KEEP_SIZE, grows = !(mode & FALLOC_FL_KEEP_SIZE) && offset + len > st.st_size;
    if (erases || grows)
        TRY(writing_will_change(zone_of(request), handle, erases ? MIN(offset, st.st_size) : st.st_size, NULL));
    AUTO_FD own = -1;
    int fd = writing_descriptor(handle, &own);
    TRY(fd);
    TRY(credentials_borrow(fuse_req_ctx(request)->uid, fuse_req_ctx(request)->gid));
    int rc = fallocate(fd, mode, offset, len) < 0 ? -errno : 0;
    credentials_return();
    return rc;
}

static void on_fallocate(fuse_req_t request, fuse_ino_t id, int mode, off_t offset, off_t len,
                         struct fuse_file_info *info) {
    (void)id;
    reply_status(request, allocate(request, handle_of(request, info), mode, offset, len));
}

void add_data_handlers(struct fuse_lowlevel_ops *handlers) {
    handlers->read = on_read;
    handlers->write = on_write;
    handlers->fsync = on_fsync;
    handlers->fsyncdir = on_fsync;
    handlers->fallocate = on_fallocate;
}
