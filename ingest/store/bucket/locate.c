/* From an s3://, abfss:// or gs:// URL to the address of its bucket and the way to sign for it. */
#include "base/io.h"
#include "ingest/store/auth/aws.h"
#include "ingest/store/auth/azure.h"
#include "ingest/store/auth/google.h"
#include "ingest/store/bucket/bucket.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-._"

static const struct cloud amazon = {.absent_header = "if-none-match",
                                    .absent_value = "*",
                                    .version_header = "etag",
                                    .match_header = "if-match",
                                    .version_element = "ETag",
                                    .quotes_versions = true};
static const struct cloud microsoft = {.absent_header = "if-none-match",
                                       .absent_value = "*",
                                       .version_header = "etag",
                                       .match_header = "if-match",
                                       .version_element = "Etag",
                                       .quotes_versions = true,
                                       .is_azure = true};
static const struct cloud google = {.absent_header = "x-goog-if-generation-match",
                                    .absent_value = "0",
                                    .version_header = "x-goog-generation",
                                    .match_header = "x-goog-if-generation-match",
                                    .version_element = "Generation",
                                    .is_google = true};

static void locate_s3(struct bucket *bucket, const char *name, const struct options *options) {
    g_autofree char *region = aws_region(options);
    const char *endpoint = options->store_endpoint ? options->store_endpoint : aws_endpoint("S3");
    bucket->url = endpoint ? g_build_path("/", endpoint, name, NULL) : aws_bucket_address(name, region, "");
    bucket->signer = aws_signer_new(options, region, "s3");
    bucket->signer->amazon_bucket = endpoint ? NULL : g_strdup(name);
    bucket->deletes = endpoint && !options->keys_are_unique ? DELETES_UNKNOWN : DELETES_CONDITIONAL;
}

static void locate_gcs(struct bucket *bucket, const char *name, const struct options *options) {
    const char *endpoint = setting(options->gcs_endpoint, "STORAGE_EMULATOR_HOST");
    bucket->url = g_build_path("/", endpoint ? endpoint : "https://storage.googleapis.com", name, NULL);
    bucket->signer = google_signer_new(options);
}

/* `host` is ACCOUNT.dfs.SUFFIX, or NULL. */
static int locate_azure(struct bucket *bucket, const char *location, const char *host, const struct options *options,
                        struct error *err) {
    const char *container = bucket->name, *path = http_url_path(location);
    const char *scheme = g_str_has_prefix(location, "abfs:") ? "abfs" : "abfss";
    g_auto(GStrv) labels = g_strsplit(host ? host : "", ".", 3);
    g_autofree char *account = labels[0] ? g_strdup(labels[0]) : azure_account(options);
    if (!account)
        return error_set(err, ERR_SETTING,
                         "no storage account is named; write abfss://%s@ACCOUNT.dfs.core.windows.net/PATH", container);
    bucket->domain = g_strv_length(labels) == 3 ? g_strdup(labels[2]) : NULL;
    g_autofree char *endpoint = NULL;
    TRY(azure_blob_endpoint(options, account, bucket->domain, &endpoint, err));
    bucket->standard_url = g_strdup_printf("%s://%s@%s.dfs.%s%s", scheme, container, account,
                                           bucket->domain ? bucket->domain : "core.windows.net", path);
    bucket->url = g_build_path("/", endpoint, container, NULL);
    bucket->signer = azure_signer_new(options, account);
    return 0;
}

static bool is_name(const char *text) {
    return *text && text[strspn(text, NAME_CHARACTERS)] == 0;
}

static bool has_scheme(const char *location, const char *const *schemes) {
    const char *scheme = g_uri_peek_scheme(location);
    return scheme && g_strv_contains(schemes, scheme);
}

static const struct cloud *cloud_of(const char *url) {
    return has_scheme(url, (const char *[]){"s3", "s3a", NULL})                      ? &amazon
           : has_scheme(url, (const char *[]){"abfss", "abfs", "wasbs", "az", NULL}) ? &microsoft
           : has_scheme(url, (const char *[]){"gs", NULL})                           ? &google
                                                                                     : NULL;
}

/* The bucket and, if there is one, what follows an `@`. */
static char **names_in(const char *url) {
    const char *start = strstr(url, "://") + 3;
    g_autofree char *authority = g_strndup(start, strcspn(start, "/"));
    return g_strsplit(authority, "@", 2);
}

/* A URL is not repeated, since what is wrong with it may be a secret in it. */
int bucket_check_location(const char *location, struct error *err) {
    /* dbfs:/lake and s3:/lake are not meant as local folders. */
    const char *scheme = location ? g_uri_peek_scheme(location) : NULL;
    if (!location || !(is_url(location) || (scheme && location[strlen(scheme) + 1] == '/')))
        return 0;
    const struct cloud *cloud = is_url(location) ? cloud_of(location) : NULL;
    if (!cloud)
        return error_set(err, ERR_SETTING,
                         "a URL must start with s3://, abfss:// or gs://; a local path has no scheme");
    g_auto(GStrv) names = names_in(location);
    if (!names[0] || !is_name(names[0]) || (names[1] && !(cloud->is_azure && is_name(names[1]))) ||
        strchr(location, '?'))
        return error_set(err, ERR_SETTING,
                         "a URL names only a bucket and a path; give credentials as options or in the environment");
    return 0;
}

int bucket_check_options(const struct options *options, struct error *err) {
    /* A table's name may hold captures, which stand for parts of the path. */
    g_autofree char *table = options->table ? g_strdelimit(g_strdup(options->table), "{}", '_') : NULL;
    TRY(error_prefix(err, bucket_check_location(table, err), "table"));
    TRY(error_prefix(err, bucket_check_location(options->move_destination, err), "cleanSource.moveDestination"));
    TRY(error_prefix(err, bucket_check_location(options->bad_records_path, err), "badRecordsPath"));
    if (options->sse_kms_key_id && options->given.sse && options->sse != SSE_KMS && options->sse != SSE_KMS_TWICE)
        return error_set(err, ERR_SETTING, "sseKmsKeyId needs sse=aws:kms or sse=aws:kms:dsse");
    const char *addresses[] = {
        options->store_endpoint, options->azure_endpoint, options->gcs_endpoint,    options->sts_endpoint,
        options->queue_url,      options->catalog,        options->iceberg_catalog, options->iceberg_token_endpoint};
    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++)
        if (addresses[i] &&
            (!has_scheme(addresses[i], (const char *[]){"https", "http", NULL}) || strpbrk(addresses[i], "@?")))
            return error_set(err, ERR_SETTING,
                             "an endpoint, a queueUrl and a catalog start with https:// or http://, and "
                             "hold no credentials");
    return 0;
}

int bucket_locate(struct bucket *bucket, const char *location, const struct options *options, struct error *err) {
    TRY(bucket_check_location(location, err));
    g_auto(GStrv) names = names_in(location);
    const char *path = http_url_path(location);
    bucket->cloud = cloud_of(location);
    bucket->name = g_strdup(names[0]);
    bucket->prefix = *path && path[1] ? g_build_path("/", path + 1, "/", NULL) : g_strdup("");
    if (bucket->cloud->is_azure)
        return locate_azure(bucket, location, names[1], options, err);
    if (bucket->cloud->is_google && options->requester_pays && !options->project_id)
        return error_set(err, ERR_SETTING, "requesterPays on GCS needs projectId, the project that pays");
    bucket->standard_url = g_strconcat(bucket->cloud->is_google ? "gs://" : "s3://", bucket->name, path, NULL);
    (bucket->cloud->is_google ? locate_gcs : locate_s3)(bucket, names[0], options);
    return 0;
}
