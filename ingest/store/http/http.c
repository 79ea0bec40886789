#include "ingest/store/http/http.h"

#include "ingest/store/http/signer.h"
#include "ingest/store/http/transport.h"
#include "ingest/store/http/xml.h"

#include <time.h>

static const int64_t first_pause = 100 * G_TIME_SPAN_MILLISECOND, longest_pause = 20 * G_TIME_SPAN_SECOND;

static void pair_clear(void *pointer) {
    struct http_pair *pair = pointer;
    g_free(pair->name);
    g_free(pair->value);
}

GArray *http_pairs_new(void) {
    GArray *pairs = g_array_new(false, false, sizeof(struct http_pair));
    g_array_set_clear_func(pairs, pair_clear);
    return pairs;
}

void http_pairs_add(GArray *pairs, const char *name, const char *value) {
    if (value)
        g_array_append_val(pairs, ((struct http_pair){g_strdup(name), g_strdup(value)}));
}

const char *http_pairs_find(const GArray *pairs, const char *name) {
    for (guint i = 0; i < pairs->len; i++)
        if (g_ascii_strcasecmp(g_array_index(pairs, struct http_pair, i).name, name) == 0)
            return g_array_index(pairs, struct http_pair, i).value;
    return NULL;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct http_pair *)a)->name, ((const struct http_pair *)b)->name);
}

GArray *http_pairs_sorted(const GArray *pairs, const char *prefix) {
    GArray *sorted = http_pairs_new();
    for (guint i = 0; i < pairs->len; i++) {
        const struct http_pair *pair = &g_array_index(pairs, struct http_pair, i);
        if (g_str_has_prefix(pair->name, prefix))
            http_pairs_add(sorted, pair->name, pair->value);
    }
    g_array_sort(sorted, by_name);
    return sorted;
}

char *http_pairs_encode(const GArray *pairs) {
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < pairs->len; i++) {
        const struct http_pair *pair = &g_array_index(pairs, struct http_pair, i);
        g_string_append(text, i ? "&" : "");
        g_string_append_uri_escaped(text, pair->name, NULL, false);
        g_string_append_c(text, '=');
        g_string_append_uri_escaped(text, pair->value, NULL, false);
    }
    return g_string_free(text, false);
}

char *http_encode_path(const char *path) {
    return g_uri_escape_string(path, "/", false);
}

char *http_decode_form(const char *text) {
    g_autofree char *spaced = g_strdelimit(g_strdup(text), "+", ' ');
    return g_uri_unescape_string(spaced, NULL);
}

const char *http_url_path(const char *url) {
    const char *slashes = strstr(url, "//");
    return strchrnul(slashes ? slashes + 2 : url, '/');
}

/* Names of days and months follow LC_TIME, which landfs never sets. */
#define HTTP_DATE "%a, %d %b %Y %H:%M:%S GMT"

char *http_format_date(int64_t time, char out[static HTTP_DATE_SIZE]) {
    struct tm parts;
    strftime(out, HTTP_DATE_SIZE, HTTP_DATE, gmtime_r(&(time_t){time / G_TIME_SPAN_SECOND}, &parts));
    return out;
}

int64_t http_parse_date(const char *text) {
    struct tm parts = {0};
    return text && strptime(text, HTTP_DATE, &parts) ? timegm(&parts) * G_TIME_SPAN_SECOND : 0;
}

struct http_call http_call_to(const char *method, char *url, struct signer *signer, int64_t patience) {
    return (struct http_call){.method = method,
                              .url = url,
                              .query = http_pairs_new(),
                              .headers = http_pairs_new(),
                              .signer = signer,
                              .patience = patience,
                              .reply_headers = http_pairs_new()};
}

void http_call_free(struct http_call *call) {
    g_free(call->url);
    g_array_unref(call->query);
    g_array_unref(call->headers);
    g_array_unref(call->reply_headers);
    buf_free(&call->reply);
}

/* JSON services put a refusal's parts at the top, or within `error`. */
static char *json_refusal_part(struct span reply, const char *name) {
    g_autoptr(cJSON) body = cJSON_ParseWithLength((const char *)reply.data, reply.len);
    const char *text = json_text(body, name);
    return g_strdup(text ? text : json_text(json_child(body, "error"), name));
}

static char *refusal_code(const struct http_call *call) {
    static const char *const names[] = {"error_code", "__type", "type", "status"};
    struct span reply = buf_span(&call->reply);
    char *code = g_strdup(http_pairs_find(call->reply_headers, "x-ms-error-code"));
    code = code ? code : xml_find(reply, "Code");
    for (size_t i = 0; !code && i < G_N_ELEMENTS(names); i++)
        code = json_refusal_part(reply, names[i]);
    return code;
}

static char *refusal_message(const struct http_call *call) {
    char *message = xml_find(buf_span(&call->reply), "Message");
    return message ? message : json_refusal_part(buf_span(&call->reply), "message");
}

/* Only the code and the first line of the message: the rest of an error's body may repeat the request's tokens. */
static int describe_refusal(const struct http_call *call, const char *code, struct error *err) {
    long status = call->status;
    g_autofree char *message = refusal_message(call);
    AUTO_BUF text = {0};
    buf_printf(&text, "%s %s: HTTP %ld", call->method, call->url, status);
    if (code)
        buf_printf(&text, " %s", code);
    if (message)
        buf_printf(&text, " (%.*s)", (int)MIN(strcspn(message, "\n"), 300), message);
    if (status == 401 || status == 403)
        buf_append_text(&text, "; check the credentials and what they permit");
    bool no_bucket = g_strcmp0(code, "NoSuchBucket") == 0 || g_strcmp0(code, "ContainerNotFound") == 0;
    bool is_closed = status == 401 || status == 403 || g_strcmp0(code, "BlobArchived") == 0;
    int rc = status == 404 && !no_bucket      ? -ENOENT
             : is_closed                      ? -EACCES
             : status == 409 || status == 412 ? -EEXIST
                                              : -EIO;
    return error_set(err, rc, "%s", buf_text(&text));
}

enum next_step { STEP_STOP, STEP_PAUSE, STEP_NEW_CREDENTIALS };

/* AWS throttles with 400 or 403 too, under many names. A body that fails its checksum was damaged on the way. */
static bool is_passing(const struct http_call *call, const char *code) {
    static const char *const passing[] = {"RequestTimeout",
                                          "OperationAborted",
                                          "SlowDown",
                                          "RequestLimitExceeded",
                                          "TooManyRequestsException",
                                          "BandwidthLimitExceeded",
                                          "PriorRequestNotComplete",
                                          "IDPCommunicationError",
                                          "BadDigest",
                                          "XAmzContentChecksumMismatch",
                                          "XAmzContentSHA256Mismatch",
                                          "Md5Mismatch",
                                          NULL};
    if (!code || (call->status == 409 && call->conflict_is_final))
        return false;
    code = strrchr(code, '#') ? strrchr(code, '#') + 1 : code;
    return strstr(code, "Throttl") || g_str_equal(code, "ConditionalRequestConflict") || g_strv_contains(passing, code);
}

/* S3 refuses a request that was meant for another region, and names the bucket's. */
static bool follow_region(const struct http_call *call) {
    bool is_redirect = call->to_s3 && (call->status == 301 || call->status == 307 || call->status == 400);
    const char *region = is_redirect ? http_pairs_find(call->reply_headers, "x-amz-bucket-region") : NULL;
    if (!region || !*region || region[strspn(region, G_CSET_a_2_z G_CSET_DIGITS "-")])
        return false;
    signer_set_region(call->signer, region);
    return true;
}

static int judge(struct http_call *call, enum next_step *next, struct error *err) {
    long status = call->status;
    if (status / 100 == 2) {
        g_autofree char *proof = call->reply_element ? xml_find(buf_span(&call->reply), call->reply_element) : NULL;
        if (!call->reply_element || proof)
            return 0;
    }
    g_autofree char *code = refusal_code(call);
    if (status / 100 == 2 || status == 408 || status == 429 || (status >= 500 && status != 501) ||
        is_passing(call, code))
        *next = STEP_PAUSE;
    /* S3 answers an expired token with 400, and the reply to a HEAD has no code. */
    else if (status == 401 || status == 403 || g_strcmp0(code, "ExpiredToken") == 0 || (status == 400 && !code))
        *next = STEP_NEW_CREDENTIALS;
    return describe_refusal(call, code, err);
}

static int try_once(struct http_call *call, enum next_step *next, struct error *err) {
    guint own_headers = call->headers->len;
    g_autofree char *signed_query = NULL;
    *next = STEP_STOP;
    call->status = 0;
    call->reply.len = 0;
    if (call->sink)
        call->sink->received = 0;
    g_array_set_size(call->reply_headers, 0);
    if (call->signer)
        TRY(signer_sign(call->signer, call, &signed_query, err));
    bool passing = false;
    int rc = transport_send(call, signed_query, &passing, err);
    g_array_set_size(call->headers, own_headers);
    if (passing)
        *next = STEP_PAUSE;
    return rc < 0 ? rc : judge(call, next, err);
}

static int64_t pause_before_retry(const struct http_call *call, int64_t limit) {
    const char *asked = http_pairs_find(call->reply_headers, "retry-after");
    guint64 seconds = 0;
    if (asked)
        g_ascii_string_to_unsigned(asked, 10, 0, G_MAXINT32, &seconds, NULL);
    return (int64_t)seconds * G_TIME_SPAN_SECOND + g_random_int_range(0, (gint32)limit);
}

static int persist(struct http_call *call, int64_t deadline, struct error *err) {
    bool renewed = false, redirected = false;
    for (int64_t limit = first_pause;; limit = MIN(2 * limit, longest_pause)) {
        enum next_step next;
        int rc = try_once(call, &next, err);
        if (!redirected && follow_region(call)) {
            redirected = true;
            continue;
        }
        if (next == STEP_NEW_CREDENTIALS && call->signer && !renewed) {
            signer_forget(call->signer);
            renewed = true;
            continue;
        }
        if (next != STEP_PAUSE || call->to_metadata_service)
            return rc;
        int64_t left = deadline - g_get_monotonic_time();
        if (left <= 0)
            return rc == -EEXIST ? -EIO : rc; /* a conflict that never cleared does not say that the key is taken */
        int64_t pause = pause_before_retry(call, limit);
        g_usleep(MIN(pause, left));
    }
}

/* Once a service is known to be down, each call gets one try: a batch has many to make, or to undo, before it ends. */
int http_perform(struct http_call *call, struct error *err) {
    int64_t now = g_get_monotonic_time(), gave_up_at = call->signer ? call->signer->gave_up_at : 0;
    int rc = persist(call, gave_up_at && now < gave_up_at + call->patience ? now : now + call->patience, err);
    if (call->signer)
        call->signer->gave_up_at = rc == -ECOMM ? g_get_monotonic_time() : 0;
    return rc;
}
