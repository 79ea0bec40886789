#include "ingest/read/orc/protobuf.h"

enum { WIRE_VARINT, WIRE_64_BITS, WIRE_BYTES, WIRE_32_BITS = 5 };

static bool take_field(struct proto *message) {
    uint64_t key, len;
    struct span skipped;
    if (!varint_take(&message->rest, &key))
        return false;
    message->id = key >> 3;
    message->number = 0;
    message->bytes = (struct span){0};
    switch (key & 7) {
    case WIRE_VARINT:
        return varint_take(&message->rest, &message->number);
    case WIRE_BYTES:
        return varint_take(&message->rest, &len) && span_take(&message->rest, len, &message->bytes);
    case WIRE_64_BITS:
        return span_take(&message->rest, 8, &skipped);
    case WIRE_32_BITS:
        return span_take(&message->rest, 4, &skipped);
    default:
        return false;
    }
}

bool proto_next(struct proto *message) {
    if (message->failed || message->rest.len == 0)
        return false;
    message->failed = !take_field(message);
    return !message->failed;
}

bool proto_numbers(struct span bytes, uint64_t *values, size_t count) {
    struct proto message = {.rest = bytes};
    while (proto_next(&message))
        if (message.id < count)
            values[message.id] = message.number;
    return !message.failed;
}

void proto_append_numbers(struct proto *message, struct buf *out) {
    if (!message->bytes.data)
        buf_append(out, &message->number, sizeof message->number);
    while (message->bytes.len > 0 && !message->failed) {
        message->failed = !varint_take(&message->bytes, &message->number);
        buf_append(out, &message->number, sizeof message->number);
    }
}
