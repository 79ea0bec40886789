#include "base/io.h"
#include "ingest/store/backend.h"
#include "ingest/store/bucket/bucket.h"

int store_open(const char *location, const struct options *options, struct store **store, struct error *err) {
    bool is_remote = is_url(location);
    const struct store_backend *backend = is_remote ? &cloud_backend : &local_backend;
    g_autofree char *tidy = is_remote ? g_strdup(location) : g_canonicalize_filename(location, NULL);
    for (size_t len = strlen(tidy); is_remote && tidy[len - 1] == '/' && !g_str_has_suffix(tidy, "://");)
        tidy[--len] = 0;
    TRY(backend->open(tidy, options, store, err));
    (*store)->backend = backend;
    (*store)->location = g_steal_pointer(&tidy);
    return 0;
}

void store_close(struct store *store) {
    if (!store)
        return;
    char *location = store->location;
    store->backend->close(store);
    g_free(location);
}

const char *store_location(const struct store *store) {
    return store->location;
}

const char *store_standard_location(const struct store *store) {
    return store_is_remote(store) ? ((const struct bucket *)store)->standard_url : store->location;
}

bool store_is_remote(const struct store *store) {
    return store->backend->remote;
}

int64_t store_request_count(const struct store *store) {
    return atomic_load(&store->requests);
}

int upload_begin(struct store *store, const char *key, struct upload **upload, struct error *err) {
    return store->backend->begin(store, key, false, upload, err);
}

int upload_write(struct upload *upload, struct span data, struct error *err) {
    return upload->store->backend->write(upload, data, err);
}

int upload_finish(struct upload *upload, struct error *err) {
    return upload->store->backend->finish(upload, err);
}

void upload_abort(struct upload *upload) {
    if (upload)
        upload->store->backend->abort(upload);
}

int store_stage(struct store *store, const char *key, struct span data, struct error *err) {
    struct upload *upload;
    TRY(store->backend->begin(store, key, true, &upload, err));
    int rc = upload_write(upload, data, err);
    if (rc == 0)
        return upload_finish(upload, err);
    upload_abort(upload);
    return rc;
}

int store_sync(struct store *store, struct error *err) {
    return store->backend->sync ? store->backend->sync(store, err) : 0;
}

int store_secure(struct store *store, const char *key, struct error *err) {
    return store->backend->secure ? store->backend->secure(store, key, err) : 0;
}

int store_put(struct store *store, const char *key, struct span data, bool if_absent, struct error *err) {
    struct object_info info;
    return store->backend->put(store, key, data, if_absent, &info, err);
}

int store_create(struct store *store, const char *key, struct span data, struct object_info *info, struct error *err) {
    return store->backend->put(store, key, data, true, info, err);
}

int store_get(struct store *store, const char *key, struct buf *out, struct error *err) {
    struct object_info info;
    return store_fetch(store, key, out, &info, err);
}

int store_fetch(struct store *store, const char *key, struct buf *out, struct object_info *info, struct error *err) {
    return store->backend->get(store, key, out, info, err);
}

int store_stat(struct store *store, const char *key, struct object_info *info, struct error *err) {
    return store->backend->stat(store, key, info, err);
}

int store_delete(struct store *store, const char *key, struct error *err) {
    return store->backend->remove(store, key, err);
}

int store_list(struct store *store, const struct store_listing *listing, struct error *err) {
    return store->backend->list(store, listing, err);
}

int object_open(struct store *store, const char *key, int64_t size, struct object **object, struct error *err) {
    return store->backend->open_object(store, key, size, object, err);
}

void object_close(struct object *object) {
    if (object)
        object->close(object);
}
