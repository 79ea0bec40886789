/* Protocol Buffers, in which ORC's footers are written. */
#pragma once

#include "ingest/codec/bits.h"

/* A cursor over one message. To begin, set `rest` to the message's bytes. */
struct proto {
    struct span rest;
    bool failed;
    /* The current field: a number, or else bytes. */
    uint64_t id, number;
    struct span bytes;
};

/* False at the end, and if the message is malformed. */
bool proto_next(struct proto *message);
/* For a message of which only numbers matter: field `id` goes to values[id] if id < count. False if malformed. */
bool proto_numbers(struct span bytes, uint64_t *values, size_t count);
/* Appends the uint64_t values of the current field, which is repeated and may be packed. */
void proto_append_numbers(struct proto *message, struct buf *out);
