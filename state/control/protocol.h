/* The messages on the control socket. The server opens with ANSWER_END, whose code says whether the caller is admitted.
 * The client then sends one command, and reads answers until the next ANSWER_END. */
#pragma once

#include "base/wire.h"
#include "state/control/command.h"

#include <sys/socket.h>
#include <sys/un.h>

/* An address is this and the socket's name. */
#define ADDRESS_PREFIX "landfs " LANDFS_VERSION " "

enum answer_kind { ANSWER_TEXT, ANSWER_PROGRESS, ANSWER_END };

struct answer {
    enum answer_kind kind;
    const char *text; /* output, or the message of an error */
    int code;
    int64_t bytes_done, bytes_total;
};

wire_description describe_command, describe_answer;
/* Returns its length. */
socklen_t abstract_address(const char *name, struct sockaddr_un *address);
