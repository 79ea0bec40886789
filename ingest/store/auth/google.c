#include "ingest/store/auth/google.h"

#include "base/escape.h"
#include "base/lazy.h"

#include <inttypes.h>
#include <openssl/pem.h>

#define TOKEN_SERVICE "https://oauth2.googleapis.com/token"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, LIBCRYPTO(BIO_free))
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, LIBCRYPTO(EVP_PKEY_free))
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, LIBCRYPTO(EVP_MD_CTX_free))

static void append_base64url(struct buf *out, struct span bytes) {
    g_autofree char *text = g_base64_encode(bytes.data, bytes.len);
    buf_append(out, g_strdelimit(g_strdelimit(text, "+", '-'), "/", '_'), strcspn(text, "="));
}

static int append_signature(struct buf *jwt, const char *pem, struct error *err) {
    g_autoptr(GString) lines = g_string_new(pem);
    g_string_replace(lines, "\\n", "\n", 0);
    g_autoptr(BIO) source = LIBCRYPTO(BIO_new_mem_buf)(lines->str, (int)lines->len);
    g_autoptr(EVP_PKEY) key = LIBCRYPTO(PEM_read_bio_PrivateKey)(source, NULL, NULL, "");
    g_autoptr(EVP_MD_CTX) context = LIBCRYPTO(EVP_MD_CTX_new)();
    size_t len = key ? LIBCRYPTO(EVP_PKEY_get_size)(key) : 0;
    g_autofree uint8_t *signature = g_malloc(len);
    if (!key || !LIBCRYPTO(EVP_DigestSignInit)(context, NULL, LIBCRYPTO(EVP_sha256)(), NULL, key) ||
        !LIBCRYPTO(EVP_DigestSign)(context, signature, &len, jwt->data, jwt->len))
        return error_set(err, ERR_SETTING, "the Google service account's private key is not a key in PEM");
    buf_append_byte(jwt, '.');
    append_base64url(jwt, (struct span){signature, len});
    return 0;
}

static int exchange(const struct options *options, const char *service, const GArray *form,
                    struct credentials *credentials, struct error *err) {
    AUTO_CALL call = http_call_to("POST", g_strdup(service), NULL, options->store_timeout);
    return oauth_fetch(&call, form, credentials, err);
}

static int from_service_account(const struct options *options, const char *service, const char *account,
                                const char *key, struct credentials *credentials, struct error *err) {
    if (!account || !key)
        return error_set(err, ERR_SETTING, "a Google service account needs both its address and its private key");
    int64_t now = g_get_real_time() / G_TIME_SPAN_SECOND;
    AUTO_BUF claims = {0};
    buf_printf(&claims, "{\"scope\":\"" GOOGLE_SCOPE "\",\"iat\":%" PRId64 ",\"exp\":%" PRId64 ",\"iss\":", now,
               now + 3600);
    escape_json(&claims, span_of(account));
    buf_append_text(&claims, ",\"aud\":");
    escape_json(&claims, span_of(service));
    buf_append_byte(&claims, '}');

    AUTO_BUF jwt = {0};
    append_base64url(&jwt, span_of("{\"alg\":\"RS256\",\"typ\":\"JWT\"}"));
    buf_append_byte(&jwt, '.');
    append_base64url(&jwt, buf_span(&claims));
    TRY(append_signature(&jwt, key, err));
    g_autoptr(GArray) form = http_pairs_new();
    http_pairs_add(form, "grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
    http_pairs_add(form, "assertion", buf_text(&jwt));
    return exchange(options, service, form, credentials, err);
}

static int from_file(const struct options *options, const char *path, struct credentials *credentials,
                     struct error *err) {
    g_autofree char *text = NULL;
    TRY(read_token_file(path, &text, err));
    struct span file = span_of(text);
    g_autofree char *type = json_member(file, "type"), *stated_service = json_member(file, "token_uri");
    const char *service = stated_service ? stated_service : TOKEN_SERVICE;
    if (g_strcmp0(type, "service_account") == 0) {
        g_autofree char *account = json_member(file, "client_email"), *key = json_member(file, "private_key");
        return from_service_account(options, service, account, key, credentials, err);
    }
    if (g_strcmp0(type, "external_account") == 0) {
        g_autoptr(cJSON) account = cJSON_Parse(text);
        return error_prefix(err, google_federate(options, account, credentials, err), "%s", path);
    }
    if (g_strcmp0(type, "authorized_user") != 0)
        return error_set(
            err, ERR_SETTING,
            "%s holds credentials of type %s; give a service_account, an external_account or an authorized_user", path,
            type ? type : "unknown");
    g_autoptr(GArray) form = http_pairs_new();
    http_pairs_add(form, "grant_type", "refresh_token");
    static const char *const names[] = {"client_id", "client_secret", "refresh_token"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *value = json_member(file, names[i]);
        http_pairs_add(form, names[i], value);
    }
    return exchange(options, service, form, credentials, err);
}

static int from_instance(const struct options *options, struct credentials *credentials, struct error *err) {
    g_autofree char *service =
        g_strconcat("http://", variable_or("GCE_METADATA_HOST", "metadata.google.internal"), NULL);
    AUTO_CALL call = metadata_call("GET", service, "/computeMetadata/v1/instance/service-accounts/default/token");
    http_pairs_add(call.headers, "metadata-flavor", "Google");
    bool may_ask = options->metadata_services && !variable_is_true("NO_GCE_CHECK");
    int rc = may_ask ? oauth_fetch(&call, NULL, credentials, err) : -ECOMM;
    if (rc == -ECOMM)
        return error_set(err, -EACCES,
                         "no Google credentials were found; set GOOGLE_APPLICATION_CREDENTIALS, or give this machine a "
                         "service account");
    return rc;
}

static int fetch(const struct signer *signer, struct credentials *credentials, struct error *err) {
    const struct options *options = signer->options;
    if (options->client_email || options->private_key)
        return from_service_account(options, options->sts_endpoint ? options->sts_endpoint : TOKEN_SERVICE,
                                    options->client_email, options->private_key, credentials, err);
    const char *stated = variable("GOOGLE_APPLICATION_CREDENTIALS");
    g_autofree char *usual =
        g_build_filename(g_get_home_dir(), ".config/gcloud/application_default_credentials.json", NULL);
    if (stated || g_file_test(usual, G_FILE_TEST_EXISTS))
        return from_file(options, stated ? stated : usual, credentials, err);
    return from_instance(options, credentials, err);
}

struct signer *google_signer_new(const struct options *options) {
    return signer_new(options, (struct signer){.fetch = fetch, .apply = apply_bearer_token});
}
