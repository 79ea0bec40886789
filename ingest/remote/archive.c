/* Clean-up that needs the network.
 *
 * T1. An object is deleted only after its copy is whole in the archive, and only in the version and size that were
 *     loaded.
 * T2. No archived file is replaced. One with the same bytes counts as the copy, so a move can be tried again. */
#include "ingest/remote/buckets.h"

#include "base/io.h"
#include "ingest/load/input_file.h"
#include "ingest/store/bucket/delete.h"

enum { STEP = 8 << 20, MAX_UPLOADS = 3 };

struct original {
    const struct job_input *input;
    const struct load_host *host;
    struct store *source;    /* NULL for a local file */
    struct object_info info; /* of an object */
    struct source_file file;
    struct buf bytes;
    bool unreadable; /* the last error is of the original, not of the archive */
};

static int read_step(struct original *original, int64_t offset, struct span *bytes, struct error *err) {
    int64_t len = MIN(STEP, original->input->size - offset);
    original->host->report_progress(original->host->context, offset);
    struct object_info read;
    int rc = original->source ? bucket_read_range(original->source, original->input->path, offset, len,
                                                  original->info.version, &original->bytes, &read, err)
                              : blob_view(&original->file.blob, offset, len, &original->bytes, bytes, err);
    *bytes = buf_span(&original->bytes);
    original->unreadable = rc < 0;
    return rc;
}

/* -EEXIST unless the object that is there has the original's bytes. */
static int compare(struct original *original, struct store *archive, const char *key, const struct object_info *there,
                   struct error *err) {
    AUTO_BUF archived = {0};
    bool same = there->size == original->input->size;
    for (int64_t offset = 0; same && offset < there->size; offset += STEP) {
        struct span bytes;
        struct object_info info;
        TRY(read_step(original, offset, &bytes, err));
        TRY(bucket_read_range(archive, key, offset, (int64_t)bytes.len, there->version, &archived, &info, err));
        same = span_equal(bytes, buf_span(&archived));
    }
    return same ? 0 : error_set(err, -EEXIST, "%s in the archive has other bytes", key);
}

static int fill(struct original *original, struct upload *upload, struct error *err) {
    for (int64_t offset = 0; offset < original->input->size; offset += STEP) {
        struct span bytes;
        TRY(read_step(original, offset, &bytes, err));
        TRY(upload_write(upload, bytes, err));
    }
    int rc = original->source ? 0 : input_file_close(&original->file, err);
    original->unreadable = rc < 0;
    return rc;
}

static int try_to_copy(struct original *original, struct store *archive, const char *key, struct error *err) {
    struct object_info there;
    int rc = store_stat(archive, key, &there, err);
    if (rc != -ENOENT)
        return rc < 0 ? rc : compare(original, archive, key, &there, err);
    struct upload *upload;
    TRY(bucket_begin_new(archive, key, &upload, err));
    if ((rc = fill(original, upload, err)) < 0) {
        upload_abort(upload);
        return rc;
    }
    TRY(upload_finish(upload, err));
    return store_sync(archive, err);
}

static int copy_to(struct original *original, const struct job *job, struct store *archive, const char *key,
                   struct error *err) {
    int rc = try_to_copy(original, archive, key, err);
    for (int uploads = 1; rc == -EAGAIN && uploads < MAX_UPLOADS; uploads++) {
        io_close(&original->file.fd);
        rc = original->source ? 0 : input_file_open(original->host, job, 0, NULL, &original->file, err);
        original->unreadable = rc < 0;
        if (rc == 0)
            rc = try_to_copy(original, archive, key, err);
    }
    return rc;
}

static int archive_file(struct original *original, const struct job *job, struct store *archive, struct reply *reply,
                        struct arena *memory, struct error *err) {
    const struct job_input *input = original->input;
    const char *key = input->path;
    int rc = bucket_guards_upload(archive, input->size) ? copy_to(original, job, archive, key, err) : -EEXIST;
    if (rc == -EEXIST)
        rc = copy_to(original, job, archive, key = job->spare_name, err);
    if (rc < 0)
        return (rc == -ENOENT || rc == -ESTALE) && !original->unreadable ? -EIO : rc;
    g_autofree char *location = g_strconcat(job->archive, "/", key, NULL);
    reply->message = arena_strdup(memory, location);
    return 0;
}

static int check_unreplaced(struct store *source, const struct job_input *input, struct object_info *info,
                            struct error *err) {
    TRY(store_stat(source, input->path, info, err));
    if (object_stamp(input->path, info->version) != input->stamp || info->modified != input->modified ||
        info->size != input->size)
        return error_set(err, -ESTALE, "it was replaced after it was loaded");
    /* Any other object's size was confirmed by its download. */
    return input->size == 0 ? bucket_check_empty(source, input->path, err) : 0;
}

int buckets_take(struct buckets *buckets, const struct job *job, const struct load_host *host, struct reply *reply,
                 struct arena *memory, struct error *err) {
    const struct job_input *input = job->inputs;
    struct original original = {input, host, buckets->source, .file.fd = -1};
    enum delete_guard guard = GUARD_CONDITION;
    if (!buckets->source) {
        TRY(input_file_open(host, job, 0, NULL, &original.file, err));
    } else {
        TRY(check_unreplaced(buckets->source, input, &original.info, err));
        TRY(delete_choose_guard(buckets->source, input->path, &guard, err));
    }
    int rc = job->archive ? archive_file(&original, job, buckets->archive, reply, memory, err) : 0;
    io_close(&original.file.fd);
    buf_free(&original.bytes);
    if (rc < 0 || !buckets->source)
        return rc;
    /* A copy takes long, and keys that were said to be unique may not be. */
    if (job->archive)
        TRY(check_unreplaced(buckets->source, input, &original.info, err));
    return delete_guarded(buckets->source, input->path, original.info.version, guard, err);
}
