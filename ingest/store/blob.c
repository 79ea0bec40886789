#include "ingest/store/blob.h"

#include "base/io.h"

#include <inttypes.h>

struct blob blob_of_file(int fd, int64_t size, const char *name) {
    return (struct blob){.size = size, .name = name, .fd = fd};
}

struct blob blob_of_memory(struct span bytes, const char *name) {
    static const uint8_t nothing[BUF_PADDING];
    return (struct blob){
        .size = (int64_t)bytes.len, .name = name, .memory = bytes.len ? bytes.data : nothing, .fd = -1};
}

static int check_range(const struct blob *blob, int64_t offset, size_t len, struct error *err) {
    if (offset >= 0 && offset <= blob->size && len <= (uint64_t)(blob->size - offset))
        return 0;
    return error_set(err, ERR_BAD_DATA,
                     "it is damaged: it points to %zu bytes at byte %" PRId64 ", but has only %" PRId64, len, offset,
                     blob->size);
}

int blob_read(const struct blob *blob, int64_t offset, void *out, size_t len, struct error *err) {
    TRY(check_range(blob, offset, len, err));
    if (len == 0)
        return 0;
    if (blob->memory) {
        memcpy(out, blob->memory + offset, len);
        return 0;
    }
    TRY(blob->read ? blob->read(blob->context, offset, out, len, err)
                   : io_read_at(blob->fd, offset, out, len, blob->name, err));
    if (blob->show)
        blob->show(blob->witness, offset, (struct span){out, len});
    return 0;
}

int blob_view(const struct blob *blob, int64_t offset, size_t len, struct buf *scratch, struct span *bytes,
              struct error *err) {
    TRY(check_range(blob, offset, len, err));
    if (blob->memory) {
        *bytes = (struct span){blob->memory + offset, len};
        return 0;
    }
    scratch->len = 0;
    TRY(blob_read(blob, offset, buf_reserve(scratch, len), len, err));
    scratch->len = len;
    *bytes = buf_span(scratch);
    return 0;
}
