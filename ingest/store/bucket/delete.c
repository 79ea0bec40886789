/* D1. A version that is not the loaded one is never destroyed. Where a delete may be wrong it only leaves a marker,
 *     and the marker is taken off again if another version proves to be under it.
 * D2. No version is deleted by its id: an older one would come back in its place, and load over the newer. */
#include "ingest/store/bucket/delete.h"

#include "ingest/store/http/xml.h"

void history_clear(struct object_history *history) {
    g_free(history->key);
    g_clear_pointer(&history->markers, g_ptr_array_unref);
    g_free(history->id);
}

static int take_element(void *context, const char *element, const char *text, G_GNUC_UNUSED struct error *err) {
    struct object_history *history = context;
    if (history->has_version)
        return 0;
    if (g_str_equal(element, "Key")) {
        g_autofree char *key = http_decode_form(text);
        history->is_of_key = g_strcmp0(key, history->key) == 0;
    } else if (g_str_equal(element, "VersionId")) {
        g_free(history->id);
        history->id = g_strdup(text);
    } else if (g_str_equal(element, "ETag")) {
        bucket_copy_version(text, &history->info);
    } else if (history->is_of_key && history->id && g_str_equal(element, "DeleteMarker")) {
        g_ptr_array_add(history->markers, g_steal_pointer(&history->id));
    } else if (history->is_of_key && history->id && g_str_equal(element, "Version")) {
        history->has_version = true;
    }
    return 0;
}

int history_parse(struct object_history *history, struct span reply, struct error *err) {
    history->markers = g_ptr_array_new_with_free_func(g_free);
    return xml_visit(reply, take_element, history, err);
}

static int read_history(struct bucket *bucket, const char *key, struct object_history *history, struct error *err) {
    history->key = g_strconcat(bucket->prefix, key, NULL);
    AUTO_CALL call = bucket_call(bucket, "GET", NULL);
    http_pairs_add(call.query, "versions", "");
    http_pairs_add(call.query, "prefix", history->key);
    http_pairs_add(call.query, "encoding-type", "url");
    http_pairs_add(call.query, "max-keys", "100"); /* the key sorts before the others that start with it */
    call.reply_element = "ListVersionsResult";
    TRY(http_perform(&call, err));
    return history_parse(history, buf_span(&call.reply), err);
}

/* Versioning can be suspended at any time, and MinIO can leave prefixes out of it. The history is read too, so that no
 * delete is made that could not be checked. */
static int keeps_history(struct bucket *bucket, const char *key, struct error *err) {
    AUTO_CALL call = bucket_call(bucket, "GET", NULL);
    http_pairs_add(call.query, "versioning", "");
    TRY(http_perform(&call, err));
    g_autofree char *status = xml_find(buf_span(&call.reply), "Status");
    g_autofree char *exceptions = xml_find(buf_span(&call.reply), "ExcludedPrefixes");
    if (g_strcmp0(status, "Enabled") != 0 || exceptions)
        return false;
    AUTO_HISTORY history = {0};
    TRY(read_history(bucket, key, &history, err));
    return true;
}

/* On an object of its own, under a name that no load takes. */
static int probe(struct bucket *bucket, struct error *err) {
    g_autofree char *unique = g_uuid_string_random(), *key = g_strconcat(".landfs/probe-", unique, NULL);
    struct object_info info;
    TRY(bucket_put(bucket, key, span_of("1"), false, &info, err));
    int rc = bucket_delete_version(&bucket->store, key, "00000000000000000000000000000000", err);
    if (rc < 0)
        TRY(bucket_delete_version(&bucket->store, key, info.version, err));
    bucket->deletes = rc == -ESTALE ? DELETES_CONDITIONAL : rc == 0 ? DELETES_BLIND : DELETES_UNKNOWN;
    return rc == -ESTALE ? 0 : rc;
}

int delete_choose_guard(struct store *store, const char *key, enum delete_guard *guard, struct error *err) {
    struct bucket *bucket = (struct bucket *)store;
    *guard = GUARD_CONDITION;
    if (bucket->deletes == DELETES_CONDITIONAL)
        return 0;
    int rc = keeps_history(bucket, key, err);
    if (rc > 0)
        *guard = GUARD_HISTORY;
    if (rc > 0 || rc == -ECOMM)
        return MIN(rc, 0);
    rc = bucket->deletes == DELETES_UNKNOWN ? probe(bucket, err) : 0;
    if (bucket->deletes == DELETES_CONDITIONAL || rc == -ECOMM)
        return rc;
    g_autofree char *cause = rc == 0 ? g_strdup("the store ignores If-Match on a delete")
                                     : g_strdup_printf("If-Match on a delete could not be tried (%s)", err->message);
    return error_set(err, -EOPNOTSUPP,
                     "%s, so an object that replaced this one at the last moment could be lost; turn on the bucket's "
                     "versioning and let landfs list versions, or set cleanSource.keysAreUnique=true if no key is ever "
                     "written twice",
                     cause);
}

static int undo_wrong_delete(struct bucket *bucket, const char *key, const char *version, struct error *err) {
    AUTO_HISTORY history = {0};
    TRY(read_history(bucket, key, &history, err));
    if (!history.has_version || history.markers->len == 0 || g_str_equal(history.info.version, version))
        return 0;
    for (guint i = 0; i < history.markers->len; i++) {
        AUTO_CALL call = bucket_call(bucket, "DELETE", key);
        http_pairs_add(call.query, "versionId", history.markers->pdata[i]);
        int rc = http_perform(&call, err);
        TRY(rc == -ENOENT ? 0 : rc);
    }
    return error_set(err, -ESTALE, "it was replaced after it was loaded");
}

int delete_guarded(struct store *store, const char *key, const char *version, enum delete_guard guard,
                   struct error *err) {
    TRY(bucket_delete_version(store, key, version, err));
    if (guard == GUARD_CONDITION)
        return 0;
    int rc = undo_wrong_delete((struct bucket *)store, key, version, err);
    return rc == -ESTALE ? rc : error_prefix(err, rc, "see whether a later version is under its delete marker");
}
