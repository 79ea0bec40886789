#include "ingest/store/backend.h"

struct memory_upload {
    struct upload upload;
    struct buf *out;
};

static int memory_write(struct upload *upload, struct span data, G_GNUC_UNUSED struct error *err) {
    buf_append(((struct memory_upload *)upload)->out, data.data, data.len);
    return 0;
}

static void memory_abort(struct upload *upload) {
    g_free(upload);
}

static int memory_finish(struct upload *upload, G_GNUC_UNUSED struct error *err) {
    g_free(upload);
    return 0;
}

struct upload *upload_to_memory(struct buf *out) {
    static const struct store_backend backend = {.write = memory_write, .finish = memory_finish, .abort = memory_abort};
    static struct store nowhere = {.backend = &backend};
    struct memory_upload *memory = g_new(struct memory_upload, 1);
    *memory = (struct memory_upload){{&nowhere}, out};
    return &memory->upload;
}
