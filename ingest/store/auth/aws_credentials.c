#include "base/units.h"
#include "ingest/store/auth/aws_sources.h"
#include "ingest/store/http/xml.h"

char *aws_region(const struct options *options) {
    const char *stated = setting(setting(options->region, "AWS_REGION"), "AWS_DEFAULT_REGION");
    char *region = stated ? g_strdup(stated) : aws_profile_region();
    return region ? region : g_strdup("us-east-1");
}

const char *aws_endpoint(const char *service) {
    g_autofree char *name = g_strconcat("AWS_ENDPOINT_URL_", service, NULL);
    return setting(variable(name), "AWS_ENDPOINT_URL");
}

int aws_from_settings(const struct options *options, struct credentials *credentials, struct error *err) {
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

int aws_read_credentials(struct span reply, char *(*find)(struct span, const char *), const char *token_name,
                         const char *giver, struct credentials *credentials, struct error *err) {
    credentials->id = find(reply, "AccessKeyId");
    credentials->secret = find(reply, "SecretAccessKey");
    credentials->token = find(reply, token_name);
    g_autofree char *expiry = find(reply, "Expiration");
    if (!credentials->id || !credentials->secret ||
        (expiry && parse_time(expiry, "UTC", &credentials->expires, err) < 0))
        return error_set(err, -EIO, "%s gave no credentials", giver);
    return 1;
}

int aws_assume_role(const struct options *options, const struct aws_role *role, const struct credentials *caller,
                    struct credentials *credentials, struct error *err) {
    g_autofree char *region = aws_region(options), *scope = g_strconcat(region, "/sts", NULL), *token = NULL;
    if (!caller)
        TRY(read_token_file(role->token_file, &token, err));
    const char *session =
        options->given.role_session_name ? NULL : setting(role->session_name, "AWS_ROLE_SESSION_NAME");
    g_autoptr(GArray) form = http_pairs_new();
    http_pairs_add(form, "Action", caller ? "AssumeRole" : "AssumeRoleWithWebIdentity");
    http_pairs_add(form, "Version", "2011-06-15");
    http_pairs_add(form, "RoleArn", role->arn);
    http_pairs_add(form, "RoleSessionName", session ? session : options->role_session_name);
    http_pairs_add(form, "ExternalId", caller ? role->external_id : NULL);
    http_pairs_add(form, "DurationSeconds", role->seconds);
    http_pairs_add(form, "WebIdentityToken", token);
    g_autofree char *body = http_pairs_encode(form);
    const char *endpoint = options->sts_endpoint ? options->sts_endpoint : aws_endpoint("STS");
    AUTO_CALL call =
        http_call_to("POST", endpoint ? g_strdup(endpoint) : aws_address("sts", region), NULL, options->store_timeout);
    call.body = span_of(body);
    http_pairs_add(call.headers, "content-type", "application/x-www-form-urlencoded");
    if (caller)
        aws_sign(caller, scope, g_get_real_time(), &call);
    TRY(error_prefix(err, http_perform(&call, err), "cannot assume the role %s", role->arn));
    return aws_read_credentials(buf_span(&call.reply), xml_find, "SessionToken", call.url, credentials, err);
}

static int from_web_identity(const struct options *options, struct credentials *credentials, struct error *err) {
    struct aws_role role = {.arn = variable("AWS_ROLE_ARN"), .token_file = variable("AWS_WEB_IDENTITY_TOKEN_FILE")};
    return role.arn && role.token_file ? aws_assume_role(options, &role, NULL, credentials, err) : 0;
}

int aws_from_container(const struct options *options, struct credentials *credentials, struct error *err) {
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
    return aws_read_credentials(buf_span(&call.reply), json_member, "Token", call.url, credentials, err);
}

int aws_from_instance(const struct options *options, struct credentials *credentials, struct error *err) {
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
    return aws_read_credentials(buf_span(&call.reply), json_member, "Token", call.url, credentials, err);
}

int aws_find_credentials(const struct options *options, struct credentials *credentials, struct error *err) {
    static int (*const sources[])(const struct options *, struct credentials *, struct error *) = {
        aws_from_settings, from_web_identity, aws_from_profile, aws_from_container, aws_from_instance};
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
        return aws_find_credentials(options, credentials, err);
    AUTO_CREDENTIALS caller = {0};
    TRY(aws_find_credentials(options, &caller, err));
    struct aws_role role = {.arn = options->role_arn, .external_id = options->role_external_id};
    TRY(aws_assume_role(options, &role, &caller, credentials, err));
    return 0;
}
