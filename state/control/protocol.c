#include "state/control/protocol.h"

#include <stddef.h>

void describe_command(struct wire *wire, void *message) {
    struct command *command = message;
    WIRE_VALUE(wire, command->kind);
    wire_flag(wire, &command->style.json);
    wire_flag(wire, &command->style.colour);
    WIRE_VALUE(wire, command->style.width);
    wire_flag(wire, &command->state_stated);
    WIRE_VALUE(wire, command->filter.states);
    wire_text(wire, &command->filter.table);
    WIRE_VALUE(wire, command->filter.since);
    WIRE_VALUE(wire, command->filter.last);
    WIRE_VALUE(wire, command->timeout);
    WIRE_VALUE(wire, command->action);
    wire_flag(wire, &command->dry_run);
    wire_flag(wire, &command->restores_deleted);
    wire_text(wire, &command->config_file);
    WIRE_ARRAY(wire, command->files, command->file_count, wire_text);
    WIRE_ARRAY(wire, command->settings, command->setting_count, wire_text);
}

void describe_answer(struct wire *wire, void *message) {
    struct answer *answer = message;
    WIRE_VALUE(wire, answer->kind);
    wire_text(wire, &answer->text);
    WIRE_VALUE(wire, answer->code);
    WIRE_VALUE(wire, answer->bytes_done);
    WIRE_VALUE(wire, answer->bytes_total);
}

socklen_t abstract_address(const char *name, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    g_strlcpy(address->sun_path + 1, name, sizeof address->sun_path - 1);
    return offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1);
}
