#include "base/wire.h"

#include "base/io.h"

#include <sys/socket.h>
#include <unistd.h>

enum { PIECE = 32 << 10 };

static const uint32_t no_text = UINT32_MAX;

static void send_piece(struct wire *wire) {
    for (const uint8_t *from = wire->start; wire->channel >= 0 && !wire->fault && from < wire->at;) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(wire->channel, from, (size_t)(wire->at - from), MSG_NOSIGNAL));
        wire->fault = sent < 0 ? errno : 0;
        from += MAX(sent, 0);
    }
    wire->length += (uint64_t)(wire->at - wire->start);
    wire->at = wire->start;
}

static uint64_t bytes_left(const struct wire *wire) {
    return (uint64_t)(wire->end - wire->at) + wire->length;
}

static void refuse(struct wire *wire, int fault) {
    wire->fault = wire->fault ? wire->fault : fault;
    wire->at = wire->end;
    wire->length = 0;
}

/* Waits for the next bytes of the message. NULL after a fault. */
static const uint8_t *take(struct wire *wire, size_t size) {
    if (size > bytes_left(wire))
        refuse(wire, EPROTO);
    while (!wire->fault && size > (size_t)(wire->end - wire->at)) {
        ssize_t got = TEMP_FAILURE_RETRY(recv(wire->channel, wire->end, wire->length, 0));
        wire->end += MAX(got, 0);
        wire->length -= (uint64_t)MAX(got, 0);
        if (got <= 0)
            refuse(wire, got == 0 ? EPIPE : errno);
    }
    if (wire->fault)
        return NULL;
    wire->at += size;
    return wire->at - size;
}

void wire_across(struct wire *wire, void *value, size_t size) {
    if (wire->arena) {
        const uint8_t *bytes = take(wire, size);
        if (bytes)
            memcpy(value, bytes, size);
        return;
    }
    size_t room = (size_t)(wire->end - wire->at);
    for (; size > room; value = (uint8_t *)value + room, size -= room, room = PIECE) {
        wire_raw(wire, value, room);
        send_piece(wire);
    }
    wire_raw(wire, value, size);
}

void wire_text(struct wire *wire, const char **text) {
    uint32_t len = *text ? strlen(*text) : no_text;
    WIRE_VALUE(wire, len);
    if (len == no_text)
        return;
    if (!wire->arena) {
        wire_raw(wire, (char *)*text, len + 1);
        return;
    }
    const uint8_t *bytes = take(wire, len + 1);
    if (bytes && bytes[len] != 0)
        refuse(wire, EPROTO);
    *text = wire->fault ? NULL : (const char *)bytes;
}

void *wire_items(struct wire *wire, void *items, size_t *count, size_t item_size) {
    WIRE_VALUE(wire, *count);
    if (!wire->arena)
        return items;
    if (*count > bytes_left(wire))
        refuse(wire, EPROTO);
    if (wire->fault)
        *count = 0;
    return arena_alloc(wire->arena, *count * item_size);
}

static int gone(struct error *err) {
    return error_set(err, -EPIPE, "the other landfs process has ended");
}

static int check(const struct wire *wire, struct error *err) {
    if (wire->fault == EPROTO)
        return error_set(err, -EPROTO, "the other landfs process is of another build; restart landfs");
    if (wire->fault == EPIPE || wire->fault == ECONNRESET)
        return gone(err);
    errno = wire->fault;
    return wire->fault ? error_errno(err, "cannot %s a message", wire->arena ? "receive" : "send") : 0;
}

int wire_send(int channel, wire_description *describe, void *message, struct error *err) {
    uint8_t piece[PIECE];
    struct wire wire = {.at = piece, .end = piece + PIECE, .start = piece, .channel = -1};
    describe(&wire, message);
    send_piece(&wire);
    uint64_t len = wire.length;
    wire.channel = channel;
    WIRE_VALUE(&wire, len);
    describe(&wire, message);
    send_piece(&wire);
    return check(&wire, err);
}

int wire_receive(int channel, wire_description *describe, void *message, struct arena *arena, struct error *err) {
    uint64_t len = 0;
    struct wire wire = {.length = sizeof len, .channel = channel, .arena = arena};
    wire.at = wire.end = (uint8_t *)&len;
    take(&wire, sizeof len);
    TRY(check(&wire, err));
    if (len > INT32_MAX)
        return error_set(err, -EPROTO, "the other landfs process sent a message of %" G_GUINT64_FORMAT " bytes", len);
    wire.at = wire.end = arena_bytes(arena, len);
    wire.length = len;
    describe(&wire, message);
    if (bytes_left(&wire) > 0)
        refuse(&wire, EPROTO);
    return check(&wire, err);
}

int channel_send_fd(int channel, int fd, struct error *err) {
    return io_send_with_fd(channel, (struct span){(const uint8_t *)&fd, sizeof fd}, fd) < 0 ? gone(err) : 0;
}

int channel_receive_fd(int channel, struct error *err) {
    int sent, fd;
    if (io_receive_with_fd(channel, &sent, sizeof sent, &fd) != sizeof sent)
        return gone(err);
    errno = sent < 0 ? -sent : EMFILE;
    return fd >= 0 ? fd : error_errno(err, "cannot open the file");
}
