/* The request that this thread serves.
 *
 * After a crash the kernel sends again every request that had no reply. The last keeper may have carried it out in
 * part or in whole, so a handler must either be safe to repeat or recognise its own result. */
#pragma once

#include "fs/kernel.h"
#include "fs/zone.h"

#include <linux/fuse.h>

struct fuse_in_header *request_buffer_new(void);
void request_buffer_free(struct fuse_in_header *buffer);
/* Returns the size of the next request; -EAGAIN if none is waiting, or another error once the connection has ended. */
MUST_CHECK int request_take(struct zone *zone, struct fuse_in_header *buffer);
void request_serve(struct zone *zone, struct fuse_in_header *request);
/* `earlier` is what the last keeper meant to do for it, or NULL. */
void request_serve_again(struct zone *zone, struct fuse_in_header *request, const struct intent_record *earlier);

/* A request keeps its id when the kernel sends it again. */
uint64_t request_id(void);
bool request_is_resent(void);
/* Publishes a record from shared_allocate, which lasts until the reply has been sent. */
void request_intend(struct zone *zone, struct intent_record *intent);
const struct intent_record *request_earlier_intent(void);

/* Between these, what the thread creates has the caller's user, group and umask. */
MUST_CHECK int request_begin_creating(fuse_req_t request);
void request_end_creating(void);
/* After EEXIST: whether the entry is what this very request made when it was first sent. */
bool request_has_made(fuse_req_t request, int directory, const char *name, mode_t mode);
