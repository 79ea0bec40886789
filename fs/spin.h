/* A producer sends its next request within microseconds of a reply, and being woken for it takes longer than serving
 * it. So the serving thread looks again for a moment before it sleeps, but only while that pays and a core is spare. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Each thread has its own. */
struct spin {
    int load_fd, cores;
    int64_t until;      /* the end of this spin, or 0 */
    int64_t sampled_at; /* when the load was last read */
    int64_t joined_at;  /* when a producer's core was last looked up */
    unsigned crowding;  /* a moving average of how often every core had work */
    unsigned misses;    /* spins in a row that caught nothing */
    unsigned skips;     /* waits to sleep through before the next spin */
};

void spin_init(struct spin *spin);
void spin_free(struct spin *spin);
/* No request is waiting. Returns whether to look again, rather than sleep. */
bool spin_again(struct spin *spin);
/* Call this when a request arrives. */
void spin_ended(struct spin *spin);
/* Moves this thread to the core of a producer that waits for it, if no core is spare. The two then take turns there,
 * and neither has to interrupt another program. */
void spin_join(struct spin *spin, pid_t producer);
