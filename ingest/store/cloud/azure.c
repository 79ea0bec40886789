/* Of the credentials, `secret` is an account key, `id` a shared access signature and `token` an OAuth token. */
#include "ingest/store/cloud/azure.h"

#define STORAGE_RESOURCE "https://storage.azure.com"

static char *connection_part(const struct options *options, const char *name) {
    const char *text = setting(options->connection_string, "AZURE_STORAGE_CONNECTION_STRING");
    g_auto(GStrv) parts = g_strsplit(text ? text : "", ";", -1);
    for (char **part = parts; *part; part++)
        if (g_ascii_strncasecmp(g_strstrip(*part), name, strlen(name)) == 0 && (*part)[strlen(name)] == '=')
            return g_strdup(*part + strlen(name) + 1);
    return NULL;
}

/* A connection string for one account says nothing of another. */
static char *account_part(const struct options *options, const char *account, const char *name) {
    g_autofree char *owner = connection_part(options, "AccountName");
    return account && owner && !g_str_equal(account, owner) ? NULL : connection_part(options, name);
}

static char *part_or_variable(const struct options *options, const char *account, const char *part, const char *first,
                              const char *second) {
    char *value = account_part(options, account, part);
    return value ? value : g_strdup(setting(variable(first), second));
}

char *azure_account(const struct options *options) {
    return part_or_variable(options, NULL, "AccountName", "AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT");
}

char *azure_endpoint(const struct options *options, const char *account, const char *service, const char *suffix) {
    g_autofree char *part = g_strconcat(service, "Endpoint", NULL), *label = g_ascii_strdown(service, -1);
    char *stated = account_part(options, account, part);
    if (stated)
        return stated;
    g_autofree char *domain = suffix ? g_strdup(suffix) : connection_part(options, "EndpointSuffix");
    return g_strdup_printf("https://%s.%s.%s", account, label, domain ? domain : "core.windows.net");
}

static int from_application(const struct options *options, const char *tenant, const char *client,
                            struct credentials *credentials, struct error *err) {
    const char *secret = setting(options->client_secret, "AZURE_CLIENT_SECRET");
    g_autoptr(GArray) form = http_pairs_new();
    http_pairs_add(form, "grant_type", "client_credentials");
    http_pairs_add(form, "client_id", client);
    http_pairs_add(form, "scope", STORAGE_RESOURCE "/.default");
    http_pairs_add(form, "client_secret", secret);
    if (!secret) {
        g_autofree char *assertion = NULL;
        TRY(read_token_file(variable("AZURE_FEDERATED_TOKEN_FILE"), &assertion, err));
        http_pairs_add(form, "client_assertion", assertion);
        http_pairs_add(form, "client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    }
    g_autofree char *folder = g_uri_escape_string(tenant, NULL, false);
    const char *authority = variable_or("AZURE_AUTHORITY_HOST", "https://login.microsoftonline.com");
    AUTO_CALL call = http_call_to("POST", g_build_path("/", authority, folder, "oauth2/v2.0/token", NULL), NULL,
                                  options->store_timeout);
    return oauth_fetch(&call, form, credentials, err);
}

static int from_managed_identity(const struct options *options, const char *client, struct credentials *credentials,
                                 struct error *err) {
    const char *hosted = variable("IDENTITY_ENDPOINT");
    const char *machine = variable_or("AZURE_POD_IDENTITY_AUTHORITY_HOST", "http://169.254.169.254");
    AUTO_CALL call = metadata_call("GET", hosted ? hosted : machine, hosted ? NULL : "/metadata/identity/oauth2/token");
    http_pairs_add(call.query, "api-version", "2019-08-01");
    http_pairs_add(call.query, "resource", STORAGE_RESOURCE);
    http_pairs_add(call.query, "client_id", client);
    http_pairs_add(call.headers, "metadata", "true");
    http_pairs_add(call.headers, "x-identity-header", hosted ? variable("IDENTITY_HEADER") : NULL);
    int rc = hosted || options->metadata_services ? oauth_fetch(&call, NULL, credentials, err) : -ECOMM;
    if (rc == -ECOMM)
        return error_set(err, -EACCES,
                         "no Azure credentials were found; set AZURE_STORAGE_CONNECTION_STRING, or AZURE_TENANT_ID, "
                         "AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, or give this machine a managed identity");
    return rc;
}

static int fetch(const struct signer *signer, struct credentials *credentials, struct error *err) {
    const struct options *options = signer->options;
    credentials->secret =
        part_or_variable(options, signer->scope, "AccountKey", "AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY");
    credentials->id = part_or_variable(options, signer->scope, "SharedAccessSignature", "AZURE_STORAGE_SAS_TOKEN",
                                       "AZURE_STORAGE_SAS_KEY");
    if (credentials->secret || credentials->id)
        return 0;
    const char *tenant = setting(options->tenant_id, "AZURE_TENANT_ID");
    const char *client = setting(options->client_id, "AZURE_CLIENT_ID");
    if (tenant && client &&
        setting(setting(options->client_secret, "AZURE_CLIENT_SECRET"), "AZURE_FEDERATED_TOKEN_FILE"))
        return from_application(options, tenant, client, credentials, err);
    return from_managed_identity(options, client, credentials, err);
}

static void append_pairs(struct buf *text, const GArray *pairs, const char *prefix) {
    g_autoptr(GArray) sorted = http_pairs_sorted(pairs, prefix);
    for (guint i = 0; i < sorted->len; i++) {
        const struct http_pair *pair = &g_array_index(sorted, struct http_pair, i);
        buf_printf(text, "\n%s:%s", pair->name, pair->value);
    }
}

static void sign_with_key(const char *account, const char *encoded_key, struct http_call *call) {
    static const char *const standard[] = {"content-md5",         "content-type", "date",
                                           "if-modified-since",   "if-match",     "if-none-match",
                                           "if-unmodified-since", "range"};
    AUTO_BUF text = {0};
    buf_printf(&text, "%s\n\n\n%.0zu", call->method, call->body.len); /* a length of 0 is left empty */
    for (size_t i = 0; i < G_N_ELEMENTS(standard); i++) {
        const char *value = http_pairs_find(call->headers, standard[i]);
        buf_printf(&text, "\n%s", value ? value : "");
    }
    append_pairs(&text, call->headers, "x-ms-");
    buf_printf(&text, "\n/%s%s", account, http_url_path(call->url));
    append_pairs(&text, call->query, "");

    gsize key_len;
    g_autofree guchar *key = g_base64_decode(encoded_key, &key_len);
    uint8_t mac[HMAC_SIZE];
    hmac_sha256((struct span){key, key_len}, buf_span(&text), mac);
    g_autofree char *signature = g_base64_encode(mac, sizeof mac);
    g_autofree char *authorization = g_strconcat("SharedKey ", account, ":", signature, NULL);
    http_pairs_add(call->headers, "authorization", authorization);
}

static void apply(const struct signer *signer, const struct credentials *credentials, struct http_call *call,
                  char **query) {
    char now[HTTP_DATE_SIZE];
    http_pairs_add(call->headers, "x-ms-date", http_format_date(g_get_real_time(), now));
    http_pairs_add(call->headers, "x-ms-version", "2021-12-02");
    if (credentials->secret)
        sign_with_key(signer->scope, credentials->secret, call);
    else if (credentials->id)
        *query = g_strdup(credentials->id + (credentials->id[0] == '?'));
    else
        add_bearer_token(call, credentials->token);
}

struct signer *azure_signer_new(const struct options *options, const char *account) {
    return signer_new(options, (struct signer){.scope = g_strdup(account), .fetch = fetch, .apply = apply});
}
