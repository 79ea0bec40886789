/* From an s3://, abfss:// or gs:// URL to the address of its bucket and the way to sign for it. */
#include "ingest/store/cloud/aws.h"
#include "ingest/store/cloud/azure.h"
#include "ingest/store/cloud/bucket.h"
#include "ingest/store/cloud/google.h"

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
                                    .may_unzip = true};

static void locate_s3(struct bucket *bucket, const char *name, const struct options *options) {
    g_autofree char *region = aws_region(options);
    const char *endpoint = options->store_endpoint ? options->store_endpoint : aws_endpoint("S3");
    /* A name with dots would not match the certificate of a host named after it. */
    bucket->url = endpoint            ? g_build_path("/", endpoint, name, NULL)
                  : strchr(name, '.') ? g_strdup_printf("https://s3.%s.amazonaws.com/%s", region, name)
                                      : g_strdup_printf("https://%s.s3.%s.amazonaws.com", name, region);
    bucket->cloud = &amazon;
    bucket->signer = aws_signer_new(options, region, "s3");
}

static void locate_gcs(struct bucket *bucket, const char *name, const struct options *options) {
    const char *endpoint = setting(options->store_endpoint, "STORAGE_EMULATOR_HOST");
    bucket->url = g_build_path("/", endpoint ? endpoint : "https://storage.googleapis.com", name, NULL);
    bucket->cloud = &google;
    bucket->signer = google_signer_new(options);
}

/* `host` is ACCOUNT.dfs.SUFFIX, or NULL. */
static int locate_azure(struct bucket *bucket, const char *container, const char *host, const struct options *options,
                        struct error *err) {
    g_auto(GStrv) labels = g_strsplit(host ? host : "", ".", 3);
    g_autofree char *account = labels[0] ? g_strdup(labels[0]) : azure_account(options);
    if (!account)
        return error_set(err, ERR_SETTING,
                         "no storage account is named; write abfss://%s@ACCOUNT.dfs.core.windows.net/PATH", container);
    const char *stated = setting(options->store_endpoint, "AZURE_STORAGE_ENDPOINT");
    g_autofree char *endpoint =
        stated ? g_strdup(stated)
               : azure_endpoint(options, account, "Blob", g_strv_length(labels) == 3 ? labels[2] : NULL);
    bucket->url = g_build_path("/", endpoint, container, NULL);
    bucket->cloud = &microsoft;
    bucket->signer = azure_signer_new(options, account);
    return 0;
}

static bool is_name(const char *text) {
    return *text && text[strspn(text, NAME_CHARACTERS)] == 0;
}

int bucket_locate(struct bucket *bucket, const char *location, const struct options *options, struct error *err) {
    const char *scheme = g_uri_peek_scheme(location), *start = strstr(location, "://") + 3,
               *path = strchrnul(start, '/');
    g_autofree char *authority = g_strndup(start, path - start);
    g_auto(GStrv) names = g_strsplit(authority, "@", 2);
    bool is_s3 = scheme && g_strv_contains((const char *[]){"s3", "s3a", NULL}, scheme);
    bool is_azure = scheme && g_strv_contains((const char *[]){"abfss", "abfs", "wasbs", "az", NULL}, scheme);
    /* The URL is not repeated, since what is wrong with it may be a secret in it. */
    if (!is_s3 && !is_azure && g_strcmp0(scheme, "gs") != 0)
        return error_set(err, ERR_SETTING, "a URL must start with s3://, abfss:// or gs://");
    if (!names[0] || !is_name(names[0]) || (names[1] && !(is_azure && is_name(names[1]))) || strchr(path, '?'))
        return error_set(err, ERR_SETTING,
                         "a URL names only a bucket and a path; give credentials as options or in the environment");
    bucket->prefix = *path && path[1] ? g_build_path("/", path + 1, "/", NULL) : g_strdup("");
    if (is_azure)
        return locate_azure(bucket, names[0], names[1], options, err);
    (is_s3 ? locate_s3 : locate_gcs)(bucket, names[0], options);
    return 0;
}
