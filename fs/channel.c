#include "fs/channel.h"

#include "base/io.h"

#include <unistd.h>

bool message_send(int channel, const struct message *message, int fd) {
    size_t size = offsetof(struct message, text) + strlen(message->text);
    return io_send_with_fd(channel, (struct span){(const uint8_t *)message, size}, fd) > 0;
}

bool message_tell(int channel, enum message_kind kind, int64_t value, int fd) {
    return message_send(channel, &(struct message){.kind = kind, .value = value}, fd);
}

bool message_receive(int channel, struct message *message, int *fd) {
    *message = (struct message){0};
    ssize_t size = io_receive_with_fd(channel, message, sizeof *message - 1, fd);
    /* A side that died with messages unread is reported once, and before its own last messages. */
    if (size < 0 && errno == ECONNRESET)
        size = io_receive_with_fd(channel, message, sizeof *message - 1, fd);
    return size > 0;
}

static void close_kept(void *fd) {
    io_close(fd);
    g_free(fd);
}

GHashTable *kept_new(void) {
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, close_kept);
}

void kept_put(GHashTable *kept, int64_t key, int fd) {
    g_hash_table_insert(kept, g_memdup2(&key, sizeof key), g_memdup2(&fd, sizeof fd));
}

int kept_get(GHashTable *kept, int64_t key) {
    const int *fd = g_hash_table_lookup(kept, &key);
    return fd ? *fd : -1;
}

int kept_take(GHashTable *kept, int64_t key) {
    int *slot = g_hash_table_lookup(kept, &key);
    int fd = slot ? io_steal(slot) : -1;
    g_hash_table_remove(kept, &key);
    return fd;
}

bool kept_send(GHashTable *kept, int channel, int64_t limit) {
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, kept);
    for (void *key, *fd; g_hash_table_iter_next(&entries, &key, &fd);)
        if (*(int64_t *)key < limit && !message_tell(channel, MESSAGE_KEEP, *(int64_t *)key, *(int *)fd))
            return false;
    return true;
}

bool kept_receive(GHashTable *kept, int channel, struct message *message) {
    for (int fd; message_receive(channel, message, &fd);) {
        if (message->kind != MESSAGE_KEEP) {
            io_close(&fd);
            return true;
        }
        kept_put(kept, message->value, fd);
    }
    return false;
}
