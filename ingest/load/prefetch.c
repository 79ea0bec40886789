#include "ingest/load/prefetch.h"

#include "base/io.h"
#include "ingest/read/input/temp_buffer.h"
#include "ingest/store/bucket/bucket.h"

enum { CHUNK = 8 << 20, MAX_FETCHERS = 16 };

/* What one request brings. */
struct fetched_range {
    struct fetched_object *copy;
    int64_t offset;
    bool ended;
};

struct fetched_object {
    struct prefetch *fetch;
    const struct job_input *input;
    int64_t start; /* in the file */
    size_t first_chunk;
    int fault;
    char *fault_message;
};

struct prefetch {
    struct store *store;
    int fd;
    size_t copy_count, thread_count;
    struct fetched_object *copies;
    GArray *chunks;
    pthread_t threads[MAX_FETCHERS];

    pthread_mutex_t lock; /* guards the rest, each chunk's `ended` and each copy's fault */
    pthread_cond_t arrived;
    size_t next_chunk;
    int fault; /* one that is no object's, and ends all */
    struct error fault_error;
};

static int stop_listing(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *name,
                        G_GNUC_UNUSED const struct object_info *info, G_GNUC_UNUSED struct error *err) {
    return -ECANCELED;
}

/* An object may be in cold storage, or closed to this user. If the bucket cannot be listed either, it is not at fault.
 */
static int blame_refusal(struct store *store, struct error *err) {
    struct error listing_error;
    int rc = store_list(store, &(struct store_listing){.folder = "", .recursive = true, .visit = stop_listing},
                        &listing_error);
    return rc == 0 || rc == -ECANCELED ? ERR_BAD_DATA : error_set(err, -EIO, "%s", listing_error.message);
}

static int download(struct prefetch *fetch, const struct fetched_range *chunk, struct error *err) {
    const struct job_input *input = chunk->copy->input;
    struct http_sink sink = {fetch->fd, chunk->copy->start + chunk->offset,
                             .room = MIN(CHUNK, input->size - chunk->offset)};
    struct object_info info;
    int rc = bucket_save_range(fetch->store, input->location, chunk->offset, sink, &info, err);
    if (rc == -ENOENT && input->other_location)
        rc = bucket_save_range(fetch->store, input->other_location, chunk->offset, sink, &info, err);
    if (rc == 0 && input->stamp && object_stamp(input->location, info.version) != input->stamp)
        return error_set(err, -ESTALE, "it was replaced while it was read");
    if (rc == 0 && info.size >= 0 && (input->guarded ? info.size < input->size : info.size != input->size))
        return error_set(err, -ESTALE, "it has another size than the one that it was found with");
    return rc == -EACCES ? blame_refusal(fetch->store, err) : rc;
}

static void note_fault(struct prefetch *fetch, struct fetched_object *copy, int rc, const struct error *err) {
    bool is_objects = rc == -ESTALE || rc == -ENOENT || rc == ERR_BAD_DATA;
    if (is_objects && !copy->fault) {
        copy->fault = rc;
        copy->fault_message = g_strdup(err->message);
    } else if (!is_objects && !fetch->fault) {
        fetch->fault = rc;
        fetch->fault_error = *err;
    }
}

static void *run_fetcher(void *context) {
    struct prefetch *fetch = context;
    pthread_mutex_lock(&fetch->lock);
    while (!fetch->fault && fetch->next_chunk < fetch->chunks->len) {
        struct fetched_range *chunk = &g_array_index(fetch->chunks, struct fetched_range, fetch->next_chunk++);
        if (chunk->copy->fault)
            continue;
        pthread_mutex_unlock(&fetch->lock);
        struct error err;
        int rc = download(fetch, chunk, &err);
        pthread_mutex_lock(&fetch->lock);
        chunk->ended = rc == 0;
        if (rc < 0)
            note_fault(fetch, chunk->copy, rc, &err);
        pthread_cond_broadcast(&fetch->arrived);
    }
    pthread_mutex_unlock(&fetch->lock);
    return NULL;
}

static int await_chunk(const struct fetched_object *copy, int64_t number, struct error *err) {
    struct prefetch *fetch = copy->fetch;
    const struct fetched_range *chunk = &g_array_index(fetch->chunks, struct fetched_range, copy->first_chunk + number);
    pthread_mutex_lock(&fetch->lock);
    while (!chunk->ended && !copy->fault && !fetch->fault)
        pthread_cond_wait(&fetch->arrived, &fetch->lock);
    int rc = fetch->fault  ? error_set(err, fetch->fault, "%s", fetch->fault_error.message)
             : copy->fault ? error_set(err, copy->fault, "%s", copy->fault_message)
                           : 0;
    pthread_mutex_unlock(&fetch->lock);
    return rc;
}

static int read_copy(void *context, int64_t offset, void *out, size_t len, struct error *err) {
    const struct fetched_object *copy = context;
    for (int64_t number = offset / CHUNK; number * CHUNK < offset + (int64_t)len; number++)
        TRY(await_chunk(copy, number, err));
    return io_read_at(copy->fetch->fd, copy->start + offset, out, len, "the copy of an object", err);
}

struct blob prefetch_blob(struct prefetch *fetch, size_t input) {
    struct fetched_object *copy = &fetch->copies[input];
    return (struct blob){.size = copy->input->size, .name = "the file", .fd = -1, .read = read_copy, .context = copy};
}

static void lay_out(struct prefetch *fetch, const struct job *job) {
    int64_t start = 0;
    for (size_t i = 0; i < job->input_count; i++) {
        const struct job_input *input = &job->inputs[i];
        int64_t size = input->container ? 0 : input->size; /* a part is no object */
        fetch->copies[i] = (struct fetched_object){fetch, input, start, .first_chunk = fetch->chunks->len};
        for (int64_t offset = 0; offset < size; offset += CHUNK)
            g_array_append_val(fetch->chunks, ((struct fetched_range){&fetch->copies[i], offset, false}));
        start += size;
    }
}

int prefetch_start(struct store *store, const struct job *job, struct prefetch **started, struct error *err) {
    int fd = spool_open_file(err);
    TRY(fd);
    g_autoptr(Fetch) fetch = g_new(struct prefetch, 1);
    *fetch = (struct prefetch){.store = store,
                               .fd = fd,
                               .copy_count = job->input_count,
                               .copies = g_new(struct fetched_object, job->input_count),
                               .chunks = g_array_new(false, false, sizeof(struct fetched_range)),
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .arrived = PTHREAD_COND_INITIALIZER};
    lay_out(fetch, job);
    for (; fetch->thread_count < MIN(fetch->chunks->len, MAX_FETCHERS); fetch->thread_count++)
        if ((errno = pthread_create(&fetch->threads[fetch->thread_count], NULL, run_fetcher, fetch)))
            return error_errno(err, "cannot start a thread");
    *started = g_steal_pointer(&fetch);
    return 0;
}

void prefetch_free(struct prefetch *fetch) {
    if (!fetch)
        return;
    pthread_mutex_lock(&fetch->lock);
    fetch->next_chunk = fetch->chunks->len;
    pthread_mutex_unlock(&fetch->lock);
    for (size_t i = 0; i < fetch->thread_count; i++)
        pthread_join(fetch->threads[i], NULL);
    for (size_t i = 0; i < fetch->copy_count; i++)
        g_free(fetch->copies[i].fault_message);
    io_close(&fetch->fd);
    g_array_unref(fetch->chunks);
    g_free(fetch->copies);
    g_free(fetch);
}
