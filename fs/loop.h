/* The threads that serve the kernel's requests.
 *
 * One thread, the leader, takes requests and serves them itself, since most cost less than waking another would. It
 * hands the lead on before a request that is known to be slow. A second thread watches, only while there is traffic,
 * and takes the lead when any other request turns out to block. Further threads are made as these need them.
 *
 * close() does not wait for its RELEASE, yet nothing that the program does next may overtake it:
 *
 * L1. A FLUSH waits until the replies to the file's reads and writes have been sent. Each of those holds the file in
 *     the kernel, so only then is it close() itself that queues the RELEASE.
 * L2. The queue is first in, first out, as long as the limit on background requests is not reached.
 * L3. A request that opens, changes or removes a file waits for every RELEASE that was taken before it, and
 *     looks for mappings that have ended.  */
#pragma once

#include "fs/zone.h"

struct loop;

/* `ended_fd`, an eventfd, is signalled when the kernel closes the connection. */
struct loop *loop_start(struct zone *zone, int ended_fd);
/* Waits for the requests that are being served. Others stay unanswered. */
void loop_stop(struct loop *loop);
void loop_free(struct loop *loop);

/* Returns when the RELEASE of every file that was closed before the call has been served. Not for a serving thread,
 * nor under a lock that one may need. */
void loop_drain(struct loop *loop);
