#include "state/control/scrape.h"

#include "base/io.h"
#include "base/lazy.h"
#include "base/log.h"
#include "state/report/human.h"
#include "state/report/overview.h"
#include "state/report/reports.h"

#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>

enum { MOST_CONNECTIONS = 32, IDLE_SECONDS = 10 };

struct scrape_server {
    struct report_origin origin;
    int listener; /* until the daemon takes it */
    struct MHD_Daemon *daemon;
};

static int listen_at(const struct addrinfo *place, struct error *err) {
    int listener = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 && setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(listener, place->ai_addr, place->ai_addrlen) == 0 && listen(listener, MOST_CONNECTIONS) == 0)
        return listener;
    error_errno(err, "cannot listen");
    io_close(&listener);
    return ERR_SETTING;
}

static int open_listener(const char *address, struct error *err) {
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    g_autofree char *host = colon && colon > address ? g_strndup(address, colon - address) : g_strdup("127.0.0.1");
    if (!g_ascii_string_to_unsigned(port, 10, 1, G_MAXUINT16, NULL, NULL))
        return error_set(err, ERR_SETTING, "write it like 127.0.0.1:9400");
    struct addrinfo *places;
    int failure = getaddrinfo(g_strstrip(g_strdelimit(host, "[]", ' ')), port,
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &places);
    if (failure)
        return error_set(err, ERR_SETTING, "%s", gai_strerror(failure));
    int listener = listen_at(places, err);
    freeaddrinfo(places);
    return listener;
}

int scrape_server_open(const char *address, struct keeper *keeper, struct scrape_server **server, struct error *err) {
    int listener = open_listener(address, err);
    TRY(error_prefix(err, listener, "option metricsAddress=%s", address));
    *server = g_new(struct scrape_server, 1);
    **server = (struct scrape_server){{keeper_state_directory(keeper), keeper, false}, listener, NULL};
    return 0;
}

/* Returns the HTTP status. */
static unsigned answer(const struct scrape_server *server, const char *method, const char *url, struct buf *body) {
    if (!g_str_equal(method, MHD_HTTP_METHOD_GET) && !g_str_equal(method, MHD_HTTP_METHOD_HEAD))
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    bool wants_metrics = g_str_equal(url, "/metrics"), wants_health = g_str_equal(url, "/health");
    if (!wants_metrics && !wants_health && !g_str_equal(url, "/ready")) {
        buf_append_text(body, "landfs serves /metrics, /health and /ready\n");
        return MHD_HTTP_NOT_FOUND;
    }
    struct error err;
    g_autoptr(Report) report = NULL;
    if (report_open(&server->origin, &report, &err) < 0)
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    if (wants_metrics)
        return report_metrics(report, body, &err) < 0 ? MHD_HTTP_INTERNAL_SERVER_ERROR : MHD_HTTP_OK;
    if (wants_health) {
        struct keeper_status status;
        keeper_status(server->origin.keeper, &status);
        buf_append_text(body, *status.ledger_problem ? "the ledger cannot be written\n" : "ok\n");
        return *status.ledger_problem ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
    }
    struct overview overview;
    overview_gather(report, &overview);
    g_array_unref(overview_findings(report, &overview));
    if (report_check(report, &err) < 0)
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    buf_printf(body, "%s\n", overview.problems ? human_count(overview.problems, "problem").text : "ok");
    return overview.problems ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
}

static enum MHD_Result handle_request(void *context, struct MHD_Connection *connection, const char *url,
                                      const char *method, const char *version, const char *upload, size_t *upload_size,
                                      void **request) {
    (void)version, (void)upload, (void)upload_size, (void)request;
    AUTO_BUF body = {0};
    unsigned status = answer(context, method, url, &body);
    struct MHD_Response *response =
        LIBMICROHTTPD(MHD_create_response_from_buffer)(body.len, body.data, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    LIBMICROHTTPD(MHD_add_response_header)
    (response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result result = LIBMICROHTTPD(MHD_queue_response)(connection, status, response);
    LIBMICROHTTPD(MHD_destroy_response)(response);
    return result;
}

void scrape_server_start(struct scrape_server *server) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    server->daemon = LIBMICROHTTPD(MHD_start_daemon)(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, handle_request, server, MHD_OPTION_LISTEN_SOCKET,
        server->listener, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    server->listener = -1;
    if (!server->daemon)
        log_line(LOG_LEVEL_PROBLEM, "metrics", "cannot serve metricsAddress; .state/metrics has the same");
}

void scrape_server_free(struct scrape_server *server) {
    if (!server)
        return;
    if (server->daemon)
        LIBMICROHTTPD(MHD_stop_daemon)(server->daemon);
    io_close(&server->listener);
    g_free(server);
}
