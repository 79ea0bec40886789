/* An object as a blob. Readers ask for small ranges, and a request is dear, so each one reads ahead: further and
 * further while the reading is in order. */
#include "ingest/store/bucket/bucket.h"

#include <inttypes.h>

enum { WINDOWS = 3, FIRST_READ_AHEAD = 256 << 10, LONGEST_READ_AHEAD = 8 << 20 };

struct window {
    int64_t offset;
    struct buf bytes;
    uint64_t used; /* when it was last */
};

struct download {
    struct object object;
    struct store *store;
    char *key, *version;
    pthread_mutex_t lock; /* guards the rest */
    struct window windows[WINDOWS];
    uint64_t clock;
};

static int64_t window_end(const struct window *window) {
    return window->offset + (int64_t)window->bytes.len;
}

static int get_range(const struct bucket *bucket, struct http_call *call, int64_t offset, int64_t len,
                     struct object_info *info, struct error *err) {
    g_autofree char *range = g_strdup_printf("bytes=%" PRId64 "-%" PRId64, offset, offset + len - 1);
    http_pairs_add(call->headers, "range", range);
    int rc = http_perform(call, err);
    int64_t received = call->sink ? call->sink->received : (int64_t)call->reply.len;
    if (call->status == 412 || call->status == 416 || (rc == 0 && received < len))
        return error_set(err, -ESTALE, "%s was replaced while it was read", call->url);
    TRY(rc);
    if (received != len || (call->status != 206 && offset > 0))
        return error_set(err, -EIO, "%s: asked for %s, and got %" PRId64 " bytes", call->url, range, received);
    const char *extent = http_pairs_find(call->reply_headers, "content-range");
    const char *slash = extent ? strchr(extent, '/') : NULL;
    if (!slash || !g_ascii_string_to_signed(slash + 1, 10, 0, G_MAXINT64, &info->size, NULL))
        info->size = call->status == 206 ? -1 : received;
    bucket_copy_version(http_pairs_find(call->reply_headers, bucket->cloud->version_header), info);
    return 0;
}

int bucket_check_empty(struct store *store, const char *key, struct error *err) {
    AUTO_CALL call = bucket_call((struct bucket *)store, "GET", key);
    http_pairs_add(call.headers, "range", "bytes=0-0");
    int rc = http_perform(&call, err);
    if (rc == 0 && call.reply.len > 0)
        return error_set(err, -ESTALE, "%s has content, though it was said to be empty", call.url);
    return call.status == 416 ? 0 : rc;
}

int bucket_read_range(struct store *store, const char *key, int64_t offset, int64_t len, const char *version,
                      struct buf *out, struct object_info *info, struct error *err) {
    struct bucket *bucket = (struct bucket *)store;
    AUTO_CALL call = bucket_call(bucket, "GET", key);
    if (version)
        bucket_require_version(bucket, &call, version);
    call.reply = *out;
    *out = (struct buf){0};
    call.reply.len = 0;
    buf_reserve(&call.reply, len);
    TRY(get_range(bucket, &call, offset, len, info, err));
    *out = call.reply;
    call.reply = (struct buf){0};
    return 0;
}

int bucket_save_range(struct store *store, const char *key, int64_t offset, struct http_sink sink,
                      struct object_info *info, struct error *err) {
    struct bucket *bucket = (struct bucket *)store;
    AUTO_CALL call = bucket_call(bucket, "GET", key);
    call.sink = &sink;
    int rc = get_range(bucket, &call, offset, sink.room, info, err);
    errno = sink.error;
    return sink.error ? error_errno(err, "cannot keep a copy of %s (TMPDIR chooses the folder)", call.url) : rc;
}

static int fill(struct download *download, struct window *window, int64_t offset, int64_t len, struct error *err) {
    struct object_info info;
    window->offset = offset;
    return bucket_read_range(download->store, download->key, offset, len, download->version, &window->bytes, &info,
                             err);
}

static int window_at(struct download *download, int64_t offset, size_t wanted, struct window **found,
                     struct error *err) {
    struct window *oldest = download->windows, *before = NULL;
    for (struct window *window = download->windows; window < download->windows + WINDOWS; window++) {
        if (window->offset <= offset && offset < window_end(window)) {
            *found = window;
            return 0;
        }
        before = window->bytes.len && window_end(window) == offset ? window : before;
        oldest = window->used < oldest->used ? window : oldest;
    }
    size_t ahead = CLAMP(before ? 4 * before->bytes.len : 0, FIRST_READ_AHEAD, LONGEST_READ_AHEAD);
    int64_t size = download->object.blob.size, len = MIN((int64_t)MAX(ahead, MIN(wanted, LONGEST_READ_AHEAD)), size);
    *found = before ? before : oldest;
    /* Near the end, read ahead backwards: that is where a footer is, and a small object comes whole. */
    return fill(download, *found, before ? offset : MIN(offset, size - len), before ? MIN(len, size - offset) : len,
                err);
}

static int read_range(void *context, int64_t offset, void *out, size_t len, struct error *err) {
    struct download *download = context;
    int rc = 0;
    pthread_mutex_lock(&download->lock);
    for (size_t done = 0, step; done < len; done += step) {
        struct window *window;
        int64_t at = offset + (int64_t)done;
        if ((rc = window_at(download, at, len - done, &window, err)) < 0)
            break;
        window->used = ++download->clock;
        step = MIN(len - done, (size_t)(window_end(window) - at));
        memcpy((uint8_t *)out + done, window->bytes.data + (at - window->offset), step);
    }
    pthread_mutex_unlock(&download->lock);
    return rc;
}

static void close_download(struct object *object) {
    struct download *download = (struct download *)object;
    for (size_t i = 0; i < WINDOWS; i++)
        buf_free(&download->windows[i].bytes);
    g_free(download->key);
    g_free(download->version);
    g_free(download);
}

int bucket_open_object(struct store *store, const char *key, int64_t size, struct object **object, struct error *err) {
    struct object_info info = {.size = size};
    if (size < 0)
        TRY(bucket_stat(store, key, &info, err));
    struct download *download = g_new(struct download, 1);
    *download = (struct download){.store = store,
                                  .key = g_strdup(key),
                                  .version = *info.version ? g_strdup(info.version) : NULL,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    download->object = (struct object){
        .blob = {.size = info.size, .name = download->key, .fd = -1, .read = read_range, .context = download},
        .close = close_download};
    *object = &download->object;
    return 0;
}
