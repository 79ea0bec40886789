#include "fs/tender.h"

#include "fs/channel.h"
#include "fs/writing.h"

#include <poll.h>
#include <sys/eventfd.h>

enum { IDLE_PAUSE_MS = 1000, BUSY_PAUSE_MS = 200 };

struct tender {
    struct zone *zone;
    pthread_t thread;
    atomic_bool stopping;
};

/* A keeper that is stuck has one of these locks, or will soon. */
static void prove_alive(struct zone *zone) {
    HOLD_UNTIL_RETURN(zone, ACCESS_CHANGE);
    message_tell(zone->channel, MESSAGE_ALIVE, 0, -1);
}

/* An idle mount wakes nobody. Meanwhile the holder watches for a request that is not taken. */
static void doze(struct zone *zone) {
    message_tell(zone->channel, MESSAGE_IDLE, 0, -1);
    poll(&(struct pollfd){.fd = zone->wake_fd, .events = POLLIN}, 1, -1);
    message_tell(zone->channel, MESSAGE_ALIVE, 0, -1);
}

/* Returns the pause until the next round. */
static int tend(struct zone *zone) {
    prove_alive(zone);
    while (!handles_deposit_lasting(zone, false))
        g_thread_yield();
    if (writing_review_space(zone) || zone->handles->lingering_count > 0)
        return BUSY_PAUSE_MS;
    if (atomic_compare_exchange_strong(&zone->traffic, &(enum traffic){TRAFFIC_NONE}, TRAFFIC_AWAITED))
        doze(zone);
    else
        zone->traffic = TRAFFIC_NONE;
    return IDLE_PAUSE_MS;
}

static void *run(void *argument) {
    struct tender *tender = argument;
    struct zone *zone = tender->zone;
    pthread_setname_np(pthread_self(), "landfs-tender");
    int64_t round_at = 0;
    /* A RELEASE can come a moment before the kernel has let go of the file underneath, so the first looks are quick. */
    for (int linger_ms = 1; !tender->stopping; linger_ms = MIN(2 * linger_ms, BUSY_PAUSE_MS)) {
        int64_t now = g_get_monotonic_time() / G_TIME_SPAN_MILLISECOND;
        if (now >= round_at) {
            int rest = tend(zone);
            now = g_get_monotonic_time() / G_TIME_SPAN_MILLISECOND;
            round_at = now + rest;
        }
        int pause = (int)MIN(round_at - now, zone->handles->lingering_count > 0 ? linger_ms : IDLE_PAUSE_MS);
        if (poll(&(struct pollfd){.fd = zone->wake_fd, .events = POLLIN}, 1, pause) > 0) {
            g_usleep(G_TIME_SPAN_MILLISECOND);
            eventfd_read(zone->wake_fd, &(eventfd_t){0});
            linger_ms = 1;
        }
        writing_review_mappings(zone);
    }
    return NULL;
}

struct tender *tender_start(struct zone *zone) {
    struct tender *tender = g_new0(struct tender, 1);
    tender->zone = zone;
    if (pthread_create(&tender->thread, NULL, run, tender) != 0)
        g_error("cannot start a thread");
    return tender;
}

void tender_stop(struct tender *tender) {
    tender->stopping = true;
    eventfd_write(tender->zone->wake_fd, 1);
    pthread_join(tender->thread, NULL);
    g_free(tender);
}
