#include "ingest/store/bucket/events.h"

static void add_key(const struct bucket *bucket, const char *bucket_name, const char *key, GHashTable *keys) {
    if (key && g_strcmp0(bucket_name, bucket->name) == 0 && g_str_has_prefix(key, bucket->prefix) && *key &&
        !g_str_has_suffix(key, "/"))
        g_hash_table_add(keys, g_strdup(key + strlen(bucket->prefix)));
}

/* `subject` has `bucket` and `object`. S3 encodes the key as in a form; EventBridge is reported both ways. */
static void add_s3_object(const struct bucket *bucket, const cJSON *subject, bool may_be_plain, GHashTable *keys) {
    const char *name = json_text(json_child(subject, "bucket"), "name");
    const char *key = json_text(json_child(subject, "object"), "key");
    g_autofree char *decoded = key ? http_decode_form(key) : NULL;
    add_key(bucket, name, decoded, keys);
    add_key(bucket, name, may_be_plain ? key : NULL, keys);
}

bool events_of_s3(const struct bucket *bucket, const char *text, GHashTable *keys) {
    g_autoptr(cJSON) outer = cJSON_Parse(text);
    g_autoptr(cJSON) inner = cJSON_Parse(json_text(outer, "Message"));
    const cJSON *event = inner ? inner : outer, *record;
    bool is_event = g_strcmp0(json_text(event, "Event"), "s3:TestEvent") == 0;
    if (g_strcmp0(json_text(event, "source"), "aws.s3") == 0) {
        if (g_strcmp0(json_text(event, "detail-type"), "Object Created") == 0)
            add_s3_object(bucket, json_child(event, "detail"), true, keys);
        return true;
    }
    cJSON_ArrayForEach(record, json_child(event, "Records")) {
        const char *name = json_text(record, "eventName");
        is_event |= json_child(record, "s3") != NULL;
        if (name && strstr(name, "ObjectCreated:"))
            add_s3_object(bucket, json_child(record, "s3"), false, keys);
    }
    return is_event;
}

/* `path` is CONTAINER, the separator, and the key. */
static void add_blob(const struct bucket *bucket, const char *path, const char *separator, GHashTable *keys) {
    g_auto(GStrv) parts = g_strsplit(path ? path : "", separator, 2);
    if (parts[0])
        add_key(bucket, parts[0], parts[1], keys);
}

static bool take_azure_event(const struct bucket *bucket, const cJSON *event, GHashTable *keys) {
    static const char kinds[] = "Microsoft.Storage.", subjects[] = "/blobServices/default/containers/";
    const char *kind = json_text(event, json_child(event, "eventType") ? "eventType" : "type");
    if (!kind || !g_str_has_prefix(kind, kinds))
        return false;
    kind += strlen(kinds);
    const cJSON *data = json_child(event, "data");
    const char *api = json_text(data, "api"), *subject = json_text(event, "subject");
    const char *destination = json_text(data, "destinationUrl");
    /* These two come when an empty file is opened; another event follows at its close. */
    bool is_begun = g_strcmp0(api, "CreateFile") == 0 || g_strcmp0(api, "SftpCreate") == 0;
    if (g_str_equal(kind, "DirectoryRenamed")) {
        g_hash_table_add(keys, g_strdup(""));
    } else if (g_str_equal(kind, "BlobRenamed") && destination && *http_url_path(destination)) {
        g_autofree char *path = g_uri_unescape_string(http_url_path(destination) + 1, NULL);
        add_blob(bucket, path, "/", keys);
    } else if (g_str_equal(kind, "BlobCreated") && !is_begun && subject && g_str_has_prefix(subject, subjects)) {
        add_blob(bucket, subject + strlen(subjects), "/blobs/", keys);
    }
    return true;
}

bool events_of_azure(const struct bucket *bucket, const char *text, GHashTable *keys) {
    gsize len;
    g_autofree guchar *decoded = g_base64_decode(text, &len);
    g_autoptr(cJSON) events = strchr(text, '{') ? cJSON_Parse(text) : cJSON_ParseWithLength((char *)decoded, len);
    bool is_event = take_azure_event(bucket, events, keys);
    const cJSON *list = cJSON_IsArray(events) ? events : NULL, *event;
    cJSON_ArrayForEach(event, list) {
        is_event |= take_azure_event(bucket, event, keys);
    }
    return is_event;
}

bool events_of_gcs(const struct bucket *bucket, const cJSON *attributes, GHashTable *keys) {
    if (g_strcmp0(json_text(attributes, "eventType"), "OBJECT_FINALIZE") == 0)
        add_key(bucket, json_text(attributes, "bucketId"), json_text(attributes, "objectId"), keys);
    return json_text(attributes, "bucketId") != NULL;
}
