/* Listing a bucket, page by page. */
#include "base/units.h"
#include "ingest/store/bucket/bucket.h"
#include "ingest/store/http/xml.h"

struct bucket_page {
    const struct bucket *bucket;
    const struct store_listing *listing;
    const char *prefix;
    bool names_are_encoded, is_truncated;
    char *next; /* where the following page starts */
    /* The entry that is being read. */
    char *name;
    struct object_info info;
    bool is_folder_marker;
};

static bool is_one_of(const char *element, const char *s3_name, const char *azure_name) {
    return g_str_equal(element, s3_name) || g_str_equal(element, azure_name);
}

static int give_entry(struct bucket_page *page, bool is_folder, struct error *err) {
    g_autofree char *raw = g_steal_pointer(&page->name);
    g_autofree char *key = raw && page->names_are_encoded ? http_decode_form(raw) : g_strdup(raw);
    bool is_marker = page->is_folder_marker;
    page->is_folder_marker = false;
    if (!key || !g_str_has_prefix(key, page->prefix))
        return error_set(err, -EIO, "%s listed a name that is not under %s", page->bucket->url, page->prefix);
    char *name = key + strlen(page->prefix);
    if (!*name || (!is_folder && (is_marker || g_str_has_suffix(name, "/"))))
        return 0;
    if (is_folder)
        name[strlen(name) - 1] = 0;
    const struct store_listing *listing = page->listing;
    if (listing->after && strcmp(name, listing->after) <= 0)
        return 0;
    return listing->visit(listing->context, name, is_folder ? NULL : &page->info, err);
}

static int take_element(void *context, const char *element, const char *text, struct error *err) {
    struct bucket_page *page = context;
    if (is_one_of(element, "Key", "Name") || g_str_equal(element, "Prefix")) {
        g_free(page->name);
        page->name = g_strdup(text);
    } else if (is_one_of(element, "Size", "Content-Length")) {
        if (!g_ascii_string_to_signed(text, 10, 0, G_MAXINT64, &page->info.size, NULL))
            return error_set(err, -EIO, "%s listed a size that is no number of bytes", page->bucket->url);
    } else if (g_str_equal(element, "LastModified")) {
        return parse_time(text, "UTC", &page->info.modified, err) < 0 ? -EIO : 0;
    } else if (g_str_equal(element, "Last-Modified")) {
        page->info.modified = http_parse_date(text);
    } else if (g_str_equal(element, page->bucket->cloud->version_element)) {
        bucket_copy_version(text, &page->info);
    } else if (is_one_of(element, "ResourceType", "hdi_isfolder")) {
        page->is_folder_marker |= is_one_of(text, "directory", "true");
    } else if (is_one_of(element, "NextContinuationToken", "NextMarker") && *text && !page->next) {
        page->next = g_strdup(text);
    } else if (g_str_equal(element, "IsTruncated")) {
        page->is_truncated = g_str_equal(text, "true");
    } else if (is_one_of(element, "Contents", "Blob")) {
        return give_entry(page, false, err);
    } else if (is_one_of(element, "CommonPrefixes", "BlobPrefix")) {
        return give_entry(page, true, err);
    }
    return 0;
}

int bucket_read_page(const struct bucket *bucket, const struct store_listing *listing, const char *prefix,
                     struct span reply, char **next, struct error *err) {
    g_autofree char *encoding = xml_find(reply, "EncodingType");
    struct bucket_page page = {
        .bucket = bucket, .listing = listing, .prefix = prefix, .names_are_encoded = encoding != NULL};
    int rc = xml_visit(reply, take_element, &page, err);
    g_free(page.name);
    *next = page.next;
    if (rc == 0 && page.is_truncated && !page.next)
        return error_set(err, -EIO, "%s cut a listing short, and did not say where it goes on", bucket->url);
    return rc;
}

static void ask_for_page(const struct bucket *bucket, const struct store_listing *listing, const char *prefix,
                         const char *start, GArray *query) {
    http_pairs_add(query, "prefix", *prefix ? prefix : NULL);
    http_pairs_add(query, "delimiter", listing->recursive ? NULL : "/");
    if (bucket->cloud->is_azure) {
        http_pairs_add(query, "restype", "container");
        http_pairs_add(query, "comp", "list");
        http_pairs_add(query, "include", "metadata");
        http_pairs_add(query, "marker", start);
        return;
    }
    g_autofree char *after = listing->after && !start ? g_strconcat(prefix, listing->after, NULL) : NULL;
    http_pairs_add(query, "list-type", "2");
    http_pairs_add(query, "encoding-type", "url");
    http_pairs_add(query, "start-after", after);
    http_pairs_add(query, "continuation-token", start);
}

static int list_page(struct bucket *bucket, const struct store_listing *listing, const char *prefix, char **next,
                     struct error *err) {
    g_autofree char *start = g_steal_pointer(next);
    AUTO_CALL call = bucket_call(bucket, "GET", NULL);
    ask_for_page(bucket, listing, prefix, start, call.query);
    /* Anything else that answers 200, such as a proxy's own page, must not pass for an empty bucket. */
    call.reply_element = bucket->cloud->is_azure ? "EnumerationResults" : "ListBucketResult";
    TRY(http_perform(&call, err));
    TRY(bucket_read_page(bucket, listing, prefix, buf_span(&call.reply), next, err));
    if (*next && g_strcmp0(*next, start) == 0)
        return error_set(err, -EIO, "%s gives the same page of a listing again and again", bucket->url);
    return 0;
}

int bucket_list(struct store *store, const struct store_listing *listing, struct error *err) {
    struct bucket *bucket = (struct bucket *)store;
    g_autofree char *prefix = g_strconcat(bucket->prefix, listing->folder, *listing->folder ? "/" : "", NULL);
    g_autofree char *next = NULL;
    do
        TRY(list_page(bucket, listing, prefix, &next, err));
    while (next);
    return 0;
}
