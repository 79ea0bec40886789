#include "fs/closes.h"

#include "base/lock.h"

enum { MOST_SHARING = 32, LONGEST_WAIT = 1000 };

struct waiting_close {
    fuse_req_t request;
    struct handle *handle;
};

struct closes {
    pthread_mutex_t lock; /* guards changes to the rest */
    atomic_uint count;
    _Atomic int64_t due;
    struct waiting_close waiting[MOST_SHARING];
};

struct closes *closes_new(void) {
    struct closes *closes = g_new0(struct closes, 1);
    pthread_mutex_init(&closes->lock, NULL);
    return closes;
}

void closes_free(struct closes *closes) {
    g_free(closes);
}

static void answer(struct zone *zone, const struct waiting_close *waiting, unsigned count) {
    keeper_lock(zone->keeper);
    for (unsigned i = 0; i < count; i++)
        keeper_file_flush(zone->keeper, waiting[i].handle->file, waiting[i].handle->fd);
    keeper_unlock(zone->keeper);
    for (unsigned i = 0; i < count; i++)
        reply_status(waiting[i].request, 0);
}

static bool join(struct closes *closes, struct waiting_close newest) {
    LOCK_UNTIL_RETURN(&closes->lock);
    if (closes->count == MOST_SHARING)
        return false;
    if (closes->count == 0)
        closes->due = g_get_monotonic_time() + LONGEST_WAIT;
    closes->waiting[closes->count] = newest;
    closes->due = ++closes->count == MOST_SHARING ? 0 : closes->due;
    return true;
}

void closes_add(fuse_req_t request, struct handle *handle) {
    struct zone *zone = zone_of(request);
    struct waiting_close newest = {request, handle};
    /* A lone writer has nobody to share with. */
    if (zone->handles->writable_count < 2 || !join(zone->closes, newest))
        answer(zone, &newest, 1);
}

bool closes_answer(struct zone *zone, bool is_idle) {
    struct closes *closes = zone->closes;
    if (closes->count == 0 || (!is_idle && g_get_monotonic_time() < closes->due))
        return false;
    struct waiting_close taken[MOST_SHARING];
    pthread_mutex_lock(&closes->lock);
    unsigned count = atomic_exchange(&closes->count, 0);
    memcpy(taken, closes->waiting, count * sizeof *taken);
    pthread_mutex_unlock(&closes->lock);
    if (count > 0)
        answer(zone, taken, count);
    return count > 0;
}
