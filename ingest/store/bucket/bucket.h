/* A prefix in an object store, as a store. The three clouds differ only in what a `struct cloud` holds. */
#pragma once

#include "ingest/store/backend.h"
#include "ingest/store/http/signer.h"

#define S3_CHECKSUM_HEADER "x-amz-checksum-crc32"

struct cloud {
    const char *absent_header, *absent_value; /* makes a PUT fail if the key exists */
    const char *version_header;               /* of a reply */
    const char *match_header;                 /* makes a request fail unless the object has that version */
    const char *version_element;              /* of a listing */
    bool quotes_versions;
    bool is_azure; /* blobs, blocks and markers, where the other two speak S3's protocol */
    /* Honours no condition on an upload in parts, and unless asked not to, unpacks an object that was stored with
     * Content-Encoding: gzip. */
    bool is_google;
};

/* Whether a delete heeds its condition. That is taken on trust from the clouds' own stores, and is of no matter with
 * cleanSource.keysAreUnique; S3's look-alikes must show it. */
enum deletes { DELETES_CONDITIONAL, DELETES_UNKNOWN, DELETES_BLIND };

struct bucket {
    struct store store;
    const struct cloud *cloud;
    struct signer *signer;
    char *name, *url;   /* of the bucket */
    char *standard_url; /* of the prefix: see store_standard_location */
    char *domain;       /* of an Azure account, as the location gives it; or NULL */
    char *prefix;       /* empty, or ending in `/` */
    int64_t patience;
    atomic_bool probed;
    enum deletes deletes; /* only clean-up, which is one thread, uses it */

    pthread_mutex_t lock; /* guards the rest, and the state of every upload */
    pthread_cond_t changed;
    size_t transfers; /* under way in the background */
    int fault;        /* of a finished upload, kept for the next sync */
    struct error fault_error;
};

static inline bool bucket_is_s3(const struct bucket *bucket) {
    return !bucket->cloud->is_azure && !bucket->cloud->is_google;
}

extern const struct store_backend cloud_backend;

/* ERR_SETTING for a URL that is no bucket's or may hold a secret. A path passes. */
MUST_CHECK int bucket_check_location(const char *location, struct error *err);
/* Like bucket_check_location, for every option that holds an address. */
MUST_CHECK int bucket_check_options(const struct options *options, struct error *err);
/* Fills in the cloud, signer, names and prefix. */
MUST_CHECK int bucket_locate(struct bucket *bucket, const char *location, const struct options *options,
                             struct error *err);
/* `key` is NULL for the bucket itself. */
struct http_call bucket_call(struct bucket *bucket, const char *method, const char *key);
/* For an object or a part of one, with a checksum that the store verifies. */
void bucket_set_body(const struct bucket *bucket, struct http_call *call, struct span body);
/* For the call that makes an object or starts its parts. */
void bucket_ask_for_encryption(const struct bucket *bucket, struct http_call *call);
/* Makes the call fail, with -EEXIST, unless the object has this version. */
void bucket_require_version(const struct bucket *bucket, struct http_call *call, const char *version);
void bucket_copy_version(const char *text, struct object_info *info);
MUST_CHECK int bucket_put(struct bucket *bucket, const char *key, struct span data, bool if_absent,
                          struct object_info *info, struct error *err);
MUST_CHECK int bucket_stat(struct store *store, const char *key, struct object_info *info, struct error *err);
/* -ESTALE if the key has another version by now, and the store heeds that: see delete.h. */
MUST_CHECK int bucket_delete_version(struct store *store, const char *key, const char *version, struct error *err);
/* Waits for the uploads that are finishing in the background. */
void bucket_settle(struct bucket *bucket);

MUST_CHECK int bucket_list(struct store *store, const struct store_listing *listing, struct error *err);
/* Visits what one reply lists under `prefix`. `*next` is where the following page starts, or NULL; the caller frees it
 * even after a failure. */
MUST_CHECK int bucket_read_page(const struct bucket *bucket, const struct store_listing *listing, const char *prefix,
                                struct span reply, char **next, struct error *err);
MUST_CHECK int bucket_open_object(struct store *store, const char *key, int64_t size, struct object **object,
                                  struct error *err);
/* Replaces `out`, and tells which version it read. -ESTALE unless that is `version`, which may be NULL for any, and has
 * the whole range. */
MUST_CHECK int bucket_read_range(struct store *store, const char *key, int64_t offset, int64_t len, const char *version,
                                 struct buf *out, struct object_info *info, struct error *err);
/* Like bucket_read_range, into a file, of any version. `info->size` is the whole object's, or -1 if the store does not
 * say. */
MUST_CHECK int bucket_save_range(struct store *store, const char *key, int64_t offset, struct http_sink sink,
                                 struct object_info *info, struct error *err);
/* -ESTALE if the object has any bytes. */
MUST_CHECK int bucket_check_empty(struct store *store, const char *key, struct error *err);

MUST_CHECK int bucket_begin(struct store *store, const char *key, bool exclusive, struct upload **upload,
                            struct error *err);
/* Like upload_begin, for a key that another writer may want too: the next sync fails if that one came first, and
 * with -EAGAIN if the two met and a new upload may do better. */
MUST_CHECK int bucket_begin_new(struct store *store, const char *key, struct upload **upload, struct error *err);
/* Whether bucket_begin_new can keep that promise for an object of this size. */
bool bucket_guards_upload(const struct store *store, int64_t size);
MUST_CHECK int bucket_write(struct upload *base, struct span data, struct error *err);
MUST_CHECK int bucket_finish(struct upload *base, struct error *err);
void bucket_abort(struct upload *base);
