/* What a kind of store provides. store.h says what each operation means. A back end's store and upload begin with the
 * structs below, and it calls store_count_request for each request that it makes. */
#pragma once

#include "ingest/store/store.h"

#include <stdatomic.h>

struct store {
    const struct store_backend *backend;
    char *location; /* with no `/` at its end */
    atomic_int_least64_t requests;
};

struct upload {
    struct store *store;
};

struct store_backend {
    bool remote;
    /* Returns a zeroed `struct store` within its own; the caller fills that in. */
    int (*open)(const char *location, const struct options *options, struct store **store, struct error *err);
    void (*close)(struct store *store);

    /* -EEXIST, from here or from `finish`, if the key is taken and the upload is `exclusive`. */
    int (*begin)(struct store *store, const char *key, bool exclusive, struct upload **upload, struct error *err);
    int (*write)(struct upload *upload, struct span data, struct error *err);
    int (*finish)(struct upload *upload, struct error *err);
    void (*abort)(struct upload *upload);
    /* Both are NULL where whatever is visible is durable. */
    int (*sync)(struct store *store, struct error *err);
    int (*secure)(struct store *store, const char *key, struct error *err);

    int (*put)(struct store *store, const char *key, struct span data, bool if_absent, struct object_info *info,
               struct error *err);
    int (*get)(struct store *store, const char *key, struct buf *out, struct object_info *info, struct error *err);
    int (*stat)(struct store *store, const char *key, struct object_info *info, struct error *err);
    int (*remove)(struct store *store, const char *key, struct error *err);
    int (*list)(struct store *store, const struct store_listing *listing, struct error *err);
    int (*open_object)(struct store *store, const char *key, int64_t size, struct object **object, struct error *err);
};

static inline void store_count_request(struct store *store) {
    atomic_fetch_add_explicit(&store->requests, 1, memory_order_relaxed);
}

extern const struct store_backend local_backend;
