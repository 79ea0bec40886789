#include "base/wire.h"

#include "base/io.h"

#include <sys/socket.h>
#include <unistd.h>

static const uint32_t no_text = UINT32_MAX;

static const uint8_t *take(struct wire *wire, size_t size) {
    wire->broken |= size > wire->bytes.len - wire->at;
    if (wire->broken)
        return NULL;
    wire->at += size;
    return wire->bytes.data + wire->at - size;
}

void wire_raw(struct wire *wire, void *value, size_t size) {
    if (!wire->arena) {
        buf_append(&wire->bytes, value, size);
        return;
    }
    const uint8_t *bytes = take(wire, size);
    if (bytes)
        memcpy(value, bytes, size);
}

void wire_flag(struct wire *wire, bool *flag) {
    uint8_t byte = *flag;
    WIRE_VALUE(wire, byte);
    if (wire->arena)
        *flag = byte != 0;
}

void wire_text(struct wire *wire, const char **text) {
    uint32_t len = *text ? strlen(*text) : no_text;
    WIRE_VALUE(wire, len);
    if (len == no_text)
        return;
    if (!wire->arena) {
        buf_append(&wire->bytes, *text, len + 1);
        return;
    }
    const uint8_t *bytes = take(wire, len + 1);
    wire->broken |= bytes && bytes[len] != 0;
    *text = wire->broken ? NULL : (const char *)bytes;
}

void *wire_items(struct wire *wire, void *items, size_t *count, size_t item_size) {
    WIRE_VALUE(wire, *count);
    if (!wire->arena)
        return items;
    wire->broken |= *count > wire->bytes.len - wire->at;
    if (wire->broken)
        *count = 0;
    return arena_alloc(wire->arena, *count * item_size);
}

static int gone(struct error *err) {
    return error_set(err, -EPIPE, "the other landfs process has ended");
}

int wire_send(int channel, wire_description *describe, void *message, struct error *err) {
    struct wire wire = {0};
    uint64_t len = 0;
    WIRE_VALUE(&wire, len);
    describe(&wire, message);
    AUTO_BUF frame = wire.bytes;
    len = frame.len - sizeof len;
    memcpy(frame.data, &len, sizeof len);
    for (size_t done = 0; done < frame.len;) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(channel, frame.data + done, frame.len - done, MSG_NOSIGNAL));
        if (sent < 0)
            return errno == EPIPE || errno == ECONNRESET ? gone(err) : error_errno(err, "cannot send a message");
        done += sent;
    }
    return 0;
}

static int receive_all(int channel, void *out, size_t len, struct error *err) {
    for (size_t done = 0; done < len;) {
        ssize_t got = TEMP_FAILURE_RETRY(recv(channel, (uint8_t *)out + done, len - done, MSG_WAITALL));
        if (got <= 0)
            return got == 0 || errno == ECONNRESET ? gone(err) : error_errno(err, "cannot receive a message");
        done += got;
    }
    return 0;
}

int wire_receive(int channel, wire_description *describe, void *message, struct arena *arena, struct error *err) {
    uint64_t len;
    TRY(receive_all(channel, &len, sizeof len, err));
    if (len > INT32_MAX)
        return error_set(err, -EPROTO, "the other landfs process sent a message of %" G_GUINT64_FORMAT " bytes", len);
    struct wire wire = {.bytes = {.data = arena_bytes(arena, len), .len = len}, .arena = arena};
    TRY(receive_all(channel, wire.bytes.data, len, err));
    describe(&wire, message);
    if (wire.broken || wire.at != len)
        return error_set(err, -EPROTO, "the other landfs process is of another build; restart landfs");
    return 0;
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
