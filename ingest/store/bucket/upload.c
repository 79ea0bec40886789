/* Uploads go out in the background while their writer goes on encoding: a small one as a single PUT when it is
 * finished, a large one in parts as they fill. A failure after `finish` is kept for the store's next sync. */
#include "ingest/store/bucket/bucket.h"
#include "ingest/store/http/xml.h"

enum { PART_SIZE = 8 << 20, PARTS_PER_DOUBLING = 1000, MAX_TRANSFERS = 4 };

struct bucket_upload {
    struct upload upload;
    char *key;
    bool exclusive; /* one PUT, whose result the writer waits for */
    bool only_new;
    struct buf pending;
    char *id; /* of an S3 multipart upload */
    /* Under the bucket's lock. */
    GPtrArray *receipts; /* char *: for each part that has arrived, its XML for the call that completes them */
    size_t parts_under_way;
    int fault;
    struct error fault_error;
};

struct transfer {
    struct bucket_upload *upload;
    struct buf bytes;
    guint number; /* from 1; 0 for the whole object */
    bool is_last;
};

static struct bucket *bucket_of(const struct bucket_upload *upload) {
    return (struct bucket *)upload->upload.store;
}

static void upload_free(struct bucket_upload *upload) {
    g_ptr_array_unref(upload->receipts);
    buf_free(&upload->pending);
    g_free(upload->id);
    g_free(upload->key);
    g_free(upload);
}

static int start_multipart(struct bucket_upload *upload, struct error *err) {
    AUTO_CALL call = bucket_call(bucket_of(upload), "POST", upload->key);
    http_pairs_add(call.query, "uploads", "");
    const struct bucket *bucket = bucket_of(upload);
    bucket_ask_for_encryption(bucket, &call);
    if (bucket_is_s3(bucket) && bucket->signer->options->store_checksum == CHECKSUM_CRC)
        http_pairs_add(call.headers, "x-amz-checksum-algorithm", "CRC32");
    call.reply_element = "UploadId";
    TRY(http_perform(&call, err));
    upload->id = xml_find(buf_span(&call.reply), "UploadId");
    return 0;
}

static int send_part(const struct transfer *transfer, char **receipt, struct error *err) {
    const struct bucket_upload *upload = transfer->upload;
    AUTO_CALL call = bucket_call(bucket_of(upload), "PUT", upload->key);
    bucket_set_body(bucket_of(upload), &call, buf_span(&transfer->bytes));
    /* Eight digits are valid base64 too, as a block id must be. */
    g_autofree char *number = g_strdup_printf(upload->id ? "%u" : "%08u", transfer->number);
    http_pairs_add(call.query, upload->id ? "partNumber" : "blockid", number);
    http_pairs_add(call.query, upload->id ? "uploadId" : "comp", upload->id ? upload->id : "block");
    TRY(http_perform(&call, err));
    const char *etag = http_pairs_find(call.reply_headers, "etag");
    if (upload->id && !etag)
        return error_set(err, -EIO, "%s took a part without giving its ETag", call.url);
    /* A store that knows no checksums does not repeat one, and may refuse the element. */
    const char *crc = http_pairs_find(call.reply_headers, S3_CHECKSUM_HEADER);
    g_autofree char *proof = crc ? g_markup_printf_escaped("<ChecksumCRC32>%s</ChecksumCRC32>", crc) : g_strdup("");
    g_autofree char *tag = g_markup_escape_text(etag ? etag : "", -1);
    *receipt = upload->id
                   ? g_strdup_printf("<Part><PartNumber>%s</PartNumber><ETag>%s</ETag>%s</Part>", number, tag, proof)
                   : g_strdup_printf("<Latest>%s</Latest>", number);
    return 0;
}

static int complete(const struct bucket_upload *upload, struct error *err) {
    const char *root = upload->id ? "CompleteMultipartUpload" : "BlockList";
    AUTO_BUF parts = {0};
    buf_printf(&parts, "<%s>", root);
    for (guint i = 0; i < upload->receipts->len; i++)
        buf_append_text(&parts, upload->receipts->pdata[i]);
    buf_printf(&parts, "</%s>", root);
    AUTO_CALL call = bucket_call(bucket_of(upload), upload->id ? "POST" : "PUT", upload->key);
    http_pairs_add(call.query, upload->id ? "uploadId" : "comp", upload->id ? upload->id : "blocklist");
    call.body = buf_span(&parts);
    const struct cloud *cloud = bucket_of(upload)->cloud;
    http_pairs_add(call.headers, cloud->absent_header,
                   upload->only_new && !cloud->is_google ? cloud->absent_value : NULL);
    call.reply_element = upload->id ? "Bucket" : NULL; /* stores differ on the name of the root */
    call.conflict_is_final = upload->id != NULL;
    int rc = http_perform(&call, err);
    if (call.status == 409 && upload->id)
        return -EAGAIN; /* S3 has given up these parts */
    /* An earlier try may have completed it. If the key is this upload's alone, its being there is proof. */
    struct object_info info;
    return rc == -ENOENT && !upload->only_new ? bucket_stat(upload->upload.store, upload->key, &info, err) : rc;
}

/* Parts that are left behind are billed. Azure drops them by itself. */
static void abandon_parts(const struct bucket_upload *upload) {
    if (!upload->id)
        return;
    AUTO_CALL call = bucket_call(bucket_of(upload), "DELETE", upload->key);
    http_pairs_add(call.query, "uploadId", upload->id);
    struct error ignored;
    (void)!http_perform(&call, &ignored);
}

static int wait_for_parts(struct bucket_upload *upload, struct error *err) {
    struct bucket *bucket = bucket_of(upload);
    pthread_mutex_lock(&bucket->lock);
    while (upload->parts_under_way > 0)
        pthread_cond_wait(&bucket->changed, &bucket->lock);
    pthread_mutex_unlock(&bucket->lock);
    if (upload->fault < 0)
        *err = upload->fault_error;
    return upload->fault;
}

static void keep_first_fault(int *fault, struct error *fault_error, int rc, const struct error *err) {
    if (rc < 0 && *fault == 0) {
        *fault = rc == -EEXIST || rc == -ENOENT ? -EIO : rc; /* whoever syncs would take these for its own key's */
        *fault_error = *err;
    }
}

static int run_part(const struct transfer *transfer, struct error *err) {
    struct bucket_upload *upload = transfer->upload;
    struct bucket *bucket = bucket_of(upload);
    char *receipt = NULL;
    int rc = send_part(transfer, &receipt, err);
    pthread_mutex_lock(&bucket->lock);
    upload->receipts->pdata[transfer->number - 1] = receipt;
    keep_first_fault(&upload->fault, &upload->fault_error, rc, err);
    upload->parts_under_way--;
    pthread_cond_broadcast(&bucket->changed);
    pthread_mutex_unlock(&bucket->lock);
    if (!transfer->is_last)
        return 0;
    if ((rc = wait_for_parts(upload, err)) < 0 || (rc = complete(upload, err)) < 0)
        abandon_parts(upload);
    return rc;
}

static void *run_transfer(void *context) {
    g_autofree struct transfer *transfer = context;
    struct bucket *bucket = bucket_of(transfer->upload);
    struct error err;
    struct object_info info;
    int rc = transfer->number ? run_part(transfer, &err)
                              : bucket_put(bucket, transfer->upload->key, buf_span(&transfer->bytes),
                                           transfer->upload->only_new, &info, &err);
    buf_free(&transfer->bytes);
    if (transfer->is_last)
        upload_free(transfer->upload);
    pthread_mutex_lock(&bucket->lock);
    keep_first_fault(&bucket->fault, &bucket->fault_error, rc, &err);
    bucket->transfers--;
    pthread_cond_broadcast(&bucket->changed);
    pthread_mutex_unlock(&bucket->lock);
    return NULL;
}

/* The last transfer takes the upload with it. */
static void start_transfer(struct bucket_upload *upload, bool is_last) {
    struct bucket *bucket = bucket_of(upload);
    struct transfer *transfer = g_new(struct transfer, 1);
    *transfer = (struct transfer){.upload = upload, .bytes = upload->pending, .is_last = is_last};
    upload->pending = (struct buf){0};
    pthread_mutex_lock(&bucket->lock);
    while (bucket->transfers >= MAX_TRANSFERS)
        pthread_cond_wait(&bucket->changed, &bucket->lock);
    bucket->transfers++;
    if (!is_last || upload->receipts->len > 0) {
        g_ptr_array_add(upload->receipts, NULL);
        transfer->number = upload->receipts->len;
        upload->parts_under_way++;
    }
    pthread_mutex_unlock(&bucket->lock);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_transfer, transfer) == 0)
        pthread_detach(thread);
    else
        run_transfer(transfer);
}

int bucket_begin(struct store *store, const char *key, bool exclusive, struct upload **upload, struct error *err) {
    (void)err;
    struct bucket_upload *made = g_new(struct bucket_upload, 1);
    *made = (struct bucket_upload){.upload = {store},
                                   .key = g_strdup(key),
                                   .exclusive = exclusive,
                                   .receipts = g_ptr_array_new_with_free_func(g_free)};
    *upload = &made->upload;
    return 0;
}

int bucket_begin_new(struct store *store, const char *key, struct upload **upload, struct error *err) {
    TRY(bucket_begin(store, key, false, upload, err));
    ((struct bucket_upload *)*upload)->only_new = true;
    return 0;
}

bool bucket_guards_upload(const struct store *store, int64_t size) {
    return size <= PART_SIZE || !((const struct bucket *)store)->cloud->is_google;
}

int bucket_write(struct upload *base, struct span data, struct error *err) {
    struct bucket_upload *upload = (struct bucket_upload *)base;
    /* GCS honours no condition on an upload in parts. Parts grow, since there may be only 10,000. */
    size_t part_size = (size_t)PART_SIZE << (upload->receipts->len / PARTS_PER_DOUBLING);
    if (!upload->exclusive && data.len > 0 && upload->pending.len >= part_size) {
        if (upload->receipts->len == 0 && !bucket_of(upload)->cloud->is_azure)
            TRY(start_multipart(upload, err));
        start_transfer(upload, false);
    }
    buf_append(&upload->pending, data.data, data.len);
    return 0;
}

/* A PUT that was sent again may have met its own first try. */
static int finish_exclusive(const struct bucket_upload *upload, struct error *err) {
    struct object_info info;
    int rc = bucket_put(bucket_of(upload), upload->key, buf_span(&upload->pending), true, &info, err);
    if (rc != -EEXIST)
        return rc;
    AUTO_BUF found = {0};
    struct error unread;
    bool is_ours = store_get(upload->upload.store, upload->key, &found, &unread) == 0 &&
                   span_equal(buf_span(&found), buf_span(&upload->pending));
    return is_ours ? 0 : rc;
}

int bucket_finish(struct upload *base, struct error *err) {
    struct bucket_upload *upload = (struct bucket_upload *)base;
    if (!upload->exclusive) {
        start_transfer(upload, true);
        return 0;
    }
    int rc = finish_exclusive(upload, err);
    upload_free(upload);
    return rc;
}

void bucket_abort(struct upload *base) {
    struct bucket_upload *upload = (struct bucket_upload *)base;
    struct error ignored;
    (void)!wait_for_parts(upload, &ignored);
    abandon_parts(upload);
    upload_free(upload);
}
