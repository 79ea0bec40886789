#include "ingest/store/http/signer.h"

#include "base/io.h"

#include <fcntl.h>

enum { LARGEST_TOKEN_FILE = 1 << 20 };
static const int64_t renewal_margin = 5 * G_TIME_SPAN_MINUTE;

void credentials_clear(struct credentials *credentials) {
    g_free(credentials->id);
    g_free(credentials->secret);
    g_free(credentials->token);
    *credentials = (struct credentials){0};
}

struct signer *signer_new(const struct options *options, struct signer model) {
    struct signer *signer = g_memdup2(&model, sizeof model);
    signer->options = options_copy(options);
    pthread_mutex_init(&signer->lock, NULL);
    return signer;
}

void signer_free(struct signer *signer) {
    if (!signer)
        return;
    credentials_clear(&signer->current);
    options_free(signer->options);
    g_free(signer->scope);
    g_free(signer->amazon_bucket);
    g_free(signer);
}

/* Credentials that never expire are looked up again too, since their file may have been rewritten. */
static int renew(struct signer *signer, int64_t now, struct error *err) {
    AUTO_CREDENTIALS fresh = {0};
    int rc = signer->fetch(signer, &fresh, err);
    if (rc < 0 && !(signer->renew_at && now < signer->current.expires))
        return rc == -ENOENT || rc == -EEXIST ? -EACCES : rc; /* those two would seem to speak of the object */
    if (rc == 0) {
        credentials_clear(&signer->current);
        signer->current = fresh;
        fresh = (struct credentials){0};
    }
    int64_t left = signer->current.expires ? signer->current.expires - now : 2 * renewal_margin;
    signer->renew_at = now + MAX(left - renewal_margin, left / 2);
    return 0;
}

int signer_sign(struct signer *signer, struct http_call *call, char **query, struct error *err) {
    pthread_mutex_lock(&signer->lock);
    int64_t now = g_get_real_time();
    int rc = now >= signer->renew_at ? renew(signer, now, err) : 0;
    if (rc == 0)
        signer->apply(signer, &signer->current, call, query);
    pthread_mutex_unlock(&signer->lock);
    return rc;
}

void signer_forget(struct signer *signer) {
    pthread_mutex_lock(&signer->lock);
    signer->renew_at = 0;
    pthread_mutex_unlock(&signer->lock);
}

void signer_set_region(struct signer *signer, const char *region) {
    pthread_mutex_lock(&signer->lock);
    g_free(signer->scope);
    signer->scope = g_strconcat(region, "/s3", NULL);
    pthread_mutex_unlock(&signer->lock);
}

const char *variable(const char *name) {
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

const char *variable_or(const char *name, const char *otherwise) {
    return variable(name) ? variable(name) : otherwise;
}

bool variable_is_true(const char *name) {
    return g_ascii_strcasecmp(variable_or(name, ""), "true") == 0;
}

struct http_call metadata_call(const char *method, const char *service, const char *path) {
    struct http_call call = http_call_to(method, g_build_path("/", service, path, NULL), NULL, G_TIME_SPAN_MINUTE);
    call.to_metadata_service = true;
    return call;
}

const char *setting(const char *option, const char *variable_name) {
    return option ? option : variable(variable_name);
}

int read_token_file(const char *path, char **token, struct error *err) {
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "cannot read the credentials in %s", path);
    AUTO_BUF text = {0};
    TRY(io_read_all(fd, LARGEST_TOKEN_FILE, &text, path, err));
    *token = g_strstrip(g_strdup(buf_text(&text)));
    return 0;
}

int oauth_fetch(struct http_call *call, const GArray *form, struct credentials *credentials, struct error *err) {
    g_autofree char *body = form ? http_pairs_encode(form) : NULL;
    if (form) {
        call->body = span_of(body);
        http_pairs_add(call->headers, "content-type", "application/x-www-form-urlencoded");
    }
    int rc = http_perform(call, err);
    struct span reply = buf_span(&call->reply);
    g_autofree char *refusal = json_member(reply, "error");
    TRY(error_prefix(err, rc, "cannot get a token (%s)", refusal ? refusal : "no reason given"));
    if (!(credentials->token = json_member(reply, "access_token")))
        return error_set(err, -EIO, "%s gave no access token", call->url);
    g_autofree char *lifetime = json_member(reply, "expires_in"), *end = json_member(reply, "expires_on");
    int64_t seconds = CLAMP(g_ascii_strtoll(end ? end : lifetime ? lifetime : "3600", NULL, 10), 0, G_MAXUINT32);
    credentials->expires = (end ? 0 : g_get_real_time()) + seconds * G_TIME_SPAN_SECOND;
    return 0;
}

/* Its arguments may hold secrets, so only its name is shown. */
int run_credential_program(const char *command, char **environment, char **output, struct error *err) {
    g_auto(GStrv) words = NULL;
    g_autoptr(GError) failure = NULL;
    int status;
    if (!g_shell_parse_argv(command, NULL, &words, NULL))
        return error_set(err, ERR_SETTING, "the command that gives the credentials is empty, or has an open quote");
    if (!g_spawn_sync(NULL, words, environment, G_SPAWN_SEARCH_PATH, NULL, NULL, output, NULL, &status, &failure))
        return error_set(err, -EACCES, "cannot get credentials: %s", failure->message);
    if (status != 0)
        return error_set(err, -EACCES, "cannot get credentials: %s failed; run it by hand to see why", words[0]);
    return 0;
}

void add_bearer_token(struct http_call *call, const char *token) {
    g_autofree char *value = g_strconcat("Bearer ", token, NULL);
    http_pairs_add(call->headers, "authorization", value);
}

void apply_bearer_token(G_GNUC_UNUSED const struct signer *signer, const struct credentials *credentials,
                        struct http_call *call, G_GNUC_UNUSED char **query) {
    add_bearer_token(call, credentials->token);
}

void hmac_sha256(struct span key, struct span text, uint8_t out[static HMAC_SIZE]) {
    GHmac *hmac = g_hmac_new(G_CHECKSUM_SHA256, key.len ? key.data : (const guchar *)"", key.len);
    g_hmac_update(hmac, text.data, (gssize)text.len);
    g_hmac_get_digest(hmac, out, &(gsize){HMAC_SIZE});
    g_hmac_unref(hmac);
}
