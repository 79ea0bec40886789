#include "ingest/read/input/temp_buffer.h"

#include "base/io.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MEMORY_LIMIT = 8 << 20, WORTH_A_WRITE = 64 << 10 };
static const char NAME[] = "a temporary file";

int spool_open_file(struct error *err) {
    /* /tmp is often memory. */
    const char *folder = g_getenv("TMPDIR") ? g_getenv("TMPDIR") : "/var/tmp";
    g_autofree char *path = g_build_filename(folder, "landfs-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, "cannot make %s in %s (TMPDIR chooses the folder)", NAME, folder);
    unlink(path);
    return fd;
}

static int spill(struct temp_buffer *buffer, struct error *err) {
    if (!buffer->spilled) {
        TRY(buffer->fd = spool_open_file(err));
        buffer->spilled = true;
    }
    TRY(io_write_all(buffer->fd, buf_span(&buffer->pending), NAME, err));
    buffer->pending.len = 0;
    return 0;
}

int temp_buffer_append(struct temp_buffer *buffer, struct span bytes, struct error *err) {
    if (buffer->pending.len + bytes.len > MEMORY_LIMIT)
        TRY(spill(buffer, err));
    buffer->size += (int64_t)bytes.len;
    if (buffer->spilled && bytes.len >= WORTH_A_WRITE) {
        TRY(spill(buffer, err));
        return io_write_all(buffer->fd, bytes, NAME, err);
    }
    buf_append(&buffer->pending, bytes.data, bytes.len);
    return 0;
}

int temp_buffer_blob(struct temp_buffer *buffer, struct blob *blob, struct error *err) {
    if (!buffer->spilled) {
        *blob = blob_of_memory(buf_span(&buffer->pending), NAME);
        return 0;
    }
    memset(buf_reserve(&buffer->pending, BUF_PADDING), 0, BUF_PADDING);
    buffer->pending.len += BUF_PADDING;
    TRY(spill(buffer, err));
    buf_free(&buffer->pending);
    *blob = blob_of_file(buffer->fd, buffer->size, NAME);
    return 0;
}

int temp_buffer_descriptor(struct temp_buffer *buffer, struct error *err) {
    TRY(spill(buffer, err));
    return buffer->fd;
}

int temp_buffer_map(struct temp_buffer *buffer, struct span *bytes, struct error *err) {
    struct blob blob;
    TRY(temp_buffer_blob(buffer, &blob, err));
    if (buffer->spilled) {
        void *map = mmap(NULL, (size_t)buffer->size + BUF_PADDING, PROT_READ, MAP_SHARED, buffer->fd, 0);
        if (map == MAP_FAILED)
            return error_errno(err, "cannot map %s", NAME);
        buffer->map = map;
    }
    *bytes = (struct span){buffer->spilled ? buffer->map : blob.memory, (size_t)buffer->size};
    return 0;
}

void temp_buffer_clear(struct temp_buffer *buffer) {
    if (buffer->map)
        munmap(buffer->map, (size_t)buffer->size + BUF_PADDING);
    if (buffer->spilled)
        close(buffer->fd);
    buf_free(&buffer->pending);
    *buffer = (struct temp_buffer){0};
}
