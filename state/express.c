#include "state/express.h"

#include "state/feeds.h"
#include "state/identity.h"
#include "state/judge.h"

enum {
    LARGEST_FILE = 64 << 10, /* a larger one takes long enough to load that `status` should show it */
    MOST_FILES = 100000,     /* in one run: the rest of a backlog waits in the ledger, and not in memory */
};

void express_free(struct express *express) {
    g_clear_pointer(&express->deliveries, g_array_unref);
    g_clear_pointer(&express->inodes, g_hash_table_unref);
    arena_free(&express->strings);
}

static bool is_known(struct keeper *keeper, const char *path, const struct facts *file) {
    struct delivery head;
    return keeper->has_history && (ledger_named(keeper->ledger, path) || delivery_head(keeper, path, file, &head));
}

bool express_offer(struct keeper *keeper, const char *path, const struct facts *file) {
    struct express *express = &keeper->express;
    if (keeper->role != KEEPER_LOAD || keeper->dry_run || express->ended)
        return false;
    /* It was renamed while the listing ran, which the next run will notice. */
    if (express->inodes && g_hash_table_contains(express->inodes, GSIZE_TO_POINTER(file->inode)) && file->links == 1 &&
        file->changed >= keeper->started)
        return true;
    if (file->size > LARGEST_FILE || file->links > 1 || keeper->recovered_at >= keeper->started ||
        (express->inodes && g_hash_table_size(express->inodes) >= MOST_FILES) || is_known(keeper, path, file))
        return false;
    struct delivery delivery = delivery_blank(keeper, path, file);
    delivery.flags = FLAG_LISTED;
    delivery.close_time = MIN(file->changed, delivery.discovery_time);
    struct feed *feed = judge_plain(keeper, &delivery);
    if (!feed || feed->target->failures || (express->deliveries && (feed != express->feed || feed_is_full(feed))))
        return false;
    if (!express->deliveries) {
        express->deliveries = g_array_new(false, false, sizeof delivery);
        express->feed = feed;
        express->bytes = 0;
    }
    if (!express->inodes)
        express->inodes = g_hash_table_new(NULL, NULL);
    delivery.id = arena_strdup(&express->strings, delivery.id);
    delivery.path = arena_strdup(&express->strings, path);
    delivery_queue(keeper, &delivery);
    g_array_append_val(express->deliveries, delivery);
    express->bytes += file->size;
    g_hash_table_add(express->inodes, GSIZE_TO_POINTER(file->inode));
    return true;
}

void express_store(struct keeper *keeper, struct delivery *delivery) {
    ledger_name(keeper->ledger, delivery->path, delivery->number);
    ledger_put(keeper->ledger, delivery);
    keeper->has_history = true;
}

/* The manifests may have told of their paths since they were listed. */
void express_store_all(struct keeper *keeper) {
    struct express *express = &keeper->express;
    g_autoptr(GArray) deliveries = g_steal_pointer(&express->deliveries);
    keeper->has_history |= deliveries != NULL;
    for (size_t i = 0; deliveries && i < deliveries->len; i++) {
        const struct delivery *delivery = &g_array_index(deliveries, struct delivery, i);
        identity_observe(keeper, delivery->path, &delivery->file);
    }
    arena_free(&express->strings);
}

GArray *express_take(struct keeper *keeper, struct feed *feed, struct arena *strings) {
    struct express *express = &keeper->express;
    if (keeper->recovered_at >= keeper->started)
        express_store_all(keeper);
    if (!express->deliveries || express->feed != feed)
        return NULL;
    *strings = express->strings;
    express->strings = (struct arena){0};
    keeper->has_history = true;
    return g_steal_pointer(&express->deliveries);
}

void express_end(struct keeper *keeper) {
    keeper->express.ended = true;
    express_store_all(keeper);
    while (keeper->express.feed && keeper->express.feed->target->busy && !keeper->stopping)
        keeper_sleep(keeper, &keeper->wake_waiters, NEVER);
}
