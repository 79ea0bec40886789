/* What a holder and its keepers say to each other. The holder may be of an older release than the keeper, so the
 * numbers and the layout here never change, and each side ignores a message that it does not know. */
#pragma once

#include "base/buf.h"

enum { CHANNEL_FD = 3 }; /* in a keeper that the holder has executed */

/* The descriptors that the holder keeps. That of an open handle has the key FIXED_KEYS plus the handle's id. */
enum descriptor_key { KEY_DEVICE, KEY_HELPER, KEY_SOURCE, KEY_RECORDS, KEY_SETTINGS, FIXED_KEYS = 16 };

enum message_kind {
    MESSAGE_KEEP = 1, /* either way: the descriptor whose key is `value` */

    /* From the holder. */
    MESSAGE_CHECK = 10, /* the fixed keys have been sent. `value`: read the settings again */
    MESSAGE_PROCEED,    /* no other keeper runs, and all keys have been sent */
    MESSAGE_RELOAD,
    MESSAGE_HAND_OVER, /* end, and leave the mount as it is */
    MESSAGE_STOP,
    MESSAGE_RESTARTED, /* the restart that began at the time `value` ended with `code` and `text` */

    /* From a keeper. */
    MESSAGE_DROP = 30, /* the key `value` */
    MESSAGE_CHECKED,
    MESSAGE_FAILED,    /* it cannot start, because of `code` and `text` */
    MESSAGE_SERVING,   /* `value`: another keeper could carry on after its crash */
    MESSAGE_ANNOUNCED, /* it has printed what it had to. The descriptor is the log */
    MESSAGE_ALIVE,
    MESSAGE_IDLE,    /* it will say nothing until a request comes */
    MESSAGE_CLOSING, /* the mount is gone, and needs no further keeper */
    MESSAGE_CLOSED,  /* it goes on alone, for the programs that are still inside */
};

struct message {
    uint32_t kind;
    int32_t code;
    int64_t value;
    char text[1024];
};

/* `fd` is -1 for none. False if the other side has gone. */
bool message_send(int channel, const struct message *message, int fd);
bool message_tell(int channel, enum message_kind kind, int64_t value, int fd);
/* `*fd` is the caller's, or -1. False if the other side has gone. */
bool message_receive(int channel, struct message *message, int *fd);

/* Descriptors by key. The table closes those that it still has. */
GHashTable *kept_new(void);
void kept_put(GHashTable *kept, int64_t key, int fd);
/* These return -1 if there is none. */
int kept_get(GHashTable *kept, int64_t key);
int kept_take(GHashTable *kept, int64_t key);
/* Sends those with a key below `limit`. */
bool kept_send(GHashTable *kept, int channel, int64_t limit);
/* Takes in descriptors until another message comes. */
bool kept_receive(GHashTable *kept, int channel, struct message *message);
