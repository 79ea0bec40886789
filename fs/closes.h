/* A file is in the ledger before its close() returns. Closes that come together share one transaction: each waits for
 * its answer while the kernel has other requests, but only for a moment. */
#pragma once

#include "fs/handle.h"

struct closes *closes_new(void);
void closes_free(struct closes *closes);

/* Takes on the reply to a FLUSH of a handle that the keeper knows. */
void closes_add(fuse_req_t request, struct handle *handle);
/* After each look for a request. Records and answers those that wait, if it is time or `is_idle`. False if none was. */
bool closes_answer(struct zone *zone, bool is_idle);
