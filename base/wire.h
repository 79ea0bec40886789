/* Messages between two processes of the same build. One function describes a struct for both directions: each
 * wire_* call writes its argument when sending and fills it when receiving. Nothing here is ever stored. */
#pragma once

#include "base/arena.h"

struct wire {
    struct buf bytes;
    struct arena *arena; /* set when receiving */
    size_t at;
    bool broken; /* the message was too short; further reads give zeros */
};

void wire_raw(struct wire *wire, void *value, size_t size);
void wire_flag(struct wire *wire, bool *flag);
/* NULL survives. */
void wire_text(struct wire *wire, const char **text);
/* Carries the count and, when receiving, returns zeroed room for the items; the caller then describes each. */
void *wire_items(struct wire *wire, void *items, size_t *count, size_t item_size);

#define WIRE_VALUE(wire, value) wire_raw(wire, &(value), sizeof(value))
#define WIRE_ARRAY(wire, items, count, describe)                       \
    do {                                                               \
        (items) = wire_items(wire, items, &(count), sizeof(*(items))); \
        for (size_t i_ = 0; i_ < (count); i_++)                        \
            describe(wire, &(items)[i_]);                              \
    } while (0)

typedef void wire_description(struct wire *wire, void *message);
/* Both block. -EPIPE: the other process is gone. `message` must start zeroed when receiving. */
MUST_CHECK int wire_send(int channel, wire_description *describe, void *message, struct error *err);
MUST_CHECK int wire_receive(int channel, wire_description *describe, void *message, struct arena *arena,
                            struct error *err);

/* `fd` may be -errno instead, which channel_receive_fd then returns. */
MUST_CHECK int channel_send_fd(int channel, int fd, struct error *err);
MUST_CHECK int channel_receive_fd(int channel, struct error *err);
