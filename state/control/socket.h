/* How a command reaches a running keeper: an abstract Unix socket with a random name, which is published as
 * CONTROL_ENTRY: a link in the state directory, and a file in `.state`. Each end checks who the other is. */
#pragma once

#include "state/control/command.h"

#define ONLY_OPERATORS "only root, the user who runs landfs and the group named by the option `operators` may do this"

struct command_server;
typedef bool command_gate(void *context, uid_t user, gid_t group, const gid_t *groups, size_t group_count);

/* Listens, and publishes the address. */
MUST_CHECK int command_server_open(struct keeper *keeper, command_gate *admits, void *context,
                                   struct command_server **server, struct error *err);
const char *command_server_address(const struct command_server *server);
void command_server_start(struct command_server *server);
/* Withdraws the address and ends the commands in progress. Stop the keeper first. */
void command_server_stop(struct command_server *server);
void command_server_free(struct command_server *server);

/* Connects to the keeper whose address is `address`, as published by the user `publisher`. Returns the socket;
 * -ECONNREFUSED if that keeper has ended. */
MUST_CHECK int command_connect(const char *address, uid_t publisher, struct error *err);
/* As command_perform. -ESHUTDOWN: the keeper ended before it gave any output. */
MUST_CHECK int command_call(int connection, const struct command *command, const struct command_output *output,
                            struct error *err);
