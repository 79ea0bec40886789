/* Messages between two processes of the same build. One function describes a struct for both directions: each
 * wire_* call writes its argument when sending and fills it when receiving. Nothing here is ever stored. */
#pragma once

#include "base/arena.h"

/* A message goes in pieces, so that one process takes it apart while the other still puts it together. */
struct wire {
    uint8_t *at, *end;   /* the room that is left in this piece; or the bytes that have come and are not yet taken */
    uint8_t *start;      /* of the piece, when sending */
    uint64_t length;     /* when sending, of the pieces before this one; when receiving, of what is still to come */
    int channel;         /* -1 to measure a message */
    struct arena *arena; /* set when receiving */
    int fault;           /* an errno; from then on nothing is sent, and reads give zeros */
};

/* For a value that does not end within the piece. */
void wire_across(struct wire *wire, void *value, size_t size);

static inline void wire_raw(struct wire *wire, void *value, size_t size) {
    if (G_UNLIKELY(size > (size_t)(wire->end - wire->at))) {
        wire_across(wire, value, size);
        return;
    }
    memcpy(wire->arena ? value : wire->at, wire->arena ? wire->at : value, size);
    wire->at += size;
}

static inline void wire_flag(struct wire *wire, bool *flag) {
    uint8_t byte = *flag;
    wire_raw(wire, &byte, sizeof byte);
    if (wire->arena)
        *flag = byte != 0;
}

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
