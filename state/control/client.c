#include "base/io.h"
#include "state/control/protocol.h"
#include "state/control/socket.h"

static int read_greeting(int connection, struct error *err) {
    AUTO_ARENA arena = {0};
    struct answer greeting = {0};
    if (wire_receive(connection, describe_answer, &greeting, &arena, err) < 0)
        return -ECONNREFUSED;
    return greeting.code < 0 ? error_set(err, greeting.code, "%s", greeting.text) : 0;
}

int command_connect(const char *address, uid_t publisher, struct error *err) {
    const char *name = strrchr(address, ' ');
    struct sockaddr_un place;
    socklen_t place_len = abstract_address(name ? name + 1 : "", &place);
    AUTO_FD connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return error_errno(err, "cannot make a socket");
    /* Anyone can take the name of a keeper that has died. */
    struct ucred peer;
    if (!name || connect(connection, (struct sockaddr *)&place, place_len) < 0 ||
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        (peer.uid != publisher && peer.uid != 0))
        return error_set(
            err, -ECONNREFUSED,
            "the landfs that serves it does not answer: it is stopping, or runs in another network namespace");
    if (!g_str_has_prefix(address, ADDRESS_PREFIX))
        return error_set(err, -EPROTO, "this is landfs " LANDFS_VERSION ", but %.*s is running; restart it",
                         (int)(name - address), address);
    TRY(read_greeting(connection, err));
    int admitted = connection;
    connection = -1;
    return admitted;
}

int command_call(int connection, const struct command *command, const struct command_output *output,
                 struct error *err) {
    bool silent = true;
    int rc = wire_send(connection, describe_command, (void *)command, err);
    while (rc == 0) {
        AUTO_ARENA arena = {0};
        struct answer answer = {0};
        rc = wire_receive(connection, describe_answer, &answer, &arena, err);
        if (rc < 0 || (answer.kind == ANSWER_END && answer.code == -ECANCELED))
            break;
        if (answer.kind == ANSWER_END)
            return answer.code < 0 ? error_set(err, answer.code, "%s", answer.text) : answer.code;
        if (answer.kind == ANSWER_PROGRESS && !output->progress(output->context, answer.bytes_done, answer.bytes_total))
            return error_set(err, -ECANCELED, "interrupted");
        if (answer.kind == ANSWER_TEXT) {
            silent = false;
            buf_append_text(&output->page->text, answer.text);
            TRY(page_spill(output->page, err));
        }
    }
    return rc < 0 && rc != -EPIPE
               ? rc
               : error_set(err, silent ? -ESHUTDOWN : -ECONNRESET, "landfs stopped before it had answered");
}
