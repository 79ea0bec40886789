#include "ingest/store/auth/aws.h"

/* A larger body is left to TLS and its checksum: hashing it would cost as much as encoding it did. */
enum { LARGEST_SIGNED_BODY = 256 << 10 };

static char *sha256_hex(struct span data) {
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, data.len ? data.data : (const guchar *)"", data.len);
}

/* `scope` is the date, region, service and terminator, between slashes. */
static char *signature_of(const char *secret, const char *scope, const char *text) {
    g_autofree char *first = g_strconcat("AWS4", secret, NULL);
    g_auto(GStrv) parts = g_strsplit(scope, "/", -1);
    struct span key = span_of(first);
    uint8_t derived[HMAC_SIZE];
    for (size_t i = 0; parts[i]; i++) {
        hmac_sha256(key, span_of(parts[i]), derived);
        key = (struct span){derived, sizeof derived};
    }
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, key.data, key.len, text, -1);
}

static char *canonical_request(struct http_call *call, bool is_s3, const char *payload, struct buf *names) {
    const char *host = strstr(call->url, "//") ? strstr(call->url, "//") + 2 : call->url;
    const char *path = http_url_path(call->url);
    g_autofree char *authority = g_strndup(host, path - host);
    http_pairs_add(call->headers, "host", authority);
    g_autoptr(GArray) headers = http_pairs_sorted(call->headers, "x-"), query = http_pairs_sorted(call->query, "");
    g_autofree char *query_text = http_pairs_encode(query);
    /* Every service but S3 signs the path encoded a second time. */
    g_autofree char *signed_path = is_s3 ? g_strdup(path) : http_encode_path(path);
    struct buf text = {0};
    buf_printf(&text, "%s\n%s\n%s\nhost:%s\n", call->method, *path ? signed_path : "/", query_text, authority);
    buf_append_text(names, "host");
    for (guint i = 0; i < headers->len; i++) {
        const struct http_pair *header = &g_array_index(headers, struct http_pair, i);
        buf_printf(&text, "%s:%s\n", header->name, header->value);
        buf_printf(names, ";%s", header->name);
    }
    buf_printf(&text, "\n%s\n%s", buf_text(names), payload);
    return (char *)buf_text(&text);
}

void aws_sign(const struct credentials *credentials, const char *scope, int64_t now, struct http_call *call) {
    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_utc(now / G_TIME_SPAN_SECOND);
    g_autofree char *stamp = g_date_time_format(moment, "%Y%m%dT%H%M%SZ");
    bool is_s3 = g_str_has_suffix(scope, "/s3"), hashed = call->body.len <= LARGEST_SIGNED_BODY || !is_s3;
    g_autofree char *payload = hashed ? sha256_hex(call->body) : g_strdup("UNSIGNED-PAYLOAD");
    http_pairs_add(call->headers, "x-amz-date", stamp);
    http_pairs_add(call->headers, "x-amz-content-sha256", is_s3 ? payload : NULL);
    http_pairs_add(call->headers, "x-amz-security-token", credentials->token);

    AUTO_BUF names = {0};
    g_autofree char *request = canonical_request(call, is_s3, payload, &names),
                    *request_hash = sha256_hex(span_of(request));
    g_autofree char *dated_scope = g_strdup_printf("%.8s/%s/aws4_request", stamp, scope);
    g_autofree char *text = g_strjoin("\n", "AWS4-HMAC-SHA256", stamp, dated_scope, request_hash, NULL);
    g_autofree char *signature = signature_of(credentials->secret, dated_scope, text);
    g_autofree char *authorization =
        g_strdup_printf("AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s", credentials->id,
                        dated_scope, buf_text(&names), signature);
    http_pairs_add(call->headers, "authorization", authorization);
}

static void address_to_region(const struct signer *signer, struct http_call *call) {
    const char *bucket = signer->amazon_bucket, *path = http_url_path(call->url);
    g_autofree char *region = g_strndup(signer->scope, strcspn(signer->scope, "/"));
    char *url = aws_bucket_address(bucket, region, path + (strchr(bucket, '.') ? 1 + strlen(bucket) : 0));
    g_free(call->url);
    call->url = url;
}

static void apply(const struct signer *signer, const struct credentials *credentials, struct http_call *call,
                  char **query) {
    (void)query;
    if (signer->amazon_bucket)
        address_to_region(signer, call);
    aws_sign(credentials, signer->scope, g_get_real_time(), call);
}

struct signer *aws_signer_new(const struct options *options, const char *region, const char *service) {
    return signer_new(options, (struct signer){.scope = g_strconcat(region, "/", service, NULL),
                                               .fetch = aws_fetch_credentials,
                                               .apply = apply});
}
