/* What a store or a queue says, as an event, a page of Azure's messages, a page of a listing and a key's history. No
 * name that comes out is a folder's. */
#include "ingest/store/bucket/delete.h"
#include "ingest/store/bucket/events.h"
#include "ingest/store/bucket/queue.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_events(const struct bucket *bucket, struct span reply) {
    g_autofree char *text = g_strndup(reply.len ? (const char *)reply.data : "", reply.len);
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(cJSON) attributes = cJSON_Parse(text);
    events_of_s3(bucket, text, keys);
    events_of_azure(bucket, text, keys);
    events_of_gcs(bucket, attributes, keys);

    g_autoptr(GArray) receipts = http_pairs_new();
    struct error err;
    int rc = queue_read_azure_page(bucket, reply, keys, receipts, &err);
    g_assert(rc == 0 || rc == -EIO);
    for (guint i = 0; i < receipts->len; i++)
        g_assert(g_array_index(receipts, struct http_pair, i).name);

    GHashTableIter each;
    g_hash_table_iter_init(&each, keys);
    for (void *key; g_hash_table_iter_next(&each, &key, NULL);)
        g_assert(!g_str_has_suffix(key, "/"));
}

static int check_entry(G_GNUC_UNUSED void *context, const char *name, const struct object_info *info,
                       G_GNUC_UNUSED struct error *err) {
    g_assert(!info || (*name && !g_str_has_suffix(name, "/") && info->size >= 0 &&
                       memchr(info->version, 0, sizeof info->version)));
    return 0;
}

static void check_listing(const struct bucket *bucket, struct span reply) {
    struct store_listing listing = {.folder = "", .after = reply.len % 3 ? NULL : "a", .visit = check_entry};
    g_autofree char *next = NULL;
    struct error err;
    int rc = bucket_read_page(bucket, &listing, bucket->prefix, reply, &next, &err);
    g_assert(rc == 0 || rc == -EIO);
}

/* A marker without an id would be taken off by a plain delete, which only adds another. */
static void check_history(struct span reply) {
    AUTO_HISTORY history = {.key = g_strdup("in/a")};
    struct error err;
    int rc = history_parse(&history, reply, &err);
    g_assert(rc == 0 || rc == -EIO);
    g_assert(memchr(history.info.version, 0, sizeof history.info.version));
    for (guint i = 0; i < history.markers->len; i++)
        g_assert(history.markers->pdata[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const struct cloud cloud = {.version_element = "ETag"};
    const struct bucket bucket = {.cloud = &cloud, .name = "lake", .url = "lake", .prefix = size % 2 ? "in/" : ""};
    const struct span reply = {data, size};
    check_events(&bucket, reply);
    check_listing(&bucket, reply);
    check_history(reply);
    return 0;
}
