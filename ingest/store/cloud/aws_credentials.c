/* Each source returns 1 when it has filled the credentials, and 0 when it does not apply. */
#include "base/ini.h"
#include "base/units.h"
#include "ingest/store/cloud/aws.h"
#include "ingest/store/cloud/xml.h"

struct profile_search {
    char *section;
    const char *key;
    char *value;
};

static int keep_match(void *context, const char *section, const char *key, const char *value, struct error *err) {
    (void)err;
    struct profile_search *search = context;
    if (!search->value && g_str_equal(section, search->section) && g_str_equal(key, search->key))
        search->value = g_strdup(value);
    return 0;
}

static void search_file(struct profile_search *search, const char *path_variable, const char *name) {
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".aws", name, NULL);
    struct error absent;
    (void)!ini_read(variable_or(path_variable, usual), keep_match, search, &absent);
    g_free(search->section);
}

static char *profile_value(const char *key) {
    const char *profile = variable_or("AWS_PROFILE", "default");
    struct profile_search search = {.section = g_strdup(profile), .key = key};
    search_file(&search, "AWS_SHARED_CREDENTIALS_FILE", "credentials");
    search.section = g_strconcat(g_str_equal(profile, "default") ? "" : "profile ", profile, NULL);
    search_file(&search, "AWS_CONFIG_FILE", "config");
    return search.value;
}

char *aws_region(const struct options *options) {
    const char *stated = setting(setting(options->region, "AWS_REGION"), "AWS_DEFAULT_REGION");
    char *region = stated ? g_strdup(stated) : profile_value("region");
    return region ? region : g_strdup("us-east-1");
}

const char *aws_endpoint(const char *service) {
    g_autofree char *name = g_strconcat("AWS_ENDPOINT_URL_", service, NULL);
    return setting(variable(name), "AWS_ENDPOINT_URL");
}

static int from_settings(const struct options *options, struct credentials *credentials, struct error *err) {
    bool stated = options->aws_access_key != NULL;
    credentials->id = g_strdup(setting(options->aws_access_key, "AWS_ACCESS_KEY_ID"));
    if (!credentials->id)
        return 0;
    credentials->secret = g_strdup(stated ? options->aws_secret_key : variable("AWS_SECRET_ACCESS_KEY"));
    credentials->token = g_strdup(stated ? NULL : variable("AWS_SESSION_TOKEN"));
    if (!credentials->secret)
        return error_set(err, ERR_SETTING, "there is an AWS access key but no secret; set %s",
                         stated ? "awsSecretKey" : "AWS_SECRET_ACCESS_KEY");
    return 1;
}

static int from_profile(const struct options *options, struct credentials *credentials, struct error *err) {
    (void)options;
    credentials->id = profile_value("aws_access_key_id");
    credentials->secret = profile_value("aws_secret_access_key");
    credentials->token = profile_value("aws_session_token");
    bool found = credentials->id && credentials->secret;
    /* Going on would act as this machine's role, which is not whom the user named. */
    if (!found && variable("AWS_PROFILE"))
        return error_set(err, -EACCES,
                         "the AWS profile %s has no keys, and landfs reads no role_arn, SSO or credential_process from "
                         "one; set the option roleArn, or use `aws configure export-credentials`",
                         variable("AWS_PROFILE"));
    return found;
}

static int read_reply(const struct http_call *call, char *(*find)(struct span, const char *), const char *token_name,
                      struct credentials *credentials, struct error *err) {
    struct span reply = buf_span(&call->reply);
    credentials->id = find(reply, "AccessKeyId");
    credentials->secret = find(reply, "SecretAccessKey");
    credentials->token = find(reply, token_name);
    g_autofree char *expiry = find(reply, "Expiration");
    if (!credentials->id || !credentials->secret ||
        (expiry && parse_time(expiry, "UTC", &credentials->expires, err) < 0))
        return error_set(err, -EIO, "%s gave no credentials", call->url);
    return 1;
}

/* `caller` is NULL for a request that proves itself. */
static int assume_role(const struct options *options, GArray *form, const struct credentials *caller,
                       struct credentials *credentials, struct error *err) {
    g_autofree char *region = aws_region(options), *scope = g_strconcat(region, "/sts", NULL);
    const char *endpoint = options->sts_endpoint ? options->sts_endpoint : aws_endpoint("STS");
    char *url = endpoint ? g_strdup(endpoint) : g_strdup_printf("https://sts.%s.amazonaws.com/", region);
    AUTO_CALL call = http_call_to("POST", url, NULL, options->store_timeout);
    const char *session = options->given.role_session_name ? NULL : variable("AWS_ROLE_SESSION_NAME");
    http_pairs_add(form, "Version", "2011-06-15");
    http_pairs_add(form, "RoleSessionName", session ? session : options->role_session_name);
    g_autofree char *body = http_pairs_encode(form);
    call.body = span_of(body);
    http_pairs_add(call.headers, "content-type", "application/x-www-form-urlencoded");
    if (caller)
        aws_sign(caller, scope, g_get_real_time(), &call);
    TRY(error_prefix(err, http_perform(&call, err), "cannot assume the role %s", http_pairs_find(form, "RoleArn")));
    return read_reply(&call, xml_find, "SessionToken", credentials, err);
}

static int from_web_identity(const struct options *options, struct credentials *credentials, struct error *err) {
    const char *file = variable("AWS_WEB_IDENTITY_TOKEN_FILE"), *role = variable("AWS_ROLE_ARN");
    if (!file || !role)
        return 0;
    g_autofree char *token = NULL;
    TRY(read_token_file(file, &token, err));
    g_autoptr(GArray) form = http_pairs_new();
    http_pairs_add(form, "Action", "AssumeRoleWithWebIdentity");
    http_pairs_add(form, "RoleArn", role);
    http_pairs_add(form, "WebIdentityToken", token);
    return assume_role(options, form, NULL, credentials, err);
}

static int from_container(const struct options *options, struct credentials *credentials, struct error *err) {
    (void)options;
    const char *relative = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *full = variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (!relative && !full)
        return 0;
    AUTO_CALL call = metadata_call("GET", relative ? "http://169.254.170.2" : full, relative);
    const char *file = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    g_autofree char *token = file ? NULL : g_strdup(variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
    if (file)
        TRY(read_token_file(file, &token, err));
    http_pairs_add(call.headers, "authorization", token);
    TRY(http_perform(&call, err));
    return read_reply(&call, json_member, "Token", credentials, err);
}

static int from_instance(const struct options *options, struct credentials *credentials, struct error *err) {
    if (!options->metadata_services || variable_is_true("AWS_EC2_METADATA_DISABLED"))
        return 0;
    const char *service = variable_or("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://169.254.169.254");
    AUTO_CALL session = metadata_call("PUT", service, "/latest/api/token");
    http_pairs_add(session.headers, "x-aws-ec2-metadata-token-ttl-seconds", "300");
    if (http_perform(&session, err) < 0)
        return 0;
    AUTO_CALL roles = metadata_call("GET", service, "/latest/meta-data/iam/security-credentials/");
    http_pairs_add(roles.headers, "x-aws-ec2-metadata-token", buf_text(&session.reply));
    if (http_perform(&roles, err) < 0)
        return 0;
    g_autofree char *role = g_strndup(buf_text(&roles.reply), strcspn(buf_text(&roles.reply), "\r\n"));
    AUTO_CALL call = metadata_call("GET", roles.url, role);
    http_pairs_add(call.headers, "x-aws-ec2-metadata-token", buf_text(&session.reply));
    TRY(http_perform(&call, err));
    return read_reply(&call, json_member, "Token", credentials, err);
}

static int find_credentials(const struct options *options, struct credentials *credentials, struct error *err) {
    static int (*const sources[])(const struct options *, struct credentials *, struct error *) = {
        from_settings, from_web_identity, from_profile, from_container, from_instance};
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        credentials_clear(credentials);
        int rc = sources[i](options, credentials, err);
        if (rc != 0)
            return MIN(rc, 0);
    }
    return error_set(err, -EACCES,
                     "no AWS credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, "
                     "or give this machine a role");
}

int aws_fetch_credentials(const struct signer *signer, struct credentials *credentials, struct error *err) {
    const struct options *options = signer->options;
    if (!options->role_arn)
        return find_credentials(options, credentials, err);
    AUTO_CREDENTIALS caller = {0};
    TRY(find_credentials(options, &caller, err));
    g_autoptr(GArray) form = http_pairs_new();
    http_pairs_add(form, "Action", "AssumeRole");
    http_pairs_add(form, "RoleArn", options->role_arn);
    http_pairs_add(form, "ExternalId", options->role_external_id);
    TRY(assume_role(options, form, &caller, credentials, err));
    return 0;
}
