#include "ingest/store/bucket/bucket.h"

struct http_call bucket_call(struct bucket *bucket, const char *method, const char *key) {
    g_autofree char *name = key ? g_strconcat("/", bucket->prefix, key, NULL) : g_strdup("");
    g_autofree char *path = http_encode_path(name);
    store_count_request(&bucket->store);
    struct http_call call =
        http_call_to(method, g_strconcat(bucket->url, path, NULL), bucket->signer, bucket->patience);
    if (bucket->cloud->is_google && key && method[0] != 'P')
        http_pairs_add(call.headers, "accept-encoding", "gzip");
    const struct options *options = bucket->signer->options;
    call.to_s3 = bucket_is_s3(bucket);
    if (options->requester_pays && bucket_is_s3(bucket))
        http_pairs_add(call.headers, "x-amz-request-payer", "requester");
    if (options->requester_pays && bucket->cloud->is_google)
        http_pairs_add(call.headers, "x-goog-user-project", options->project_id);
    return call;
}

void bucket_require_version(const struct bucket *bucket, struct http_call *call, const char *version) {
    const char *quote = bucket->cloud->quotes_versions ? "\"" : "";
    g_autofree char *value = g_strconcat(quote, version, quote, NULL);
    http_pairs_add(call->headers, bucket->cloud->match_header, value);
}

void bucket_copy_version(const char *text, struct object_info *info) {
    text = !text ? "" : text + (text[0] == '"');
    g_strlcpy(info->version, text, MIN(strcspn(text, "\"") + 1, sizeof info->version));
}

static void describe(const struct bucket *bucket, const struct http_call *call, int64_t size,
                     struct object_info *info) {
    info->size = size;
    info->modified = http_parse_date(http_pairs_find(call->reply_headers, "last-modified"));
    bucket_copy_version(http_pairs_find(call->reply_headers, bucket->cloud->version_header), info);
}

void bucket_settle(struct bucket *bucket) {
    pthread_mutex_lock(&bucket->lock);
    while (bucket->transfers > 0)
        pthread_cond_wait(&bucket->changed, &bucket->lock);
    pthread_mutex_unlock(&bucket->lock);
}

static int sync_uploads(struct store *store, struct error *err) {
    struct bucket *bucket = (struct bucket *)store;
    bucket_settle(bucket);
    pthread_mutex_lock(&bucket->lock);
    int rc = bucket->fault;
    if (rc < 0)
        *err = bucket->fault_error;
    bucket->fault = 0;
    pthread_mutex_unlock(&bucket->lock);
    return rc;
}

int bucket_put(struct bucket *bucket, const char *key, struct span data, bool if_absent, struct object_info *info,
               struct error *err) {
    AUTO_CALL call = bucket_call(bucket, "PUT", key);
    bucket_set_body(bucket, &call, data);
    bucket_ask_for_encryption(bucket, &call);
    http_pairs_add(call.headers, "x-ms-blob-type", bucket->cloud->is_azure ? "BlockBlob" : NULL);
    http_pairs_add(call.headers, bucket->cloud->absent_header, if_absent ? bucket->cloud->absent_value : NULL);
    TRY(http_perform(&call, err));
    describe(bucket, &call, (int64_t)data.len, info);
    return 0;
}

int bucket_delete_version(struct store *store, const char *key, const char *version, struct error *err) {
    struct bucket *bucket = (struct bucket *)store;
    bucket_settle(bucket);
    AUTO_CALL call = bucket_call(bucket, "DELETE", key);
    if (version)
        bucket_require_version(bucket, &call, version);
    int rc = http_perform(&call, err);
    /* Azure answers 412 for a blob that somebody has leased, too. */
    const char *code = http_pairs_find(call.reply_headers, "x-ms-error-code");
    bool replaced = call.status == 412 && (!code || g_str_equal(code, "ConditionNotMet"));
    return rc == -ENOENT ? 0 : replaced ? -ESTALE : rc;
}

static int remove_key(struct store *store, const char *key, struct error *err) {
    return bucket_delete_version(store, key, NULL, err);
}

/* On a store that ignores the condition, two hosts could both win a commit, and one's rows would vanish. */
static int probe(struct bucket *bucket, struct error *err) {
    g_autofree char *unique = g_uuid_string_random(), *key = g_strconcat("_landfs/probe-", unique, NULL);
    struct object_info info;
    TRY(bucket_put(bucket, key, span_of("1"), false, &info, err));
    int rc = bucket_put(bucket, key, span_of("2"), true, &info, err);
    struct error ignored;
    (void)!remove_key(&bucket->store, key, &ignored);
    if (rc == 0)
        return error_set(err, -EOPNOTSUPP,
                         "%s overwrote an object that it was told to create only if absent, so commits to it would "
                         "not be safe; upgrade the store, or use another",
                         bucket->url);
    bucket->probed = rc == -EEXIST;
    return bucket->probed ? 0 : rc;
}

static int put(struct store *store, const char *key, struct span data, bool if_absent, struct object_info *info,
               struct error *err) {
    struct bucket *bucket = (struct bucket *)store;
    if (if_absent && !bucket->probed)
        TRY(probe(bucket, err));
    TRY(sync_uploads(store, err));
    return bucket_put(bucket, key, data, if_absent, info, err);
}

static int get(struct store *store, const char *key, struct buf *out, struct object_info *info, struct error *err) {
    struct bucket *bucket = (struct bucket *)store;
    AUTO_CALL call = bucket_call(bucket, "GET", key);
    TRY(http_perform(&call, err));
    describe(bucket, &call, (int64_t)call.reply.len, info);
    buf_append(out, call.reply.data, call.reply.len);
    return 0;
}

int bucket_stat(struct store *store, const char *key, struct object_info *info, struct error *err) {
    struct bucket *bucket = (struct bucket *)store;
    AUTO_CALL call = bucket_call(bucket, "HEAD", key);
    TRY(http_perform(&call, err));
    const char *length = http_pairs_find(call.reply_headers, "content-length");
    int64_t size;
    if (!length || !g_ascii_string_to_signed(length, 10, 0, G_MAXINT64, &size, NULL))
        return error_set(err, -EIO, "HEAD %s gave no size; a proxy may have dropped Content-Length", call.url);
    describe(bucket, &call, size, info);
    return 0;
}

static void close_bucket(struct store *store) {
    struct bucket *bucket = (struct bucket *)store;
    bucket_settle(bucket);
    signer_free(bucket->signer);
    g_free(bucket->name);
    g_free(bucket->domain);
    g_free(bucket->url);
    g_free(bucket->standard_url);
    g_free(bucket->prefix);
    g_free(bucket);
}

static int open_bucket(const char *location, const struct options *options, struct store **store, struct error *err) {
    struct bucket *bucket = g_new(struct bucket, 1);
    *bucket = (struct bucket){
        .patience = options->store_timeout, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    int rc = bucket_locate(bucket, location, options, err);
    if (rc < 0)
        close_bucket(&bucket->store);
    else
        *store = &bucket->store;
    return rc;
}

const struct store_backend cloud_backend = {
    .remote = true,
    .open = open_bucket,
    .close = close_bucket,
    .begin = bucket_begin,
    .write = bucket_write,
    .finish = bucket_finish,
    .abort = bucket_abort,
    .sync = sync_uploads,
    .put = put,
    .get = get,
    .stat = bucket_stat,
    .remove = remove_key,
    .list = bucket_list,
    .open_object = bucket_open_object,
};
