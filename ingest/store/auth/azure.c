/* Of the credentials, `secret` is an account key, `id` a shared access signature and `token` an OAuth token. */
#include "ingest/store/auth/azure.h"

#define STORAGE_RESOURCE "https://storage.azure.com"

static char *connection_part(const struct options *options, const char *name) {
    const char *text = setting(options->connection_string, "AZURE_STORAGE_CONNECTION_STRING");
    g_auto(GStrv) parts = g_strsplit(text ? text : "", ";", -1);
    for (char **part = parts; *part; part++)
        if (g_ascii_strncasecmp(g_strstrip(*part), name, strlen(name)) == 0 && (*part)[strlen(name)] == '=')
            return g_strdup(*part + strlen(name) + 1);
    return NULL;
}

/* The account that an address is of: ACCOUNT.blob.DOMAIN, or ADDRESS:PORT/ACCOUNT as emulators have it. NULL for a
 * custom domain. */
static char *account_at(const char *endpoint) {
    g_autoptr(GUri) uri = endpoint ? g_uri_parse(endpoint, G_URI_FLAGS_NONE, NULL) : NULL;
    if (!uri || !g_uri_get_host(uri))
        return NULL;
    const char *host = g_uri_get_host(uri), *path = g_uri_get_path(uri);
    if (g_regex_match_simple("^[^.]+\\.((privatelink|z[0-9]+)\\.)?(blob|dfs|queue)\\.", host, G_REGEX_CASELESS, 0))
        return g_ascii_strdown(host, (gssize)strcspn(host, "."));
    path += strspn(path, "/");
    bool is_emulator = g_uri_get_port(uri) > 0 || g_hostname_is_ip_address(host);
    return is_emulator && *path ? g_strndup(path, strcspn(path, "/")) : NULL;
}

/* A connection string with a SAS names its account only in its addresses. */
static char *connection_account(const struct options *options) {
    char *owner = connection_part(options, "AccountName");
    g_autofree char *blobs = connection_part(options, "BlobEndpoint");
    g_autofree char *queues = connection_part(options, "QueueEndpoint");
    return owner ? owner : account_at(blobs ? blobs : queues);
}

static char *variables_account(void) {
    const char *name = setting(variable("AZURE_STORAGE_ACCOUNT_NAME"), "AZURE_STORAGE_ACCOUNT");
    return name ? g_strdup(name) : account_at(variable("AZURE_STORAGE_ENDPOINT"));
}

/* Settings for one account say nothing of another. Takes `owner`, which is NULL if they name none. */
static bool serves(char *owner, const char *account) {
    bool same = !owner || g_ascii_strcasecmp(owner, account) == 0;
    g_free(owner);
    return same;
}

static char *account_part(const struct options *options, const char *account, const char *name) {
    return serves(connection_account(options), account) ? connection_part(options, name) : NULL;
}

static char *part_or_variable(const struct options *options, const char *account, const char *part, const char *first,
                              const char *second) {
    char *value = account_part(options, account, part);
    return value || !serves(variables_account(), account) ? value : g_strdup(setting(variable(first), second));
}

char *azure_account(const struct options *options) {
    char *account = connection_account(options);
    return account ? account : variables_account();
}

char *azure_endpoint(const struct options *options, const char *account, const char *service, const char *suffix) {
    g_autofree char *part = g_strconcat(service, "Endpoint", NULL), *label = g_ascii_strdown(service, -1);
    char *stated = account_part(options, account, part);
    if (stated)
        return stated;
    g_autofree char *domain = suffix ? g_strdup(suffix) : connection_part(options, "EndpointSuffix");
    return g_strdup_printf("https://%s.%s.%s", account, label, domain ? domain : "core.windows.net");
}

int azure_blob_endpoint(const struct options *options, const char *account, const char *suffix, char **endpoint,
                        struct error *err) {
    g_autofree char *store_account = account_at(options->store_endpoint), *owner = connection_account(options);
    g_autofree char *custom = connection_part(options, "BlobEndpoint");
    const char *from_variable = variable("AZURE_STORAGE_ENDPOINT");
    if (options->azure_endpoint && serves(account_at(options->azure_endpoint), account))
        *endpoint = g_strdup(options->azure_endpoint);
    else if (g_strcmp0(store_account, account) == 0)
        *endpoint = g_strdup(options->store_endpoint);
    else if (from_variable && serves(variables_account(), account) && serves(account_at(from_variable), account))
        *endpoint = g_strdup(from_variable);
    else if (custom && !owner)
        return error_set(err, ERR_SETTING,
                         "the Azure connection string does not say which account its BlobEndpoint serves; if that is "
                         "%s, add AccountName=%s to it",
                         account, account);
    else
        *endpoint = azure_endpoint(options, account, "Blob", suffix);
    return 0;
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
