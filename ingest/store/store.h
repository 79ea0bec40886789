/* A folder on local disk or a prefix in an object store, behind one interface. Keys are relative, with `/` between
 * their parts. Any number of threads may use one store; an upload or an object is one thread's at a time. */
#pragma once

#include "base/options.h"
#include "ingest/store/blob.h"

struct store;

/* `location` is a path or a URL. Creates nothing. */
MUST_CHECK int store_open(const char *location, const struct options *options, struct store **store, struct error *err);
void store_close(struct store *store);

/* A new object that is written from start to end. Its key must be unique: it may be visible while unfinished. */
struct upload;
MUST_CHECK int upload_begin(struct store *store, const char *key, struct upload **upload, struct error *err);
/* Local disk starts writing back at once, so that the sync at the end has little left to do. */
MUST_CHECK int upload_write(struct upload *upload, struct span data, struct error *err);
/* Frees the upload either way. The object is durable only after the next store_sync. */
MUST_CHECK int upload_finish(struct upload *upload, struct error *err);
/* Frees it and removes what was written. */
void upload_abort(struct upload *upload);
/* Makes every finished upload durable, with its name. */
MUST_CHECK int store_sync(struct store *store, struct error *err);

/* Whole and durable when it returns, or absent. -EEXIST with `if_absent`: the key is another writer's. */
MUST_CHECK int store_put(struct store *store, const char *key, struct span data, bool if_absent, struct error *err);
/* -ENOENT if there is none. */
MUST_CHECK int store_get(struct store *store, const char *key, struct buf *out, struct error *err);
/* A key that is already gone is no error. */
MUST_CHECK int store_delete(struct store *store, const char *key, struct error *err);
