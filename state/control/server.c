#include "base/io.h"
#include "state/control/protocol.h"
#include "state/control/socket.h"
#include "state/control/thread.h"
#include "state/report/tree.h"

#include <poll.h>
#include <unistd.h>

enum { MOST_CALLERS = 256, MOST_GROUPS = 65536, RETRY_PAUSE = 100000 };

struct caller {
    struct command_server *server;
    int connection;
    uid_t user;
    pthread_t thread;
    gint finished; /* atomic */
};

struct command_server {
    struct keeper *keeper;
    command_gate *admits;
    void *context;
    char *address, *address_file;
    int listener;
    bool started;
    pthread_t thread;
    GPtrArray *callers; /* that thread's, until it has ended */
};

static int send_text(void *context, struct span text, struct error *err) {
    g_autofree char *copy = g_strndup((const char *)text.data, text.len);
    return wire_send(((struct caller *)context)->connection, describe_answer,
                     &(struct answer){.kind = ANSWER_TEXT, .text = copy}, err);
}

/* It never waits for a caller that was suspended, because a keeper cannot stop while a command is in it. */
static bool send_progress(void *context, int64_t bytes_done, int64_t bytes_total) {
    struct pollfd room = {.fd = ((struct caller *)context)->connection, .events = POLLOUT};
    struct answer answer = {.kind = ANSWER_PROGRESS, .bytes_done = bytes_done, .bytes_total = bytes_total};
    struct error err;
    return poll(&room, 1, 0) <= 0 || wire_send(room.fd, describe_answer, &answer, &err) == 0;
}

/* False if the caller has gone. */
static bool send_end(int connection, int code, const char *message) {
    struct error err;
    return wire_send(connection, describe_answer, &(struct answer){.kind = ANSWER_END, .text = message, .code = code},
                     &err) == 0;
}

static bool is_well_formed(const struct command *command) {
    for (size_t i = 0; i < command->file_count + command->setting_count; i++)
        if (!(i < command->file_count ? command->files[i] : command->settings[i - command->file_count]))
            return false;
    return command->action <= ACTION_RETRACT && command->style.width >= 0 && command->style.width <= G_MAXUINT16;
}

static int serve_command(struct caller *caller, struct error *err) {
    AUTO_ARENA arena = {0};
    struct command command = {0};
    TRY(wire_receive(caller->connection, describe_command, &command, &arena, err));
    if (!is_well_formed(&command))
        return error_set(err, -EPROTO, "the command is malformed");
    struct keeper *keeper = caller->server->keeper;
    struct report_origin origin = {keeper_state_directory(keeper), keeper, command.state_stated};
    AUTO_PAGE page = {.style = command.style, .sink = send_text, .context = caller};
    int rc =
        command_perform(&command, &origin, caller->user, &(struct command_output){&page, send_progress, caller}, err);
    struct error gone;
    return page_flush(&page, &gone) < 0 ? -EPIPE : rc;
}

static void *serve_caller(void *context) {
    struct caller *caller = context;
    struct error err = {0};
    if (send_end(caller->connection, 0, NULL))
        send_end(caller->connection, serve_command(caller, &err), err.message);
    g_atomic_int_set(&caller->finished, true);
    return NULL;
}

static void end_caller(void *pointer) {
    struct caller *caller = pointer;
    shutdown(caller->connection, SHUT_RDWR);
    pthread_join(caller->thread, NULL);
    close(caller->connection);
    g_free(caller);
}

static bool identify(struct command_server *server, int connection, uid_t *user) {
    struct ucred peer;
    g_autofree gid_t *groups = g_new(gid_t, MOST_GROUPS);
    socklen_t size = MOST_GROUPS * sizeof *groups;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return false;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        size = 0;
    *user = peer.uid;
    return server->admits(server->context, peer.uid, peer.gid, groups, size / sizeof *groups);
}

/* Whoever is not an operator is turned away here, before a byte of theirs is read or a thread is spent on them. */
static void receive_caller(struct command_server *server, int connection) {
    for (guint i = server->callers->len; i-- > 0;)
        if (g_atomic_int_get(&((struct caller *)server->callers->pdata[i])->finished))
            g_ptr_array_remove_index_fast(server->callers, i);
    struct caller *caller = g_new(struct caller, 1);
    *caller = (struct caller){.server = server, .connection = connection};
    if (!identify(server, connection, &caller->user)) {
        send_end(connection, -EACCES, ONLY_OPERATORS);
    } else if (server->callers->len >= MOST_CALLERS || !thread_start(&caller->thread, serve_caller, caller)) {
        send_end(connection, -EAGAIN, "too many landfs commands are running on this source; try again");
    } else {
        g_ptr_array_add(server->callers, caller);
        return;
    }
    close(connection);
    g_free(caller);
}

static void *accept_callers(void *context) {
    struct command_server *server = context;
    for (;;) {
        int connection = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection >= 0)
            receive_caller(server, connection);
        else if (errno == EINVAL) /* it was shut down */
            return NULL;
        else
            g_usleep(RETRY_PAUSE);
    }
}

static int listen_and_publish(struct command_server *server, struct error *err) {
    g_autofree char *random = g_uuid_string_random(), *name = g_strconcat("landfs/", random, NULL);
    server->address = g_strconcat(ADDRESS_PREFIX, name, NULL);
    struct sockaddr_un place;
    socklen_t place_len = abstract_address(name, &place);
    server->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (server->listener < 0 || bind(server->listener, (struct sockaddr *)&place, place_len) < 0 ||
        listen(server->listener, SOMAXCONN) < 0)
        return error_errno(err, "cannot listen for commands");
    /* A link this short needs no free block, so that a full disk does not keep landfs from starting. */
    unlink(server->address_file);
    if (symlink(server->address, server->address_file) < 0)
        return error_errno(err, "cannot write %s", server->address_file);
    return 0;
}

int command_server_open(struct keeper *keeper, command_gate *admits, void *context, struct command_server **server,
                        struct error *err) {
    *server = g_new(struct command_server, 1);
    **server =
        (struct command_server){keeper,
                                admits,
                                context,
                                .listener = -1,
                                .address_file = g_build_filename(keeper_state_directory(keeper), CONTROL_ENTRY, NULL),
                                .callers = g_ptr_array_new_with_free_func(end_caller)};
    int rc = listen_and_publish(*server, err);
    if (rc < 0)
        g_clear_pointer(server, command_server_free);
    return rc;
}

const char *command_server_address(const struct command_server *server) {
    return server->address;
}

void command_server_start(struct command_server *server) {
    if (!thread_start(&server->thread, accept_callers, server))
        g_error("cannot start a thread");
    server->started = true;
}

void command_server_stop(struct command_server *server) {
    if (server->listener < 0)
        return;
    unlink(server->address_file);
    shutdown(server->listener, SHUT_RDWR);
    if (server->started)
        pthread_join(server->thread, NULL);
    io_close(&server->listener);
    g_ptr_array_set_size(server->callers, 0);
}

void command_server_free(struct command_server *server) {
    if (!server)
        return;
    command_server_stop(server);
    g_ptr_array_unref(server->callers);
    g_free(server->address);
    g_free(server->address_file);
    g_free(server);
}
