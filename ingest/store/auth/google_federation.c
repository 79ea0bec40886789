/* Workload identity federation: another provider's token is exchanged for Google's, and that perhaps for a service
 * account's. */
#include "base/units.h"
#include "ingest/store/auth/aws.h"
#include "ingest/store/auth/google.h"

#define ALLOW_EXECUTABLES "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES"

static int fetch_from_url(const struct options *options, const cJSON *source, char **text, struct error *err) {
    AUTO_CALL call = http_call_to("GET", g_strdup(json_text(source, "url")), NULL, options->store_timeout);
    call.to_metadata_service = g_str_has_prefix(call.url, "http://");
    /* The query may hold a secret, and a call's URL is shown. */
    char *query = strchr(call.url, '?');
    g_autoptr(GHashTable) parameters =
        query ? g_uri_parse_params(query + 1, -1, "&", G_URI_PARAMS_WWW_FORM, NULL) : NULL;
    if (query && !parameters)
        return error_set(err, ERR_SETTING, "the query of its credential_source's url is not well encoded");
    if (query) {
        *query = 0;
        GHashTableIter each;
        void *name, *value;
        for (g_hash_table_iter_init(&each, parameters); g_hash_table_iter_next(&each, &name, &value);)
            http_pairs_add(call.query, name, value);
    }
    const cJSON *header;
    cJSON_ArrayForEach(header, json_child(source, "headers")) {
        http_pairs_add(call.headers, header->string, header->string ? cJSON_GetStringValue(header) : NULL);
    }
    TRY(http_perform(&call, err));
    *text = g_strstrip(g_strdup(buf_text(&call.reply)));
    return 0;
}

static int run_executable(const cJSON *account, const char *command, char **token, struct error *err) {
    if (g_strcmp0(variable(ALLOW_EXECUTABLES), "1") != 0)
        return error_set(err, ERR_SETTING, "it names a program to run; set " ALLOW_EXECUTABLES "=1 to allow that");
    g_auto(GStrv) environment = g_get_environ();
    environment =
        g_environ_setenv(environment, "GOOGLE_EXTERNAL_ACCOUNT_AUDIENCE", json_text(account, "audience"), true);
    environment = g_environ_setenv(environment, "GOOGLE_EXTERNAL_ACCOUNT_TOKEN_TYPE",
                                   json_text(account, "subject_token_type"), true);
    environment = g_environ_setenv(environment, "GOOGLE_EXTERNAL_ACCOUNT_INTERACTIVE", "0", true);
    g_autofree char *output = NULL;
    TRY(run_credential_program(command, environment, &output, err));
    *token = json_member(span_of(output), "id_token");
    *token = *token ? *token : json_member(span_of(output), "saml_response");
    return 0;
}

/* The token is a signed request, which Google sends to AWS to learn who signed it. */
static int prove_aws_identity(const struct options *options, const cJSON *account, const char *address, char **token,
                              struct error *err) {
    AUTO_CREDENTIALS caller = {0};
    TRY(aws_find_credentials(options, &caller, err));
    g_autofree char *region = aws_region(options), *scope = g_strconcat(region, "/sts", NULL);
    g_autoptr(GString) url = g_string_new(address);
    g_string_replace(url, "{region}", region, 0);
    AUTO_CALL call = http_call_to("POST", g_strndup(url->str, strcspn(url->str, "?")), NULL, 0);
    http_pairs_add(call.query, "Action", "GetCallerIdentity");
    http_pairs_add(call.query, "Version", "2011-06-15");
    http_pairs_add(call.headers, "x-goog-cloud-target-resource", json_text(account, "audience"));
    aws_sign(&caller, scope, g_get_real_time(), &call);
    g_autoptr(cJSON) request = cJSON_CreateObject();
    cJSON_AddStringToObject(request, "url", url->str);
    cJSON_AddStringToObject(request, "method", call.method);
    cJSON *headers = cJSON_AddArrayToObject(request, "headers");
    for (guint i = 0; i < call.headers->len; i++) {
        const struct http_pair *pair = &g_array_index(call.headers, struct http_pair, i);
        cJSON *header = json_append_object(headers);
        cJSON_AddStringToObject(header, "key", g_str_equal(pair->name, "authorization") ? "Authorization" : pair->name);
        cJSON_AddStringToObject(header, "value", pair->value);
    }
    g_autofree char *text = cJSON_PrintUnformatted(request);
    *token = g_uri_escape_string(text, NULL, false);
    return 0;
}

/* `*token` stays NULL if the source gave none. */
static int get_subject_token(const struct options *options, const cJSON *account, char **token, struct error *err) {
    const cJSON *source = json_child(account, "credential_source");
    const char *command = json_text(json_child(source, "executable"), "command"), *file = json_text(source, "file");
    const char *verifier = json_text(source, "regional_cred_verification_url");
    if (verifier)
        return prove_aws_identity(options, account, verifier, token, err);
    if (command)
        return run_executable(account, command, token, err);
    if (!file && !json_text(source, "url"))
        return error_set(err, ERR_SETTING, "its credential_source is not a file, a url, an executable or AWS");
    g_autofree char *text = NULL;
    TRY(file ? read_token_file(file, &text, err) : fetch_from_url(options, source, &text, err));
    const char *member = json_text(json_child(source, "format"), "subject_token_field_name");
    *token = member ? json_member(span_of(text), member) : g_steal_pointer(&text);
    return 0;
}

static int impersonate(const struct options *options, const char *url, struct credentials *credentials,
                       struct error *err) {
    AUTO_CALL call = http_call_to("POST", g_strdup(url), NULL, options->store_timeout);
    add_bearer_token(&call, credentials->token);
    http_pairs_add(call.headers, "content-type", "application/json");
    g_autoptr(cJSON) body = cJSON_Parse("{\"scope\":[\"" GOOGLE_SCOPE "\"]}");
    g_autoptr(cJSON) reply = NULL;
    TRY(error_prefix(err, json_exchange(&call, body, &reply, err), "cannot act as its service account"));
    credentials_clear(credentials);
    credentials->token = g_strdup(json_text(reply, "accessToken"));
    const char *expiry = json_text(reply, "expireTime");
    if (!credentials->token || !expiry || parse_time(expiry, "UTC", &credentials->expires, err) < 0)
        return error_set(err, -EIO, "%s gave no access token", call.url);
    return 0;
}

int google_federate(const struct options *options, const cJSON *account, struct credentials *credentials,
                    struct error *err) {
    const char *service = json_text(account, "token_url"), *type = json_text(account, "subject_token_type");
    if (!service || !type || !json_text(account, "audience"))
        return error_set(err, ERR_SETTING, "it lacks token_url, subject_token_type or audience");
    g_autofree char *subject = NULL;
    TRY(get_subject_token(options, account, &subject, err));
    if (!subject)
        return error_set(err, -EACCES, "its credential_source gave no token");
    const char *impersonation = json_text(account, "service_account_impersonation_url");
    const char *project = json_text(account, "workforce_pool_user_project");
    g_autoptr(cJSON) billing = cJSON_CreateObject();
    cJSON_AddStringToObject(billing, "userProject", project ? project : "");
    g_autofree char *billing_text = project ? cJSON_PrintUnformatted(billing) : NULL;
    g_autoptr(GArray) form = http_pairs_new();
    http_pairs_add(form, "grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
    http_pairs_add(form, "audience", json_text(account, "audience"));
    http_pairs_add(form, "scope", GOOGLE_SCOPE);
    http_pairs_add(form, "requested_token_type", "urn:ietf:params:oauth:token-type:access_token");
    http_pairs_add(form, "subject_token", subject);
    http_pairs_add(form, "subject_token_type", type);
    http_pairs_add(form, "options", billing_text);
    AUTO_CALL call = http_call_to("POST", g_strdup(service), NULL, options->store_timeout);
    TRY(oauth_fetch(&call, form, credentials, err));
    return impersonation ? impersonate(options, impersonation, credentials, err) : 0;
}
