/* The profiles of ~/.aws/credentials and ~/.aws/config. */
#include "base/ini.h"
#include "base/units.h"
#include "ingest/store/auth/aws_sources.h"

enum { LONGEST_ROLE_CHAIN = 10 };

struct profile_section {
    const char *kind, *name; /* `[kind name]`, or with no kind `[name]` */
    GHashTable *values;
};

static bool is_section(const char *title, const struct profile_section *section) {
    if (!section->kind || (g_str_equal(title, "default") && g_str_equal(section->kind, "profile")))
        return g_str_equal(title, section->name);
    g_auto(GStrv) words = NULL;
    return g_shell_parse_argv(title, NULL, &words, NULL) &&
           g_strv_equal((const char *const *)words, (const char *[]){section->kind, section->name, NULL});
}

static int keep_value(void *context, const char *title, const char *key, const char *value,
                      G_GNUC_UNUSED struct error *err) {
    struct profile_section *section = context;
    if (*value && is_section(title, section) && !g_hash_table_contains(section->values, key))
        g_hash_table_insert(section->values, g_strdup(key), g_strdup(value));
    return 0;
}

static void read_section(const char *path_variable, const char *file, struct profile_section section) {
    g_autofree char *usual = g_build_filename(g_get_home_dir(), ".aws", file, NULL);
    struct error absent;
    (void)!ini_read(variable_or(path_variable, usual), keep_value, &section, &absent);
}

static GHashTable *read_profile(const char *name) {
    GHashTable *values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    read_section("AWS_SHARED_CREDENTIALS_FILE", "credentials", (struct profile_section){NULL, name, values});
    read_section("AWS_CONFIG_FILE", "config", (struct profile_section){"profile", name, values});
    const char *session = g_hash_table_lookup(values, "sso_session");
    if (session)
        read_section("AWS_CONFIG_FILE", "config", (struct profile_section){"sso-session", session, values});
    return values;
}

static const char *value_of(GHashTable *profile, const char *key) {
    return g_hash_table_lookup(profile, key);
}

char *aws_profile_region(void) {
    g_autoptr(GHashTable) profile = read_profile(variable_or("AWS_PROFILE", "default"));
    return g_strdup(value_of(profile, "region"));
}

static int from_keys(GHashTable *profile, struct credentials *credentials) {
    if (!value_of(profile, "aws_access_key_id") || !value_of(profile, "aws_secret_access_key"))
        return 0;
    credentials->id = g_strdup(value_of(profile, "aws_access_key_id"));
    credentials->secret = g_strdup(value_of(profile, "aws_secret_access_key"));
    credentials->token = g_strdup(value_of(profile, "aws_session_token"));
    return 1;
}

static int from_process(const char *command, struct credentials *credentials, struct error *err) {
    g_autofree char *output = NULL;
    TRY(run_credential_program(command, NULL, &output, err));
    return aws_read_credentials(span_of(output), json_member, "SessionToken", "credential_process", credentials, err);
}

/* Only the AWS CLI renews the token: doing so here could spend the refresh token that it holds. */
static int read_sso_token(const char *session, char **token, struct error *err) {
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA1, session, -1);
    g_autofree char *path = g_strconcat(g_get_home_dir(), "/.aws/sso/cache/", hash, ".json", NULL), *text = NULL;
    int rc = read_token_file(path, &text, err);
    g_autofree char *expiry = rc == 0 ? json_member(span_of(text), "expiresAt") : NULL;
    int64_t expires;
    bool has_expired = expiry && parse_time(expiry, "UTC", &expires, err) == 0 && expires < g_get_real_time();
    if (rc < 0 || has_expired || !(*token = json_member(span_of(text), "accessToken")))
        return error_set(err, -EACCES, "its SSO session has ended, or never began; run `aws sso login`");
    return 0;
}

static int from_sso(const struct options *options, GHashTable *profile, struct credentials *credentials,
                    struct error *err) {
    const char *session = value_of(profile, value_of(profile, "sso_session") ? "sso_session" : "sso_start_url");
    const char *region = value_of(profile, "sso_region"), *role = value_of(profile, "sso_role_name");
    if (!session || !region || !role)
        return error_set(err, ERR_SETTING, "it lacks sso_start_url, sso_region or sso_role_name");
    g_autofree char *token = NULL;
    TRY(read_sso_token(session, &token, err));
    g_autofree char *portal = aws_endpoint("SSO") ? g_strdup(aws_endpoint("SSO")) : aws_address("portal.sso", region);
    AUTO_CALL call =
        http_call_to("GET", g_build_path("/", portal, "federation/credentials", NULL), NULL, options->store_timeout);
    http_pairs_add(call.query, "account_id", value_of(profile, "sso_account_id"));
    http_pairs_add(call.query, "role_name", role);
    http_pairs_add(call.headers, "x-amz-sso_bearer_token", token);
    g_autoptr(cJSON) reply = NULL;
    TRY(error_prefix(err, json_exchange(&call, NULL, &reply, err), "SSO refused; try `aws sso login`"));
    const cJSON *keys = json_child(reply, "roleCredentials");
    *credentials = (struct credentials){
        g_strdup(json_text(keys, "accessKeyId")), g_strdup(json_text(keys, "secretAccessKey")),
        g_strdup(json_text(keys, "sessionToken")), json_integer(keys, "expiration", 0) * G_TIME_SPAN_MILLISECOND};
    return credentials->id && credentials->secret ? 1 : error_set(err, -EIO, "%s gave no credentials", call.url);
}

static int from_named_profile(const struct options *options, const char *name, int depth,
                              struct credentials *credentials, struct error *err);

static int find_caller(const struct options *options, GHashTable *profile, int depth, struct credentials *caller,
                       struct error *err) {
    const char *source = value_of(profile, "credential_source"), *parent = value_of(profile, "source_profile");
    if (parent)
        return from_named_profile(options, parent, depth + 1, caller, err);
    return g_strcmp0(source, "Environment") == 0           ? aws_from_settings(options, caller, err)
           : g_strcmp0(source, "EcsContainer") == 0        ? aws_from_container(options, caller, err)
           : g_strcmp0(source, "Ec2InstanceMetadata") == 0 ? aws_from_instance(options, caller, err)
                                                           : 0;
}

static int from_role(const struct options *options, GHashTable *profile, int depth, struct credentials *credentials,
                     struct error *err) {
    struct aws_role role = {.arn = value_of(profile, "role_arn"),
                            .external_id = value_of(profile, "external_id"),
                            .session_name = value_of(profile, "role_session_name"),
                            .seconds = value_of(profile, "duration_seconds"),
                            .token_file = value_of(profile, "web_identity_token_file")};
    if (value_of(profile, "mfa_serial"))
        return error_set(err, ERR_SETTING,
                         "it has mfa_serial, and landfs cannot ask for a code; use credential_process");
    if (depth >= LONGEST_ROLE_CHAIN)
        return error_set(err, ERR_SETTING, "its source_profile leads in a circle");
    if (role.token_file)
        return aws_assume_role(options, &role, NULL, credentials, err);
    AUTO_CREDENTIALS caller = {0};
    int found = find_caller(options, profile, depth, &caller, err);
    if (found == 0)
        return error_set(err, -EACCES, "no source_profile or credential_source gives it credentials for its role_arn");
    return found < 0 ? found : aws_assume_role(options, &role, &caller, credentials, err);
}

/* As the source of another's role, a profile's keys come before its own role. That lets it be its own source. */
static int from_named_profile(const struct options *options, const char *name, int depth,
                              struct credentials *credentials, struct error *err) {
    g_autoptr(GHashTable) profile = read_profile(name);
    if ((depth > 0 || !value_of(profile, "role_arn")) && from_keys(profile, credentials))
        return 1;
    const char *command = value_of(profile, "credential_process");
    return value_of(profile, "role_arn")         ? from_role(options, profile, depth, credentials, err)
           : value_of(profile, "sso_account_id") ? from_sso(options, profile, credentials, err)
           : command                             ? from_process(command, credentials, err)
                                                 : 0;
}

int aws_from_profile(const struct options *options, struct credentials *credentials, struct error *err) {
    const char *name = variable_or("AWS_PROFILE", "default");
    int found = from_named_profile(options, name, 0, credentials, err);
    /* Going on would act as this machine's role, which is not whom the user named. */
    if (found == 0 && variable("AWS_PROFILE"))
        return error_set(err, -EACCES, "the AWS profile %s has no keys, role_arn, SSO account or credential_process",
                         name);
    return error_prefix(err, found, "the AWS profile %s", name);
}
