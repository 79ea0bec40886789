#include "ingest/read/spool.h"

#include "base/io.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MEMORY_LIMIT = 8 << 20 };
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

static int spill(struct spool *spool, struct error *err) {
    if (!spool->spilled) {
        TRY(spool->fd = spool_open_file(err));
        spool->spilled = true;
    }
    TRY(io_write_all(spool->fd, buf_span(&spool->pending), NAME, err));
    spool->pending.len = 0;
    return 0;
}

int spool_append(struct spool *spool, struct span bytes, struct error *err) {
    if (spool->pending.len + bytes.len > MEMORY_LIMIT)
        TRY(spill(spool, err));
    buf_append(&spool->pending, bytes.data, bytes.len);
    spool->size += (int64_t)bytes.len;
    return 0;
}

int spool_blob(struct spool *spool, struct blob *blob, struct error *err) {
    if (!spool->spilled) {
        *blob = blob_of_memory(buf_span(&spool->pending), NAME);
        return 0;
    }
    memset(buf_reserve(&spool->pending, BUF_PADDING), 0, BUF_PADDING);
    spool->pending.len += BUF_PADDING;
    TRY(spill(spool, err));
    buf_free(&spool->pending);
    *blob = blob_of_file(spool->fd, spool->size, NAME);
    return 0;
}

int spool_descriptor(struct spool *spool, struct error *err) {
    TRY(spill(spool, err));
    return spool->fd;
}

int spool_map(struct spool *spool, struct span *bytes, struct error *err) {
    struct blob blob;
    TRY(spool_blob(spool, &blob, err));
    if (spool->spilled) {
        void *map = mmap(NULL, (size_t)spool->size + BUF_PADDING, PROT_READ, MAP_SHARED, spool->fd, 0);
        if (map == MAP_FAILED)
            return error_errno(err, "cannot map %s", NAME);
        spool->map = map;
    }
    *bytes = (struct span){spool->spilled ? spool->map : blob.memory, (size_t)spool->size};
    return 0;
}

void spool_clear(struct spool *spool) {
    if (spool->map)
        munmap(spool->map, (size_t)spool->size + BUF_PADDING);
    if (spool->spilled)
        close(spool->fd);
    buf_free(&spool->pending);
    *spool = (struct spool){0};
}
