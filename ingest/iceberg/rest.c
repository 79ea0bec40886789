#include "ingest/iceberg/rest.h"

#include "ingest/store/auth/aws.h"

/* Other tables' maintenance waits meanwhile, and the keeper tries again. */
enum { PATIENCE = 5 * G_TIME_SPAN_SECOND, SILENCE = 30 * G_TIME_SPAN_SECOND };

static const char *credential_of(const struct options *options) {
    return setting(options->iceberg_credential, "ICEBERG_CREDENTIAL");
}

int iceberg_check_options(const struct options *options, struct error *err) {
    if (!options->iceberg_catalog != !options->iceberg_table)
        return error_set(err, ERR_SETTING,
                         "icebergCatalog and icebergTable go together: the address of a REST catalog, and the table's "
                         "name in it");
    if (options->iceberg_catalog && options->given.iceberg && !options->iceberg)
        return error_set(err, ERR_SETTING, "icebergCatalog needs the metadata that iceberg=false turns off");
    if (options->iceberg_table &&
        !g_regex_match_simple("^[^.\\x00-\\x1f]+(\\.[^.\\x00-\\x1f]+)*\\z", options->iceberg_table, 0, 0))
        return error_set(err, ERR_SETTING, "icebergTable must be NAMESPACE.TABLE, NAMESPACE.* or NAMESPACE");
    return 0;
}

static int fetch_token(const struct signer *signer, struct credentials *credentials, struct error *err) {
    const struct options *options = signer->options;
    const char *credential = options->iceberg_token ? NULL : credential_of(options);
    if (!credential) {
        credentials->token = g_strdup(setting(options->iceberg_token, "ICEBERG_TOKEN"));
        return 0;
    }
    g_auto(GStrv) parts = g_strsplit(credential, ":", 2);
    g_autoptr(GArray) form = http_pairs_new();
    http_pairs_add(form, "grant_type", "client_credentials");
    http_pairs_add(form, "client_id", parts[1] ? parts[0] : NULL);
    http_pairs_add(form, "client_secret", parts[1] ? parts[1] : parts[0]);
    http_pairs_add(form, "scope", options->iceberg_scope);
    char *url = options->iceberg_token_endpoint ? g_strdup(options->iceberg_token_endpoint)
                                                : g_build_path("/", options->iceberg_catalog, "v1/oauth/tokens", NULL);
    AUTO_CALL call = http_call_to("POST", url, NULL, MIN(options->store_timeout, PATIENCE));
    return oauth_fetch(&call, form, credentials, err);
}

static struct signer *choose_signer(const struct options *options) {
    g_autofree char *service = NULL, *region = NULL;
    aws_read_address(options->iceberg_catalog, &service, &region);
    const char *name = options->iceberg_signing_name ? options->iceberg_signing_name : service;
    bool has_token = setting(options->iceberg_token, "ICEBERG_TOKEN") || credential_of(options);
    if (options->iceberg_signing_name || (name && !has_token)) {
        region = region ? region : aws_region(options);
        return aws_signer_new(options, region, name);
    }
    return has_token ? signer_new(options, (struct signer){.fetch = fetch_token, .apply = apply_bearer_token}) : NULL;
}

struct iceberg_catalog *iceberg_catalog_new(const struct options *options) {
    return g_memdup2(&(struct iceberg_catalog){options, .signer = choose_signer(options)},
                     sizeof(struct iceberg_catalog));
}

void iceberg_catalog_free(struct iceberg_catalog *catalog) {
    if (!catalog)
        return;
    signer_free(catalog->signer);
    g_free(catalog->root);
    g_free(catalog->separator);
    g_free(catalog);
}

static struct http_call rest_call(const struct iceberg_catalog *catalog, const char *method, char *url) {
    int64_t timeout = catalog->options->store_timeout;
    struct http_call call = http_call_to(method, url, catalog->signer, MIN(timeout, PATIENCE));
    call.silence = MIN(timeout, SILENCE);
    http_pairs_add(call.headers, "content-type", "application/json");
    return call;
}

static const char *configured(const cJSON *config, const char *name) {
    const char *value = json_text(json_child(config, "overrides"), name);
    return value ? value : json_text(json_child(config, "defaults"), name);
}

/* A catalog may also name another address for itself. That is not followed: the credentials are for this one. */
static int read_config(struct iceberg_catalog *catalog, struct error *err) {
    const char *address = catalog->options->iceberg_catalog;
    AUTO_CALL call = rest_call(catalog, "GET", g_build_path("/", address, "v1/config", NULL));
    http_pairs_add(call.query, "warehouse", catalog->options->iceberg_warehouse);
    g_autoptr(cJSON) config = NULL;
    TRY(json_exchange(&call, NULL, &config, err));
    const char *stated = configured(config, "prefix"), *separator = configured(config, "namespace-separator");
    g_autofree char *prefix = stated ? g_uri_escape_string(stated, "/:%|", false) : NULL;
    catalog->root = g_build_path("/", address, "v1", prefix, NULL);
    catalog->separator = g_uri_escape_string(separator ? separator : "%1F", "%", false);
    return 0;
}

int rest_ask(struct iceberg_catalog *catalog, const char *method, char **name, bool in_namespace, const cJSON *body,
             cJSON **reply, long *status, struct error *err) {
    *status = 0;
    if (!catalog->root)
        TRY(read_config(catalog, err));
    GString *url = g_string_new(catalog->root);
    for (char **level = name; level[1]; level++) {
        g_string_append(url, level == name ? "/namespaces/" : catalog->separator);
        g_string_append_uri_escaped(url, *level, NULL, false);
    }
    g_string_append(url, in_namespace ? "/tables" : "/tables/");
    g_string_append_uri_escaped(url, in_namespace ? "" : name[g_strv_length(name) - 1], NULL, false);
    AUTO_CALL call = rest_call(catalog, method, g_string_free(url, false));
    int rc = json_exchange(&call, body, reply, err);
    *status = call.status;
    return rc;
}
