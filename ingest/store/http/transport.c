#include "ingest/store/http/transport.h"

#include "base/lazy.h"

#include <curl/curl.h>
#include <pthread.h>
#include <unistd.h>

enum { CONNECT_MS = 10000, METADATA_CONNECT_MS = 1000, METADATA_MS = 5000, TRANSFER_BUFFER = 512 << 10 };

#define SET LIBCURL(curl_easy_setopt)

/* Each idle handle keeps its connections open. */
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static GSList *idle_handles;

static CURL *take_handle(void) {
    pthread_mutex_lock(&idle_lock);
    CURL *handle = idle_handles ? idle_handles->data : LIBCURL(curl_easy_init)();
    idle_handles = g_slist_remove(idle_handles, handle);
    pthread_mutex_unlock(&idle_lock);
    if (!handle)
        g_error("out of memory");
    return handle;
}

static void return_handle(CURL *handle) {
    LIBCURL(curl_easy_reset)(handle);
    pthread_mutex_lock(&idle_lock);
    idle_handles = g_slist_prepend(idle_handles, handle);
    pthread_mutex_unlock(&idle_lock);
}

static size_t take_body(char *data, size_t size, size_t count, void *context) {
    struct http_call *call = context;
    struct http_sink *sink = call->status / 100 == 2 ? call->sink : NULL;
    size_t len = size * count;
    if (!sink) {
        buf_append(&call->reply, data, len);
        return len;
    }
    for (int64_t done = 0, fitting = MIN((int64_t)len, sink->room - sink->received), step; done < fitting;
         done += step) {
        if ((step = pwrite(sink->fd, data + done, fitting - done, sink->offset + sink->received + done)) < 0) {
            sink->error = errno;
            return 0;
        }
    }
    sink->received += (int64_t)len;
    return len;
}

static size_t take_header(char *data, size_t size, size_t count, void *context) {
    g_autofree char *line = g_strndup(data, size * count);
    struct http_call *call = context;
    char *colon = strchr(line, ':');
    if (g_str_has_prefix(line, "HTTP/")) {
        /* Only the last reply's headers speak of the object. Those before it are a proxy's, or an interim reply's. */
        g_array_set_size(call->reply_headers, 0);
        call->status = strtol(strchrnul(line, ' '), NULL, 10);
    } else if (colon) {
        *colon = 0;
        http_pairs_add(call->reply_headers, line, g_strstrip(colon + 1));
    }
    return size * count;
}

static int list_headers(const struct http_call *call, struct curl_slist **list, struct error *err) {
    *list = LIBCURL(curl_slist_append)(NULL, "Expect:");
    if (!http_pairs_find(call->headers, "content-type"))
        *list = LIBCURL(curl_slist_append)(*list, "Content-Type:");
    for (guint i = 0; i < call->headers->len; i++) {
        const struct http_pair *header = &g_array_index(call->headers, struct http_pair, i);
        if (strpbrk(header->value, "\r\n"))
            return error_set(err, ERR_SETTING, "the value for the header %s holds a line break", header->name);
        g_autofree char *line = g_strconcat(header->name, ": ", header->value, NULL);
        *list = LIBCURL(curl_slist_append)(*list, line);
    }
    return 0;
}

static void set_method(CURL *handle, const struct http_call *call) {
    SET(handle, CURLOPT_CUSTOMREQUEST, call->method);
    SET(handle, CURLOPT_NOBODY, (long)g_str_equal(call->method, "HEAD"));
    if (call->method[0] != 'P')
        return;
    SET(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body.len);
    SET(handle, CURLOPT_POSTFIELDS, call->body.len ? (const char *)call->body.data : "");
}

static void set_connection(CURL *handle, const struct http_call *call) {
    SET(handle, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    SET(handle, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    SET(handle, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    SET(handle, CURLOPT_USERAGENT, "landfs/" LANDFS_VERSION);
    SET(handle, CURLOPT_BUFFERSIZE, (long)TRANSFER_BUFFER);
    SET(handle, CURLOPT_UPLOAD_BUFFERSIZE, (long)TRANSFER_BUFFER);
    SET(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    SET(handle, CURLOPT_LOW_SPEED_TIME, (long)MAX(MAX(call->patience, call->silence) / G_TIME_SPAN_SECOND, 1));
    SET(handle, CURLOPT_CONNECTTIMEOUT_MS,
        (long)(call->to_metadata_service ? METADATA_CONNECT_MS
                                         : CLAMP(call->patience / 1000, METADATA_CONNECT_MS, CONNECT_MS)));
    if (call->to_metadata_service) {
        SET(handle, CURLOPT_TIMEOUT_MS, (long)METADATA_MS);
        SET(handle, CURLOPT_NOPROXY, "*");
    }
    const char *authorities = g_getenv("AWS_CA_BUNDLE") ? g_getenv("AWS_CA_BUNDLE") : g_getenv("SSL_CERT_FILE");
    if (authorities)
        SET(handle, CURLOPT_CAINFO, authorities);
}

static CURLcode exchange(CURL *handle, struct http_call *call, const char *more_query, struct curl_slist *headers,
                         char *detail) {
    g_autofree char *query = http_pairs_encode(call->query);
    g_autofree char *url = g_strconcat(call->url, *query || more_query ? "?" : "", query,
                                       *query && more_query ? "&" : "", more_query, NULL);
    SET(handle, CURLOPT_URL, url);
    SET(handle, CURLOPT_PATH_AS_IS, 1L);
    SET(handle, CURLOPT_HTTPHEADER, headers);
    SET(handle, CURLOPT_ERRORBUFFER, detail);
    SET(handle, CURLOPT_WRITEFUNCTION, take_body);
    SET(handle, CURLOPT_WRITEDATA, call);
    SET(handle, CURLOPT_HEADERFUNCTION, take_header);
    SET(handle, CURLOPT_HEADERDATA, call);
    set_method(handle, call);
    set_connection(handle, call);
    CURLcode code = LIBCURL(curl_easy_perform)(handle);
    if (code != CURLE_OK)
        call->status = 0;
    return code;
}

int transport_send(struct http_call *call, const char *more_query, bool *passing, struct error *err) {
    struct curl_slist *headers;
    int rc = list_headers(call, &headers, err);
    if (rc == 0) {
        char detail[CURL_ERROR_SIZE] = "";
        CURL *handle = take_handle();
        CURLcode code = exchange(handle, call, more_query, headers, detail);
        return_handle(handle);
        *passing = code != CURLE_OK && code != CURLE_WRITE_ERROR && code != CURLE_PEER_FAILED_VERIFICATION &&
                   code != CURLE_SSL_CACERT_BADFILE && code != CURLE_URL_MALFORMAT &&
                   code != CURLE_UNSUPPORTED_PROTOCOL;
        if (code != CURLE_OK)
            rc = error_set(err, -ECOMM, "cannot reach %s: %s", call->url,
                           *detail ? detail : LIBCURL(curl_easy_strerror)(code));
    }
    LIBCURL(curl_slist_free_all)(headers);
    return rc;
}
