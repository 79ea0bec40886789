/* A prefix in an object store, as a store. The three clouds differ only in what a `struct cloud` holds. */
#pragma once

#include "ingest/store/backend.h"
#include "ingest/store/cloud/signer.h"

struct cloud {
    const char *absent_header, *absent_value; /* makes a PUT fail if the key exists */
    const char *version_header;               /* of a reply */
    const char *match_header;                 /* makes a request fail unless the object has that version */
    const char *version_element;              /* of a listing */
    bool quotes_versions;
    bool is_azure;  /* blobs, blocks and markers, where the other two speak S3's protocol */
    bool may_unzip; /* unless asked not to, it unpacks an object that was stored with Content-Encoding: gzip */
};

struct bucket {
    struct store store;
    const struct cloud *cloud;
    struct signer *signer;
    char *url;    /* of the bucket */
    char *prefix; /* empty, or ending in `/` */
    int64_t patience;
    atomic_bool probed;

    pthread_mutex_t lock; /* guards the rest, and the state of every upload */
    pthread_cond_t changed;
    size_t transfers; /* under way in the background */
    int fault;        /* of a finished upload, kept for the next sync */
    struct error fault_error;
};

extern const struct store_backend cloud_backend;

/* Fills in the cloud, signer, url and prefix. */
MUST_CHECK int bucket_locate(struct bucket *bucket, const char *location, const struct options *options,
                             struct error *err);
/* `key` is NULL for the bucket itself. */
struct http_call bucket_call(struct bucket *bucket, const char *method, const char *key);
/* Makes the call fail, with -EEXIST, unless the object has this version. */
void bucket_require_version(const struct bucket *bucket, struct http_call *call, const char *version);
void bucket_copy_version(const char *text, struct object_info *info);
MUST_CHECK int bucket_put(struct bucket *bucket, const char *key, struct span data, bool if_absent,
                          struct object_info *info, struct error *err);
MUST_CHECK int bucket_stat(struct store *store, const char *key, struct object_info *info, struct error *err);
/* Waits for the uploads that are finishing in the background. */
void bucket_settle(struct bucket *bucket);

MUST_CHECK int bucket_list(struct store *store, const struct listing *listing, struct error *err);
MUST_CHECK int bucket_open_object(struct store *store, const char *key, int64_t size, struct object **object,
                                  struct error *err);
/* Reads fail with -ESTALE once the key has another version. `version` may be NULL, for any. */
struct object *bucket_open_version(struct store *store, const char *key, int64_t size, const char *version);

MUST_CHECK int bucket_begin(struct store *store, const char *key, bool exclusive, struct upload **upload,
                            struct error *err);
MUST_CHECK int bucket_write(struct upload *upload, struct span data, struct error *err);
MUST_CHECK int bucket_finish(struct upload *upload, struct error *err);
void bucket_abort(struct upload *upload);
