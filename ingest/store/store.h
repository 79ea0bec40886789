/* A folder on local disk or a prefix in an object store, behind one interface. Keys are relative, with `/` between
 * their parts. Any number of threads may use one store; an upload or an object is one thread's at a time.
 * There are no renames and no directories here, and each call is about one request. */
#pragma once

#include "base/options.h"
#include "ingest/store/blob.h"

struct store;

/* `location` is a path or a URL. Creates nothing. */
MUST_CHECK int store_open(const char *location, const struct options *options, struct store **store, struct error *err);
void store_close(struct store *store);
const char *store_location(const struct store *store);
/* The location as catalogs and other engines spell it: a path, or a URL of the scheme s3, gs, abfss or abfs. */
const char *store_standard_location(const struct store *store);
/* Whether a request costs a round trip. */
bool store_is_remote(const struct store *store);
/* How many requests it has made. */
int64_t store_request_count(const struct store *store);

struct object_info {
    int64_t size, modified;
    char version[128]; /* differs whenever the key has been written again */
};

/* A new object that is written from start to end. Its key must be unique: it may be visible while unfinished. */
struct upload;
MUST_CHECK int upload_begin(struct store *store, const char *key, struct upload **upload, struct error *err);
/* Local disk starts writing back at once, so that the sync at the end has little left to do. */
MUST_CHECK int upload_write(struct upload *upload, struct span data, struct error *err);
/* Frees the upload either way. The object is durable only after the next store_sync. */
MUST_CHECK int upload_finish(struct upload *upload, struct error *err);
/* Frees it and removes what was written. */
void upload_abort(struct upload *upload);
/* One that belongs to no store and appends to `out`: for what must appear at once, through store_put. */
struct upload *upload_to_memory(struct buf *out);
/* A whole upload at once, to a key that may be taken: -EEXIST if it is. */
MUST_CHECK int store_stage(struct store *store, const char *key, struct span data, struct error *err);
/* Makes every finished upload durable, with its name. After a failure none of them can be relied on. */
MUST_CHECK int store_sync(struct store *store, struct error *err);
/* Makes an object durable that is visible, but whose writer may have died before it was. */
MUST_CHECK int store_secure(struct store *store, const char *key, struct error *err);

/* Whole and durable when it returns, or absent; every finished upload is durable before the key appears.
 * -EEXIST with `if_absent`: the key was taken, though perhaps by an earlier try of this very request. */
MUST_CHECK int store_put(struct store *store, const char *key, struct span data, bool if_absent, struct error *err);
/* Like store_put, with `if_absent`. Of the object that it made, only `info->version` is sure to be filled. */
MUST_CHECK int store_create(struct store *store, const char *key, struct span data, struct object_info *info,
                            struct error *err);
/* Appends the object to `out`. -ENOENT if there is none. */
MUST_CHECK int store_get(struct store *store, const char *key, struct buf *out, struct error *err);
/* Like store_get, and describes what it read. */
MUST_CHECK int store_fetch(struct store *store, const char *key, struct buf *out, struct object_info *info,
                           struct error *err);
/* -ENOENT if there is none. */
MUST_CHECK int store_stat(struct store *store, const char *key, struct object_info *info, struct error *err);
/* A key that is already gone is no error. */
MUST_CHECK int store_delete(struct store *store, const char *key, struct error *err);

struct store_listing {
    const char *folder; /* "" for the top; no `/` at its end. One that does not exist is empty */
    const char *after;  /* only names that sort after this one; or NULL */
    bool recursive;
    /* `name` is relative to the folder. Unless `recursive`, a folder within it comes with a NULL `info`. */
    int (*visit)(void *context, const char *name, const struct object_info *info, struct error *err);
    void *context;
};
/* Entries come in no particular order, and changes made meanwhile may or may not show. */
MUST_CHECK int store_list(struct store *store, const struct store_listing *listing, struct error *err);

/* An object that is open for reading. */
struct object {
    struct blob blob;
    void (*close)(struct object *object);
};
/* `size` saves a request where it is known, and is otherwise -1. -ENOENT, now or at a read, if there is none. */
MUST_CHECK int object_open(struct store *store, const char *key, int64_t size, struct object **object,
                           struct error *err);
void object_close(struct object *object);
typedef struct object Object;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Object, object_close)
